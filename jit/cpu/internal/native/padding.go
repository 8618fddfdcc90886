package native

import (
	"fmt"
	"math"
	"slices"

	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// A compiler would do the lanes after the last whole vector one by one, with a second copy of the loop. Those can be as
// many as 63, and so all of a short row. Loops over lanes therefore run on to a whole number of vectors. The arrays of
// registers have room for that padding, and buffers are reached through windows, which are copies where they must be.

const (
	widestVector    = 64 // bytes
	leastPadded     = 3  // fewer lanes are quicker one by one
	longestShortRun = 64 // no block is narrower
	conditionSize   = 4  // within a loop a condition is a mask, as wide as what it compares
)

// paddingOf gives the size of the narrowest element in a block, whose vectors have the most lanes, or 0 if the block
// is not to be padded.
func (p *printer) paddingOf(body []*statement) int {
	size := p.narrowest(body)
	bytes := p.lanes * size
	if isOneVector := bytes == 16 || bytes == 32; p.lanes > 0 && (p.lanes < leastPadded || isOneVector || bytes%widestVector == 0) {
		return 0
	}
	return size
}

func (p *printer) narrowest(body []*statement) int {
	size := 8
	for _, s := range body {
		size = min(size, p.narrowest(s.body))
		for _, in := range s.fused {
			for _, r := range append(slices.Clip(in.Args), in.Dst) {
				switch {
				case r == nil || !r.Wide && in.Kind != lanes.Store:
				case r.DType.Size() == 1 && !p.arrays[r] && in.Kind == lanes.Apply:
					size = min(size, conditionSize)
				default:
					size = min(size, r.DType.Size())
				}
			}
		}
	}
	return size
}

// shortRun gives the length of nearly every block, if they are all cut into short runs, and else 0. Padding the others
// to that length too lets the compiler unroll each loop altogether.
func shortRun(blocks *lanes.Instr) int {
	least := math.MaxInt
	for _, in := range blocks.Body {
		if in.Kind == lanes.Cut {
			least = min(least, in.Run)
		}
	}
	if least > longestShortRun {
		return 0
	}
	return least
}

// extent spells the number of lanes that a loop does.
func (p *printer) extent() string {
	switch {
	case p.padding == 0:
		return "n"
	case p.run > 0:
		return fmt.Sprintf("PADDED(%d, %d)", p.run, p.padding)
	}
	return fmt.Sprintf("PADDED(n, %d)", p.padding)
}

// clearPadding comes before an instruction that sets only the true lanes of an array. Whatever was left on the stack
// might be subnormal numbers, on which some processors are very slow.
func (p *printer) clearPadding(in *lanes.Instr) {
	if p.padding > 0 && p.arrays[in.Dst] && in.Dst.DType.Size() > 1 && !guarded(in) {
		p.line("CLEAR_PADDING(%s, %s);", p.name(in.Dst), p.extent())
	}
}

// hasRoom reports whether an access may run on into its padding. Scratch has room at its end, and is filled in order. But after a
// cut, the padding would be the next block's lanes, whose totals must not change.
func (p *printer) hasRoom(in *lanes.Instr) bool {
	return p.Buffers[in.At.Buffer].PerColumn != 0 && !p.isCut
}

// throughWindows prints a loop over the lanes, between the opening and the closing of the windows that it needs.
func (p *printer) throughWindows(instrs []*lanes.Instr, loop func()) {
	accesses := slices.DeleteFunc(slices.Clone(instrs), func(in *lanes.Instr) bool {
		return in.At.Index == nil || in.At.Limit == nil && (p.padding == 0 || p.hasRoom(in))
	})
	if p.windows = map[*lanes.Instr]string{}; len(accesses) == 0 {
		loop()
		return
	}
	p.block("", func() {
		var closings []string
		bytes := 0
		for i, in := range accesses {
			d := p.Buffers[in.At.Buffer].DType
			p.windows[in], bytes = fmt.Sprint("window", i), bytes+p.Width*d.Size()
			place := fmt.Sprintf("%s, %s, %s, %s", p.windows[in], p.buffer(in.At.Buffer), p.name(in.At.Index), p.extent())
			switch {
			case in.At.Limit != nil:
				p.line("LIMITED(%s, %s, %s);", cType(d), place, p.name(in.At.Limit))
			case in.Kind == lanes.Load:
				p.line("READ(%s, %s, %d);", cType(d), place, in.At.Buffer)
			default:
				p.line("WRITE(%s, %s);", cType(d), place)
				closings = append(closings, place)
			}
		}
		p.copies = max(p.copies, bytes)
		loop()
		for _, place := range closings {
			p.line("WRITTEN(%s);", place)
		}
	})
}
