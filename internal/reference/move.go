package reference

import (
	"fmt"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
)

// A layout picks elements of a dense array: the one with coordinates c lies at start + c·strides.
type layout struct {
	shape   array.Shape
	start   int
	strides []int
}

// each visits the elements in row-major order, with the count so far and the place of each.
func (l layout) each(visit func(i, at int)) {
	coordinates, at := make([]int, len(l.shape)), l.start
	for i := range l.shape.Size() {
		visit(i, at)
		for axis := len(l.shape) - 1; axis >= 0; axis-- {
			coordinates[axis]++
			at += l.strides[axis]
			if coordinates[axis] < l.shape[axis] {
				break
			}
			coordinates[axis] = 0
			at -= l.strides[axis] * l.shape[axis]
		}
	}
}

func (l layout) read(from *array.Array) *array.Array {
	picked := array.New(from.DType, l.shape)
	l.each(func(i, at int) { picked.Set(i, from.At(at)) })
	return picked
}

func (l layout) write(to, value *array.Array) {
	l.each(func(i, at int) { to.Set(at, value.At(i)) })
}

func permute(x *array.Array, order []int) *array.Array {
	var l layout
	for _, axis := range order {
		l.shape, l.strides = append(l.shape, x.Shape[axis]), append(l.strides, x.Shape.Strides()[axis])
	}
	return l.read(x)
}

func broadcast(x *array.Array, shape array.Shape) *array.Array {
	l := layout{shape: shape, strides: x.Shape.Strides()}
	for axis, extent := range x.Shape {
		if extent == 1 {
			l.strides[axis] = 0
		}
	}
	return l.read(x)
}

// window lays out the window of a Slice or an Update over x.
func window(n *graph.Node, x *array.Array, offsets []*array.Array) layout {
	w := n.Window()
	l := layout{shape: w.Shape(), strides: x.Shape.Strides()}
	for axis, span := range w {
		first := span.Start
		if span.Offset != nil {
			first, offsets = first+int(offsets[0].Int(0)), offsets[1:]
		}
		if last := first + span.Step*(span.Size-1); min(first, last) < 0 || max(first, last) >= x.Shape[axis] {
			panic(fmt.Sprintf("reference: the window %d to %d is outside axis %d of %v", first, last, axis, x.Shape))
		}
		l.start += first * l.strides[axis]
		l.strides[axis] *= span.Step
	}
	return l
}

func clone(x *array.Array) *array.Array {
	return &array.Array{DType: x.DType, Shape: x.Shape, Data: slices.Clone(x.Data)}
}

func update(n *graph.Node, base, value *array.Array, offsets []*array.Array) *array.Array {
	updated := clone(base)
	window(n, base, offsets).write(updated, value)
	return updated
}

func concat(n *graph.Node, parts []*array.Array) *array.Array {
	joined := array.New(parts[0].DType, n.Shape)
	l := layout{strides: n.Shape.Strides()}
	for _, part := range parts {
		l.shape = part.Shape
		l.write(joined, part)
		l.start += part.Shape[n.Axis()] * l.strides[n.Axis()]
	}
	return joined
}

func inRange(index int64, extent int) bool { return -int64(extent) <= index && index < int64(extent) }

func firstFault(check *graph.Node, indices *array.Array) *backend.IndexError {
	for i := range check.Size() {
		if index := indices.Int(i); !inRange(index, check.N) {
			return &backend.IndexError{Check: check, Index: index}
		}
	}
	return nil
}

func wrapIndices(check *graph.Node, indices *array.Array) *array.Array {
	return tabulate(check, func(i int) dtype.Bits {
		index := indices.Int(i)
		switch {
		case !inRange(index, check.N):
			return 0
		case index < 0:
			index += int64(check.N)
		}
		return dtype.Bits(index)
	})
}

// eachIndexed visits the elements of index in row-major order, with the place in x that each one names.
func eachIndexed(axis int, x, index *array.Array, visit func(i, at int)) {
	strides := x.Shape.Strides()
	stride := strides[axis]
	strides[axis] = 0
	layout{shape: index.Shape, strides: strides}.each(func(i, at int) {
		k := int(index.Int(i))
		if k < 0 || k >= x.Shape[axis] {
			panic(fmt.Sprintf("reference: the unchecked index %d is outside axis %d of %v", k, axis, x.Shape))
		}
		visit(i, at+k*stride)
	})
}

func gather(axis int, x, index *array.Array) *array.Array {
	picked := array.New(x.DType, index.Shape)
	eachIndexed(axis, x, index, func(i, at int) { picked.Set(i, x.At(at)) })
	return picked
}
