package numpy

import (
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/sizes"
)

// A Width is how much padding goes before and after one axis.
type Width struct{ Before, After int }

func padded(shape array.Shape, widths []Width) array.Shape {
	shape = slices.Clone(shape)
	for axis, w := range widths {
		if min(w.Before, w.After) < 0 {
			Failf("a width of padding cannot be negative")
		}
		shape[axis] += min(w.Before, array.MaxSize) + min(w.After, array.MaxSize)
	}
	return Valid(shape)
}

// Pad surrounds x with a scalar. It takes one Width for each axis.
func (o *Ops) Pad(x *graph.Node, widths []Width, value Operand) *graph.Node {
	window := graph.Whole(x.Shape)
	for axis, w := range widths {
		window[axis].Start = w.Before
	}
	return o.Update(o.BroadcastTo(o.To(value, x.DType), padded(x.Shape, widths)), x, window)
}

// PadWith pads one axis after another, with what margins gives for each: the part before and the part after.
func (o *Ops) PadWith(x *graph.Node, widths []Width, margins Margins) *graph.Node {
	padded(x.Shape, widths)
	for axis, w := range widths {
		if w != (Width{}) {
			before, after := margins(o, x, axis, w)
			x = o.Concat([]*graph.Node{before, x, after}, axis)
		}
	}
	return x
}

// Margins makes the padding of one axis. All are made of slices, so that their derivatives need no scatter.
type Margins func(o *Ops, x *graph.Node, axis int, w Width) (before, after *graph.Node)

// PadModes are the ways to pad an array with its own elements.
var PadModes = map[string]Margins{
	"edge": func(o *Ops, x *graph.Node, axis int, w Width) (before, after *graph.Node) {
		n := source(x, axis)
		return constants(o.Range(x, axis, 0, 1), o.Range(x, axis, n-1, 1))(o, x, axis, w)
	},
	"wrap":      periodic(func(n int) (int, int) { return 0, 0 }),
	"symmetric": periodic(func(n int) (int, int) { return 0, n }),
	"reflect":   periodic(func(n int) (int, int) { return min(1, n-1), max(n-2, 0) }),
}

// ConstantPairs pads each axis with its row of a matrix: the value before, and the value after.
func ConstantPairs(pairs *graph.Node) Margins {
	return func(o *Ops, x *graph.Node, axis int, w Width) (before, after *graph.Node) {
		return constants(o.Index(pairs, axis, 0), o.Index(pairs, axis, 1))(o, x, axis, w)
	}
}

// constants pads with one value before and another after.
func constants(first, last Operand) Margins {
	return func(o *Ops, x *graph.Node, axis int, w Width) (before, after *graph.Node) {
		return o.BroadcastTo(o.To(first, x.DType), x.Shape.With(axis, w.Before)), o.BroadcastTo(o.To(last, x.DType), x.Shape.With(axis, w.After))
	}
}

// periodic pads with a pattern that repeats: x, and then the part of x that mirrored names, backwards.
func periodic(mirrored func(n int) (start, size int)) Margins {
	return func(o *Ops, x *graph.Node, axis int, w Width) (before, after *graph.Node) {
		n := source(x, axis)
		start, size := mirrored(n)
		period := o.Concat([]*graph.Node{x, o.Flip(o.Range(x, axis, start, size), axis)}, axis)
		return o.cycle(period, axis, -w.Before, w.Before), o.cycle(period, axis, n, w.After)
	}
}

func source(x *graph.Node, axis int) int {
	if x.Shape[axis] == 0 {
		Failf("axis %d is empty, so only a constant can pad it", axis)
	}
	return x.Shape[axis]
}

// cycle takes a range of the endless repetition of x along an axis.
func (o *Ops) cycle(x *graph.Node, axis, start, size int) *graph.Node {
	n := x.Shape[axis]
	start = (start%n + n) % n
	times := max(sizes.CeilDiv(start+size, n), 1)
	once := array.Shape(slices.Insert(slices.Clone(x.Shape), axis, 1))
	repeated := o.Broadcast(o.Reshape(x, once), once.With(axis, times))
	return o.Range(o.Reshape(repeated, x.Shape.With(axis, times*n)), axis, start, size)
}
