package fuse

import (
	"slices"

	"github.com/tdsl/tdsl/fuse/internal/index"
	"github.com/tdsl/tdsl/internal/kernel"
)

// A profile is what a scheduler knows of a kernel.
type profile struct {
	frame    frame
	dense    *index.Expr // row*cols + col
	cost     int         // instructions for each cell
	accesses []access

	split      bool // the reductions leave partial results
	reductions int
	sweeps     int
	keptBytes  int // for each column, if the row is resident
	acrosses   int
	scans      bool
	atomic     *access // or nil
}

// An access is a Load, Store or Atomic in a sweep.
type access struct {
	*value
	elements int // in its buffer
}

func (d *draft) profile() profile {
	p := profile{frame: d.frame, dense: d.dense(), cost: d.cost, split: d.split}
	k := d.place(kernel.Schedule{Resident: true})
	listed := map[*kernel.Value]bool{}
	for _, phase := range k.Phases {
		for _, v := range phase.Sweep {
			listed[v] = true
		}
		p.sweeps += min(1, len(phase.Sweep))
	}
	p.keptBytes = keptBytes(k)
	for _, v := range d.values {
		switch {
		case !listed[v.Value]:
		case v.Kind == kernel.Load:
			p.accesses = append(p.accesses, access{v, d.sources[v.N].Size()})
		case v.Kind == kernel.Reduce:
			p.reductions++
		case v.Kind == kernel.Across:
			p.acrosses++
		case v.Kind == kernel.Scan:
			p.scans = true
		}
	}
	for _, r := range d.results {
		if a := (access{r.sink, r.task.node.Size()}); listed[a.Value] && a.place != nil {
			if p.accesses = append(p.accesses, a); a.Kind == kernel.Atomic {
				p.atomic = &a
			}
		}
	}
	return p
}

func (d *draft) dense() *index.Expr { return d.Add(d.col, d.row, d.frame.cols) }

// isDense reports whether an access touches every cell's own element. One with a limit has a buffer that ends sooner.
func (v *value) isDense(dense *index.Expr) bool {
	return v.place == dense && v.scope == 0 && (v.Kind == kernel.Store || v.Kind == kernel.Load && len(v.args) == 1)
}

// keptBytes is the most that any one boundary between sweeps must keep for each column.
func keptBytes(k *kernel.Kernel) int {
	live := make([]int, len(k.Phases))
	for _, v := range k.Kept() {
		first, last := len(k.Phases), 0
		for i, phase := range k.Phases {
			kernel.Walk(phase.Sweep, func(u *kernel.Value) {
				if u == v || slices.Contains(u.Args, v) {
					first, last = min(first, i), i
				}
			})
		}
		for i := first; i < last; i++ {
			live[i] += v.DType.Size()
		}
	}
	return slices.Max(live)
}

// streams lists the accesses that carry the kernel's traffic: those that touch a new element for most cells.
func (p profile) streams() []access {
	return slices.DeleteFunc(slices.Clone(p.accesses), func(a access) bool {
		return a.Kind == kernel.Load && !isMajor(a.elements, p.frame.size())
	})
}

// stride is the distance in memory between the first two cells along an axis. A computed index counts as far.
func (a access) stride(axis kernel.Axis) int {
	at := func(step int) int {
		return a.place.Eval(func(meaning any) int {
			switch v := meaning.(*value); {
			case v.Kind == coordinates[axis]:
				return step
			case v.Kind != coordinates[1-axis] && !(vectors{axis: axis, width: 2}).uniform(v):
				return step * farStride
			}
			return 0
		})
	}
	return max(at(1)-at(0), at(0)-at(1))
}

const farStride = 1 << 10

var coordinates = [...]kernel.Kind{kernel.AlongCols: kernel.Col, kernel.AlongRows: kernel.Row}

// contiguousAxis is the axis along which neighbouring lanes waste the least of the memory that they fetch.
func (p profile) contiguousAxis() kernel.Axis {
	var bytes [2]int
	for _, a := range p.streams() {
		for axis := range bytes {
			if bytes[axis] += min(max(a.stride(kernel.Axis(axis)), 1)*a.DType.Size(), sectorBytes); a.IsSink() {
				bytes[axis] += min(a.stride(kernel.Axis(axis)), 2) // between equals, favour the stores
			}
		}
	}
	if bytes[kernel.AlongRows] < bytes[kernel.AlongCols] && p.frame.rows > 1 {
		return kernel.AlongRows
	}
	return kernel.AlongCols
}

