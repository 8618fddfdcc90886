// Package native runs lowered kernels as C, built by the system's compiler and called by purego.
//
// The C is plain loops over a block's lanes, which the compiler vectorises for whatever processor it finds. It is
// compiled with contraction off and integers wrapping, so each operation means what it does in Go. It cannot trap: no
// divisor is 0 or -1, and an index that may be out of range has a limit.
package native

import (
	_ "embed"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

var (
	//go:embed blocks.h
	blocks string
	//go:embed folds.h
	folds string
	//go:embed repeat.h
	repeat string
)

// mostStack gives the room that a kernel's arrays may take: half of a thread's stack, and at most 256 KiB.
var mostStack = sync.OnceValue(func() int { return min(threadStack()/2, 256<<10) })

// Source gives the C for a program, without the fixed headers that come before it.
func Source(program *lanes.Program) string {
	p := printProgram(program)
	return p.width() + p.source()
}

// Code is a program that is ready to run. It is safe for concurrent use.
type Code struct {
	program *lanes.Program
	library *library
	calls   sync.Pool
}

// A launch is what the C receives. See its twin in blocks.h.
type launch struct {
	buffers   *[]byte
	scalars   *dtype.Bits
	functions **elem.Function
	host      uintptr
	count     int64
	boxes     [mostBoxes]lanes.Box
}

// mostBoxes is how many boxes share one call of C, which takes as long as a small box does.
const mostBoxes = 16

// A call is the state of one run. It is on the heap, so it stays put while C holds its address.
type call struct {
	launch
	memory    lanes.Memory
	arguments [1]uintptr
}

// Kernel gives the unit for a program, which hands its Code to install. It gives nil if a thread's stack has no room
// for the program's arrays.
func Kernel(program *lanes.Program, install func(*Code)) *Unit {
	p := printProgram(program)
	if p.stack+p.copies > mostStack() {
		return nil
	}
	fixed := launch{functions: unsafe.SliceData(p.hosts)}
	if len(p.hosts) > 0 {
		fixed.host = callback()
	}
	u := &Unit{source: elem.WithDefinitions(p.width() + blocks + folds + repeat + p.source())}
	u.install = func(l *library) error {
		code := &Code{program: program, library: l}
		code.calls.New = func() any { return &call{launch: fixed} }
		install(code)
		return nil
	}
	return u
}

// callback is the one entry from C into Go. A process can make only so many, and never frees one.
var callback = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(f *elem.Function, n int, result, a, b unsafe.Pointer) uintptr {
		f.Loop(n, result, a, b, nil)
		return 0
	})
})

// Run runs the program on some boxes of a grid, in order.
func (c *Code) Run(g lanes.Grid, from, to int, buffers [][]byte, scalars []dtype.Bits) {
	call := c.borrow(g, buffers, scalars)
	call.arguments[0] = uintptr(unsafe.Pointer(&call.launch))
	for ; from < to; from += mostBoxes {
		call.count = int64(min(to-from, mostBoxes))
		g.Fill(call.boxes[:call.count], from)
		c.library.run(call.arguments[:]...)
	}
	c.giveBack(call)
}

func (c *Code) borrow(g lanes.Grid, buffers [][]byte, scalars []dtype.Bits) *call {
	call := c.calls.Get().(*call)
	call.memory.Bind(c.program, g, buffers)
	call.buffers, call.scalars = unsafe.SliceData(call.memory.Buffers), unsafe.SliceData(scalars)
	return call
}

func (c *Code) giveBack(call *call) {
	call.memory.Unbind()
	c.calls.Put(call)
}
