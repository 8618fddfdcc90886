package portable

import (
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// A place is an offset in the register file. No register is at 0, where an Update has room to work.
type place int32

// slack is the room that a loop may touch after the lanes that it was asked for. It is a cache line too, which keeps
// registers from meeting in the same sets.
const slack = 8 * elem.Unroll

// A layout says where registers are. Wide ones that are never live together share a place, to stay in cache.
type layout struct {
	scalar, wide []place // by ID; a scalar has both if a wide step reads it
	spare        place   // room for the halvings of a block of any type, if a fold needs it
	size         int

	width int
	free  map[int][]place // by size
}

func layOut(p *lanes.Program) *layout {
	l := &layout{scalar: make([]place, p.Regs), wide: make([]place, p.Regs), size: slack, width: p.Width, free: map[int][]place{}}
	spread := make([]bool, p.Regs)
	lanes.Walk(p.Body, func(in *lanes.Instr) {
		if (in.Kind == lanes.Fold || in.Kind == lanes.StartFold) && l.spare == 0 {
			l.spare = l.take(8 * (p.Width + 8*lanes.Partials))
		}
		for _, r := range in.Args {
			spread[r.ID] = spread[r.ID] || readsLanes(in)
		}
	})
	for _, r := range append(p.Inputs(), p.Consts...) {
		l.allocate(r, spread)
	}
	l.allocateIn(p.Body, spread)
	return l
}

// readsLanes reports whether an instruction wants all its Args wide.
func readsLanes(in *lanes.Instr) bool {
	return in.Wide && in.Kind != lanes.Ramp && in.Kind != lanes.Scan
}

func (l *layout) take(size int) place {
	if free := l.free[size]; len(free) > 0 {
		l.free[size] = free[:len(free)-1]
		return free[len(free)-1]
	}
	l.size += size
	return place(l.size - size)
}

func (l *layout) wideSize(r *lanes.Reg) int { return l.width*r.DType.Size() + slack }

func (l *layout) allocate(r *lanes.Reg, spread []bool) {
	if !r.Wide {
		l.scalar[r.ID] = l.take(slack)
	}
	if r.Wide || spread[r.ID] {
		l.wide[r.ID] = l.take(l.wideSize(r))
	}
}

// allocateIn places the registers that a body declares. Each lives until the last instruction of that body that
// mentions it, where a loop mentions all that is mentioned inside it.
func (l *layout) allocateIn(body []*lanes.Instr, spread []bool) {
	last := map[*lanes.Reg]int{}
	for i := range body {
		lanes.Walk(body[i:i+1], func(in *lanes.Instr) {
			for _, r := range append(in.Operands(), in.Dst) {
				last[r] = i
			}
		})
	}
	dying := make([][]*lanes.Reg, len(body))
	for i, in := range body {
		if r := in.Dst; r != nil && l.scalar[r.ID] == 0 && l.wide[r.ID] == 0 {
			l.allocate(r, spread)
			dying[last[r]] = append(dying[last[r]], r)
		}
		l.allocateIn(in.Body, spread)
		for _, r := range dying[i] {
			if p := l.wide[r.ID]; p != 0 {
				l.free[l.wideSize(r)] = append(l.free[l.wideSize(r)], p)
			}
		}
	}
}

// operands is the places of an instruction's registers. Those that it lacks are 0.
type operands struct {
	dst, index, stride, limit, spare place
	args                             [3]place
}

func (l *layout) operands(in *lanes.Instr) operands {
	find := func(r *lanes.Reg, wide bool) place {
		switch {
		case r == nil:
			return 0
		case r.Wide || wide:
			return l.wide[r.ID]
		}
		return l.scalar[r.ID]
	}
	o := operands{dst: find(in.Dst, false), index: find(in.At.Index, false), stride: find(in.At.Stride, false), limit: find(in.At.Limit, false)}
	o.spare = l.spare
	for i, r := range in.Args {
		o.args[i] = find(r, readsLanes(in))
	}
	return o
}