// vectors describes how a GPU schedule groups lanes.
type vectors struct {
	axis  kernel.Axis
	width int
	pitch int // if not 0, vectors start where pitch*row + col is a multiple of width, and not where col is
}

// A progression is how an index changes over the lanes of a vector.
type progression struct {
	step    int
	regular bool // it grows by step from each lane to the next
	aligned bool // and in the first lane it is its Const, modulo the width
}

// access classifies a load or store.
func (g vectors) access(a access) kernel.Access {
	switch p := g.progression(a.place); {
	case p.regular && p.step == 0 && a.Kind == kernel.Load:
		return kernel.Access{Pattern: kernel.Uniform}
	case p.regular && p.step == 1 && p.aligned && g.width*a.DType.Size() <= vectorBytes:
		return kernel.Access{Pattern: kernel.Contiguous, Shift: a.place.Const & (g.width - 1)}
	}
	return kernel.Access{}
}

func (g vectors) progression(e *index.Expr) progression {
	sum, skew := progression{regular: true, aligned: true}, 0 // skew is the multiple of row that is not aligned
	for _, t := range e.Terms {
		p := g.atom(t.Atom)
		sum.step += t.Times * p.step
		sum.regular = sum.regular && p.regular
		switch v, _ := t.Meaning.(*value); {
		case g.pitch != 0 && v != nil && v.Kind == kernel.Row:
			skew += t.Times
		case g.pitch != 0 && v != nil && v.Kind == kernel.Col:
			skew -= t.Times * g.pitch
		case !p.aligned && t.Times%g.width != 0:
			sum.aligned = false
		}
	}
	sum.aligned = sum.aligned && skew%g.width == 0
	return sum
}

func (g vectors) atom(a *index.Atom) progression {
	if a.Of == nil {
		if v := a.Meaning.(*value); v.Kind != coordinates[g.axis] {
			return progression{regular: g.uniform(v)}
		}
		return progression{step: 1, regular: true, aligned: true}
	}
	switch p := g.progression(a.Of); {
	case p.regular && p.step == 0:
		return progression{regular: true}
	case !p.regular || p.step != 1 || !p.aligned || a.Of.Const%g.width != 0 || a.By%g.width != 0 || g.pitch != 0:
		return progression{}
	case a.IsRem: // the vector does not straddle a multiple of the divisor
		return p
	}
	return progression{regular: true}
}

// uniform reports whether a value is the same in all the lanes of a vector.
func (g vectors) uniform(v *value) bool {
	varying := [...]level{kernel.AlongCols: byCol, kernel.AlongRows: byRow}[g.axis]
	seen := map[*value]bool{}
	var varies func(*value) bool
	varies = func(v *value) bool {
		if v.level&varying == 0 || seen[v] || v.Kind == kernel.Reduce && g.axis == kernel.AlongCols {
			return false
		}
		seen[v] = true
		switch {
		case v.Kind == coordinates[g.axis] || v.Kind == kernel.Reduce || v.Kind == kernel.Scan:
			return true
		case v.expr != nil && !mentions(v.expr, v):
			p := g.progression(v.expr)
			return !p.regular || p.step != 0
		}
		return slices.ContainsFunc(v.args, varies)
	}
	return !varies(v)
}

func mentions(e *index.Expr, v *value) bool {
	return slices.ContainsFunc(e.Terms, func(t index.Term) bool { return t.Meaning == any(v) })
}

// annotate tells the code generator which loads and stores can take a whole vector at once.
func (d *draft) annotate(s kernel.Schedule) {
	g := vectors{axis: s.Lanes, width: s.Vector}
	if s.Skewed {
		g.pitch = d.frame.cols
	}
	for _, v := range d.values {
		if s.Staged > 0 && v.isDense(d.dense()) {
			v.Access.Pattern = kernel.Dense
		}
		if v.place == nil || s.Vector == 1 || v.scope != 0 {
			continue
		}
		v.Access = g.access(access{value: v})
		// With lanes past the end of a row, one of the two vectors behind a shifted load may lie wholly outside the buffer.
		if v.Kind == kernel.Load && v.Access.Shift != 0 && s.Ragged && len(v.args) == 1 {
			limit := d.limit(v.N)
			v.args, v.Args = append(v.args, limit), append(v.Args, limit.Value)
		}
	}
}
