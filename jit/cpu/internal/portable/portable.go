// Package portable interprets a lowered kernel, with no need of a compiler.
//
// Each instruction becomes a step that runs a typed loop over a block of lanes, so the cost of interpreting is shared
// by up to some hundreds of elements. Registers lie in one register file. A scalar that a wide step reads is first copied to
// every lane, so one loop serves an operation whatever its operands are, and with one lane it serves scalars too.
// Accesses to buffers are bounds-checked.
package portable

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// Code is a program that is ready to run. It is safe for concurrent use.
type Code struct {
	program  *lanes.Program
	layout   *layout
	steps    []step
	machines sync.Pool
}

// A step is either an elementwise loop over places in the register file, or a function that does any other instruction.
type step struct {
	loop         elem.Loop
	wide         bool
	dst, a, b, c place
	run          func(*machine)
}

// A machine is the state of one run.
type machine struct {
	registers unsafe.Pointer
	lanes     int // in the block in hand
	most      int // in any block of this run
	buffers   lanes.Memory
}

// Assemble turns a program into steps.
func Assemble(p *lanes.Program) *Code {
	c := &Code{program: p, layout: layOut(p)}
	for _, r := range p.Inputs() {
		c.steps = c.spread(c.steps, r)
	}
	c.steps = c.assemble(c.steps, p.Body)
	c.machines.New = func() any { return c.newMachine() }
	return c
}

// newMachine sets the constants, which no run changes.
func (c *Code) newMachine() *machine {
	m := &machine{registers: unsafe.Pointer(&make([]uint64, c.layout.size/8)[0]), most: c.program.Width}
	for _, r := range c.program.Consts {
		*at[dtype.Bits](m, c.layout.scalar[r.ID]) = r.Bits
		m.run(c.spread(nil, r))
	}
	return m
}

// Run runs the program on some boxes of a grid, in order.
func (c *Code) Run(g lanes.Grid, from, to int, buffers [][]byte, scalars []dtype.Bits) {
	m := c.machines.Get().(*machine)
	p := c.program
	for i, r := range p.Scalars {
		*at[dtype.Bits](m, c.layout.scalar[r.ID]) = scalars[i]
	}
	m.buffers.Bind(p, g, buffers)
	for box := [1]lanes.Box{}; from < to; from++ {
		g.Fill(box[:], from)
		for i, bound := range box[0].Fields() {
			*at[int64](m, c.layout.scalar[p.Box[i].ID]) = bound
		}
		m.most = p.MostLanes(box[0])
		m.run(c.steps)
	}
	m.buffers.Unbind()
	c.machines.Put(m)
}

func (m *machine) run(steps []step) {
	for i := range steps {
		s := &steps[i]
		if s.loop == nil {
			s.run(m)
			continue
		}
		s.loop(m.count(s.wide), m.pointer(s.dst), m.pointer(s.a), m.pointer(s.b), m.pointer(s.c))
	}
}

func (m *machine) count(wide bool) int {
	if wide {
		return m.lanes
	}
	return 1
}

func (m *machine) pointer(p place) unsafe.Pointer { return unsafe.Add(m.registers, p) }

func at[T any](m *machine, p place) *T { return (*T)(m.pointer(p)) }

func (m *machine) integer(p place) int { return int(*at[int64](m, p)) }

// first gives the first n lanes of a register.
func first[T any](m *machine, p place, n int) []T { return unsafe.Slice(at[T](m, p), n) }

func (c *Code) assemble(steps []step, body []*lanes.Instr) []step {
	for _, in := range body {
		if in.Kind == lanes.Fetch {
			continue // Go has no such instruction
		}
		steps = append(steps, c.step(in))
		if in.Body == nil {
			steps = c.spread(steps, in.Dst)
		}
	}
	return steps
}

// spread adds a step that copies a scalar to every lane, if any step wants it there.
func (c *Code) spread(steps []step, r *lanes.Reg) []step {
	if r == nil || r.Wide || c.layout.wide[r.ID] == 0 {
		return steps
	}
	return append(steps, step{run: moversOf(r.DType).fill(c.layout.wide[r.ID], c.layout.scalar[r.ID])})
}

func (c *Code) step(in *lanes.Instr) step {
	o := c.layout.operands(in)
	switch in.Kind {
	case lanes.Apply:
		loop := in.Func.Loop
		if in.Wide {
			loop = in.Func.WideLoop()
		}
		return step{loop: loop, wide: in.Wide, dst: o.dst, a: o.args[0], b: o.args[1], c: o.args[2]}
	case lanes.Move:
		return step{loop: moversOf(in.Dst.DType).move, wide: in.Wide, dst: o.dst, a: o.args[0]}
	case lanes.Ramp:
		if in.Dst.DType == dtype.I32 {
			return step{loop: ramp[int32], wide: true, dst: o.dst, a: o.args[0], b: o.args[1]}
		}
		return step{loop: ramp[int64], wide: true, dst: o.dst, a: o.args[0], b: o.args[1]}
	case lanes.Load:
		return step{run: moversOf(in.Dst.DType).load(in, o)}
	case lanes.Store:
		return step{run: moversOf(in.Args[0].DType).store(in, o)}
	case lanes.Update, lanes.Fold, lanes.Scan:
		return step{run: combiners[in.Args[0].DType](in, o)}
	case lanes.LoadRows, lanes.StoreRows:
		return step{run: moveRows(in, o, c.program.Width)}
	case lanes.StartFold:
		return step{run: startFold(in, o)}
	case lanes.FinishFold:
		return step{run: finishFold(in, o)}
	case lanes.Cut:
		return step{run: func(m *machine) { m.lanes = min(m.lanes, m.integer(o.args[0])) }}
	}
	return step{run: c.control(in, o)}
}

func (c *Code) control(in *lanes.Instr, o operands) func(*machine) {
	body := c.assemble(c.spread(nil, in.Dst), in.Body)
	switch in.Kind {
	case lanes.When, lanes.Unless:
		return func(m *machine) {
			if (*at[uint8](m, o.args[0]) != 0) == (in.Kind == lanes.When) {
				m.run(body)
			}
		}
	case lanes.Repeat:
		return func(m *machine) {
			for i, end := m.integer(o.args[0]), m.integer(o.args[1]); i < end; i++ {
				if len(in.Args) > 2 && !slices.Contains(first[bool](m, o.args[2], m.count(in.Args[2].Wide)), true) {
					break
				}
				*at[int64](m, o.dst) = int64(i)
				m.run(body)
			}
		}
	}
	return func(m *machine) {
		for i, end := m.integer(o.args[0]), m.integer(o.args[1]); i < end; i += m.lanes {
			*at[int64](m, o.dst), m.lanes = int64(i), min(m.most, end-i)
			m.run(body)
		}
	}
}

func ramp[T int32 | int64](n int, dst, base, stride, _ unsafe.Pointer) {
	index, step := T(*(*int64)(base)), T(*(*int64)(stride))
	for lanes, i := unsafe.Slice((*T)(dst), n), 0; i < len(lanes); i++ {
		lanes[i] = index
		index += step
	}
}
