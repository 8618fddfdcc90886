package numpy

import (
	"math"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// Steps makes the n values start, start+step… in i64 or in f64, as start and step are int64 or float64.
func Steps[T int64 | float64](o *Ops, n int, start, step T) *graph.Node {
	x := o.Iota(Valid(array.Shape{n})[0])
	if _, floats := any(step).(float64); floats {
		x = o.Cast(x, dtype.F64)
	}
	if x = o.Binary(op.Mul, x, step); start != 0 {
		x = o.Binary(op.Add, x, start)
	}
	return x
}

// Arange makes the floats from start up to stop.
func (o *Ops) Arange(start, stop, step float64, d dtype.DType) *graph.Node {
	n := math.Ceil((stop - start) / step)
	if step == 0 || math.IsNaN(n) {
		Failf("arange cannot go from %v to %v in steps of %v", start, stop, step)
	}
	size := int(max(0, min(n, 2*array.MaxSize)))
	if whole := func(f float64) bool { return f == math.Trunc(f) && math.Abs(f) < 1<<53 }; whole(start) && whole(stop) && whole(step) {
		return o.Cast(Steps(o, size, int64(start), int64(step)), d)
	}
	return o.Cast(Steps(o, size, start, step), d)
}

// Linspace makes n evenly spaced values, along a new first axis. They are computed in f64 and rounded once.
func (o *Ops) Linspace(start, stop Operand, n int, endpoint bool, d dtype.DType) *graph.Node {
	ends := o.alike(dtype.F64, start, stop)
	Valid(slices.Concat(array.Shape{n}, ends[0].Shape))
	gaps := n
	if endpoint {
		gaps--
	}
	i := o.Reshape(o.Iota(n), ones(1+ends[0].Rank()).With(0, n))
	step := o.Binary(op.Div, o.Map(op.Sub, ends[1], ends[0]), float64(max(gaps, 1)))
	x := o.Binary(op.Add, o.Binary(op.Mul, i, step), ends[0])
	if endpoint && n > 1 {
		x = o.Where(o.Binary(op.Eq, i, int64(gaps)), ends[1], x)
	}
	if d.IsInt() {
		x = o.Map(op.Floor, x)
	}
	return o.Cast(x, d)
}

// Eye makes a matrix with ones on diagonal k.
func (o *Ops) Eye(rows, columns, k int, d dtype.DType) *graph.Node {
	diagonal, column := o.diagonals(Valid(array.Shape{rows, columns}), k)
	return o.Cast(o.Binary(op.Eq, diagonal, column), d)
}

// OneHot adds a last axis of n elements: 1 at each index, and 0 elsewhere.
func (o *Ops) OneHot(index *graph.Node, n int, d dtype.DType) *graph.Node {
	return o.Cast(o.Binary(op.Eq, o.ExpandDims(o.indices(index), -1), Steps[int64](o, n, 0, 1)), d)
}

// A Key picks one of the endless sequences of random numbers. Each field is an integer Operand of rank 0.
type Key struct {
	Seed, Draw Operand
	Lane       Operand // under vmap, which lane draws; otherwise nil
}

// randomBits makes an i64 array of random bits.
func (o *Ops) randomBits(key Key, shape array.Shape) *graph.Node {
	return o.random(key, o.counters(key, shape))
}

func (o *Ops) counters(key Key, shape array.Shape) *graph.Node {
	position := o.Reshape(o.Iota(Valid(shape).Size()), shape)
	if key.Lane == nil {
		return position
	}
	return o.Binary(op.Add, position, o.Binary(op.Mul, key.Lane, int64(shape.Size())))
}

func (o *Ops) random(key Key, counters *graph.Node) *graph.Node {
	return o.Map(op.Random, o.alike(dtype.I64, key.Seed, key.Draw, counters)...)
}

// digits is the number of significant bits of each float type.
var digits = map[dtype.DType]int{dtype.F16: 11, dtype.BF16: 8, dtype.F32: 24, dtype.F64: 53}

// fraction reads the low bits of random words as a float in [0, 1).
func (o *Ops) fraction(words *graph.Node, bits int, d dtype.DType) *graph.Node {
	if bits < 32 {
		words = o.Cast(words, dtype.I32)
	}
	return o.Binary(op.Mul, o.Cast(o.Binary(op.And, words, int64(1)<<bits-1), d), math.Ldexp(1, -bits))
}

// Uniform draws floats from [0, 1). Every step is exact, so all devices agree.
func (o *Ops) Uniform(key Key, shape array.Shape, d dtype.DType) *graph.Node {
	return o.Cast(o.fraction(o.randomBits(key, shape), digits[d], d.Working()), d)
}

// Normal draws from the standard normal distribution, by the Box-Muller transform.
func (o *Ops) Normal(key Key, shape array.Shape, d dtype.DType) *graph.Node {
	counters := o.counters(key, shape)
	first := o.random(key, counters)
	second, bits := o.Binary(op.Shr, first, int64(32)), 31
	if d == dtype.F64 {
		second, bits = o.random(key, o.Map(op.Not, counters)), 53
	}
	positive := o.Binary(op.Add, o.fraction(first, bits, d.Working()), math.Ldexp(1, -bits))
	radius := o.Map(op.Sqrt, o.Binary(op.Mul, o.Map(op.Log, positive), -2.0))
	angle := o.Binary(op.Mul, o.fraction(second, bits, d.Working()), math.Pi)
	return o.Cast(o.Map(op.Mul, radius, o.Map(op.Cos, angle)), d)
}

// Integers draws from [low, high).
func (o *Ops) Integers(key Key, low, high int64, shape array.Shape, d dtype.DType) *graph.Node {
	if high <= low || high-low < 0 {
		Failf("cannot draw integers from %d up to %d: the range is empty, or too large", low, high)
	}
	Element(low, d)
	Element(high-1, d)
	words := o.Binary(op.And, o.randomBits(key, shape), int64(math.MaxInt64))
	return o.Cast(o.Binary(op.Add, o.Binary(op.Mod, words, high-low), low), d)
}
