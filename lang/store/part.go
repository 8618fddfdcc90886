package store

import (
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/graph"
)

// Up to wholeBytes, fetching all of an array is quicker than launching a kernel to pick a part, let alone compiling one.
const wholeBytes = 16 << 10

// readPart reads a slice of a small stored array, such as x[i], by picking its elements on the host. It gives nil for any
// other node.
func (s *Store) readPart(n *graph.Node) *array.Array {
	slice := s.underlying(n)
	if slice.Kind != graph.Slice || len(slice.Args) > 1 || s.IsStored(slice) {
		return nil
	}
	base := slice.Args[0]
	if base.Bytes() > wholeBytes || !s.IsStored(s.underlying(base)) {
		return nil
	}
	whole, size := s.Read(base), n.DType.Size()
	part, window, strides := array.New(n.DType, n.Shape), slice.Window(), base.Shape.Strides()
	for i := range n.Size() {
		rest, at := i, 0
		for axis, span := range slices.Backward(window) {
			rest, at = rest/span.Size, at+(span.Start+rest%span.Size*span.Step)*strides[axis]
		}
		copy(part.Data[i*size:], whole.Data[at*size:][:size])
	}
	return part
}
