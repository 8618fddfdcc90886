package runtime

import (
	"fmt"

	"github.com/tdsl/tdsl/internal/plan"
)

// A use is what a step does with one of its buffers.
type use struct {
	buffer        plan.BufferID
	read, written bool
	noAlias       bool // the step assumes that no other use writes what this one reads, or touches what it writes
}

// uses lists the buffers of a step. A Loop has none of its own.
func uses(step plan.Step) []use {
	switch s := step.(type) {
	case *plan.Launch:
		list := make([]use, len(s.Buffers))
		for i, b := range s.Kernel.Buffers {
			list[i] = use{s.Buffers[i], b.Read, b.Written, b.NoAlias}
		}
		return list
	case *plan.Copy:
		return function(s.To, s.From)
	case *plan.Product:
		return function(s.C, s.A.Buffer, s.B.Buffer)
	case *plan.Call:
		return function(s.Result, s.Args...)
	}
	return nil
}

// function lists the uses of a step whose result overlaps no operand.
func function(result plan.BufferID, operands ...plan.BufferID) []use {
	list := []use{{buffer: result, written: true, noAlias: true}}
	for _, id := range operands {
		list = append(list, use{buffer: id, read: true})
	}
	return list
}

// numbersOf lists the positions of the run's numbers that a step reads.
func numbersOf(step plan.Step) (positions []int) {
	if launch, ok := step.(*plan.Launch); ok {
		for _, s := range launch.Scalars {
			if s.Number != plan.Fixed {
				positions = append(positions, s.Number)
			}
		}
	}
	return positions
}

func (u use) conflicts(v use) bool { return u.written && (v.read || v.written) || u.read && v.written }

// verify holds each step's claims against the addresses of this run. A false __restrict__ usually gives the right
// result, until some compiler reorders a load; here it fails every time.
func (f *frame) verify() error {
	for id, b := range f.plan.Buffers {
		if b.Class == plan.Temp && (b.Offset%plan.Alignment != 0 || b.Offset+b.Bytes > f.plan.Arena) {
			return fmt.Errorf("internal error: buffer %d is misaligned or outside the arena", id)
		}
	}
	for step := range f.tasks {
		list := uses(step)
		for i, u := range list {
			for j, v := range list {
				if i != j && u.noAlias && u.conflicts(v) && f.spans[u.buffer].overlaps(f.spans[v.buffer]) {
					name, _ := title(step)
					return fmt.Errorf("internal error: %s takes buffer %d for noalias, but it overlaps buffer %d", name, u.buffer, v.buffer)
				}
			}
		}
	}
	return nil
}
