package cudac

import (
	"slices"

	"github.com/tdsl/tdsl/internal/kernel"
)

// These are in instructions, with what the generator writes around them.
const (
	accessLength      = 3
	combineLength     = 40 // the shuffles and barriers with which threads share a result
	callLength        = 8
	contractionLength = 2000
)

// Length estimates the instructions in a kernel's code, which decide how long it takes to compile.
func Length(k *kernel.Kernel) (length int) {
	if k.Contraction != nil {
		return contractionLength
	}
	s, called := k.Schedule, calledOperations(k)
	add := func(values []*kernel.Value, copies int) {
		kernel.Walk(values, func(v *kernel.Value) {
			each := 0
			switch {
			case v.Kind == kernel.Map && slices.Contains(called, operationOf(v)):
				each = callLength
			case v.Kind == kernel.Map:
				each = instructions(v)
			case v.Kind == kernel.Reduce, v.Kind == kernel.Combine:
				each, length = 1, length+combineLength*s.RowLanes()
			case v.Kind == kernel.Prefix:
				each, length = 1, length+combineLength*s.Items
			case v.Access.Pattern == kernel.Scattered && !v.Kind.IsAddressing():
				each = accessLength
			case !v.Kind.IsAddressing():
				each = 1
			}
			length += each * copies
		})
	}
	add(k.Setup, 1)
	for _, phase := range k.Phases {
		add(phase.Row, s.RowLanes())
		add(phase.Sweep, s.Items*s.Vector)
	}
	return length
}
