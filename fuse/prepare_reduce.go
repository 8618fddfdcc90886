package fuse

import (
	"math"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// reduce leaves only Sum, Prod, Max and Min. contracts says that x is a product which a sum may absorb.
func (p *preparer) reduce(m op.Monoid, x *graph.Node, axes []int, contracts bool) *graph.Node {
	shape := slices.Clone(x.Shape)
	for _, axis := range axes {
		shape[axis] = 1
	}
	count, last := x.Size()/shape.Size(), x.Rank()-1
	switch {
	case m == op.ArgMax || m == op.ArgMin:
		return p.argExtreme(m, x, axes, shape)
	case m == op.Spread:
		return p.spread(x, axes, shape)
	case count == 1:
		return x
	case x.Kind == graph.Permute && len(axes) > 1:
		// The order of a reduction is free, so follow the memory's.
		inner := make([]int, len(axes))
		for i, axis := range axes {
			inner[i] = x.Axes[axis]
		}
		return p.Permute(p.reduce(m, x.Args[0], inner, false), x.Axes)
	case len(axes) == 1 && count <= maxUnrolledAxis && shape.Size() >= max(smallSize, 2*p.footprint(x)):
		return p.unroll(m, x, axes[0], contracts)
	case shape[last] > 1 && shape[last] <= maxCoordinates && count > maxUnrolledAxis && p.isTable(x):
		// One reduction for each coordinate. They fuse as siblings, and then share what they have in common.
		parts := make([]*graph.Node, shape[last])
		for i := range parts {
			parts[i] = p.Reduce(m, p.Range(x, last, i, 1), axes)
		}
		return p.Concat(parts, last)
	}
	return p.Reduce(m, x, axes)
}

// unroll reduces a short axis of a table by ordered operations. The result is elementwise, so it need not be stored.
func (p *preparer) unroll(m op.Monoid, x *graph.Node, axis int, contracts bool) *graph.Node {
	total := p.Range(x, axis, 0, 1)
	for i := 1; i < x.Shape[axis]; i++ {
		if contracts && p.target.GPU && x.Is(op.Mul) {
			total = p.Map(op.MulAdd, p.Range(x.Args[0], axis, i, 1), p.Range(x.Args[1], axis, i, 1), total)
		} else {
			total = p.Map(m.Op(), total, p.Range(x, axis, i, 1))
		}
	}
	return total
}

// argExtreme finds the position of the first extreme. Where a value and its position fit 64 bits together, that is
// one Max. Wider values take two reductions: the extreme, and then the least position that has it.
func (p *preparer) argExtreme(m op.Monoid, x *graph.Node, axes []int, shape array.Shape) *graph.Node {
	along := slices.Repeat([]int{1}, x.Rank())
	for _, axis := range axes {
		along[axis] = x.Shape[axis]
	}
	count := x.Size() / shape.Size()
	position := p.Broadcast(p.Reshape(p.Iota(count), along), x.Shape)
	if x.DType.Size() <= 4 && count <= math.MaxUint32 {
		rank := p.Cast(p.rank(x, m == op.ArgMin), dtype.I64)
		key := p.Map(op.Or, p.Map(op.Shl, rank, p.integer(rank, 32)), p.Map(op.Xor, position, p.integer(position, math.MaxUint32)))
		best := p.reduce(op.Max, key, axes, false)
		return p.Map(op.And, p.Map(op.Not, best), p.integer(best, math.MaxUint32))
	}
	extreme := op.Max
	if m == op.ArgMin {
		extreme = op.Min
	}
	found := p.Map(op.Or, p.Map(op.Eq, x, p.Broadcast(p.reduce(extreme, x, axes, false), x.Shape)), p.Map(op.Ne, x, x))
	return p.reduce(op.Min, p.Map(op.Select, found, position, p.integer(position, math.MaxInt64)), axes, false)
}

// rank maps x to i32s that are in the same order, or the opposite one. Both zeros are equal, and NaN is greatest.
func (p *preparer) rank(x *graph.Node, opposite bool) *graph.Node {
	if !x.DType.IsFloat() {
		if x = p.Cast(x, dtype.I32); opposite {
			return p.Map(op.Not, x)
		}
		return x
	}
	x, sign := p.Cast(x, dtype.F32), op.Add
	if opposite {
		sign = op.Sub
	}
	bits := p.Bitcast(p.Map(sign, p.Like(x, 0), x), dtype.I32)
	top := p.integer(bits, math.MaxInt32)
	ordered := p.Map(op.Xor, bits, p.Map(op.And, p.Map(op.Shr, bits, p.integer(bits, 31)), top))
	return p.Map(op.Select, p.Map(op.Ne, x, x), top, ordered)
}

// spread sums squared deviations from the mean. Two sweeps cost nothing while a row stays in registers. Otherwise f32
// data take one, summing in f64 their distances from the first element. That element is within sqrt(n) deviations of
// the mean, so the subtraction at the end loses at most log2(n) of f64's 29 spare bits.
func (p *preparer) spread(x *graph.Node, axes []int, shape array.Shape) *graph.Node {
	count := x.Size() / shape.Size()
	sum := func(x *graph.Node) *graph.Node { return p.reduce(op.Sum, x, axes, false) }
	over := func(total *graph.Node) *graph.Node { return p.Map(op.Div, total, p.Like(total, float64(count))) }
	if f := newFrame(x.Shape, axes); x.DType == dtype.F64 || f.inner() == 1 && count <= maxBlockRow || x.Size() < smallSize {
		deviation := p.Map(op.Sub, x, p.Broadcast(over(sum(x)), x.Shape))
		return sum(p.Map(op.Mul, deviation, deviation))
	}
	first := p.Cast(p.Slice(x, graph.Whole(shape)), dtype.F64)
	distance := p.Map(op.Sub, p.Cast(x, dtype.F64), p.Broadcast(first, x.Shape))
	drift := sum(distance)
	spread := p.Map(op.Sub, sum(p.Map(op.Mul, distance, distance)), p.Map(op.Mul, drift, over(drift)))
	return p.Cast(p.Map(op.Maximum, spread, p.Like(spread, 0)), x.DType)
}

// scan cuts an axis that is too long for one kernel into tiles: it reduces each, scans their totals, and then scans
// each tile from the total before it. Nothing waits on another block, and the order is fixed.
func (p *preparer) scan(m op.Monoid, x *graph.Node, axis int) *graph.Node {
	outer, length, inner := x.Shape[:axis].Size(), x.Shape[axis], x.Shape[axis+1:].Size()
	tile := scanTile(p.target, newFrame(x.Shape, []int{axis}))
	if length <= tile {
		return p.Scan(m, x, axis)
	}
	line, tiles := p.Reshape(x, array.Shape{outer, length, inner}), length/tile
	head := p.Reshape(p.Range(line, 1, 0, tiles*tile), array.Shape{outer, tiles, tile, inner})
	totals := p.Reduce(m, head, []int{2})
	if x.DType == dtype.F32 && m == op.Sum {
		totals = p.Cast(totals, dtype.F64)
	}
	through := p.Cast(p.scan(m, totals, 1), x.DType)
	from := func(before, tile *graph.Node, axis int) *graph.Node {
		return p.Map(m.Op(), p.Broadcast(before, tile.Shape), p.Scan(m, tile, axis))
	}
	nothing := p.Fill(x.DType, through.Shape.With(1, 1), m.Identity(x.DType))
	before := p.Concat([]*graph.Node{nothing, p.Range(through, 1, 0, tiles-1)}, 1)
	result := p.Reshape(from(before, head, 2), array.Shape{outer, tiles * tile, inner})
	if rest := length - tiles*tile; rest > 0 {
		all := p.Reshape(p.Range(through, 1, tiles-1, 1), array.Shape{outer, 1, inner})
		result = p.assemble([]*graph.Node{result, from(all, p.Range(line, 1, tiles*tile, rest), 1)}, 1)
	}
	return p.Reshape(result, x.Shape)
}

// dot leaves a large product to the library. Any other becomes a product and a sum, which fuse with their neighbours.
func (p *preparer) dot(a, b *graph.Node) *graph.Node {
	rank := a.Rank()
	m, k, n := a.Shape[rank-2], a.Shape[rank-1], b.Shape[rank-1]
	batch := a.Size() / (m * k)
	if a.DType.IsFloat() && isLargeProduct(p.target, batch, m, n, k) {
		return p.Dot(p.matrix(a), p.matrix(b))
	}
	shape := array.Shape{batch, m, k, n}
	spread := func(x *graph.Node, own array.Shape) *graph.Node {
		return p.Broadcast(p.Reshape(p.Cast(x, x.DType.Working()), own), shape)
	}
	var terms *graph.Node
	if x := underReshape(a); n == 1 && x.Kind == graph.Permute && batch == 1 {
		// For aᵀ·v, walk a as it lies, so that the kernel can be shared with a·w.
		shape = array.Shape{1, 1, k, m}
		terms = p.Map(op.Mul, spread(p.Transpose(a), shape), spread(b, shape.With(3, 1)))
	} else if m == 1 && b.Kind == graph.Permute && batch == 1 {
		return p.Reshape(p.dot(p.Transpose(b), p.Transpose(a)), a.Shape.With(rank-1, n))
	} else {
		terms = p.Map(op.Mul, spread(a, shape.With(3, 1)), spread(b, shape.With(1, 1)))
	}
	return p.Reshape(p.Cast(p.reduce(op.Sum, terms, []int{2}, a.DType.IsFloat()), a.DType), a.Shape.With(rank-1, n))
}

// matrix returns x in a form that the library can read: a strided view of something stored, or else a copy.
func (p *preparer) matrix(x *graph.Node) *graph.Node {
	if base, _, ok := stridedView(x); ok && !base.IsFree() && !p.isNumber(base) && (!fusesInline(base) || base.Size() <= 2*x.Size()) {
		return x
	}
	return p.Mark(x)
}
