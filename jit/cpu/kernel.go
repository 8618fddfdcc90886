package cpu

import (
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit/cpu/internal/cores"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
	"github.com/tdsl/tdsl/jit/cpu/internal/native"
	"github.com/tdsl/tdsl/jit/cpu/internal/portable"
)

// A kernel is compiled once the portable executor has spent on it about a tenth of the time that the compiler will take:
// a kernel that has come so far is likely to go much further. That is nativeWork, and more for each instruction.
const nativeWork, nativeWorkPerSize = 1 << 23, 1 << 15

// leastNativeWork is the work below which a launch is over in the time that a call of C takes.
const leastNativeWork = 1 << 9

// A Kernel is a kernel that is ready to run.
type Kernel struct {
	profile
	portable *portable.Code
	native   func() (*native.Code, error) // compiles, the first time
	eager    bool
	due      atomic.Int64 // the work still to be done before it is compiled
}

// code is a lowered kernel in the form of either executor.
type code interface {
	Run(box lanes.Box, buffers [][]byte, scalars []dtype.Bits)
}

// Compile readies a kernel. It is quick: native code is made only once the kernel has enough work to repay it.
func (e *Executor) Compile(k *kernel.Kernel) *Kernel {
	program := lanes.Lower(k)
	compiled := &Kernel{
		profile: profileOf(k, program), portable: portable.Assemble(program), eager: e.eager,
		native: lazily(e, func(c *native.Compiler) (*native.Code, error) { return c.Kernel(program) }),
	}
	compiled.due.Store(nativeWork + nativeWorkPerSize*int64(lanes.Size(program.Body)))
	return compiled
}

// Expect says that some launches on d are coming. If they are worth native code it compiles that now, and not in Run.
func (k *Kernel) Expect(d kernel.Domain, launches int) {
	if work := k.work(d, nil); k.eager || work >= leastNativeWork && work*float64(launches) >= float64(k.due.Load()) {
		k.due.Store(0)
		_, _ = k.native() // Run will see the error
	}
}

// Run runs the kernel to its end. It keeps neither slice.
func (k *Kernel) Run(d kernel.Domain, buffers [][]byte, scalars []dtype.Bits) {
	work := k.work(d, scalars)
	c, task := code(k.portable), float64(portableTask)
	if k.eager || k.earnsNative(work) {
		if compiled, err := k.native(); err == nil {
			c, task = compiled, nativeTask
		} else if k.eager {
			panic(err)
		}
	}
	k.launch(c, int(min(work/task, mostTasks)), d, buffers, scalars)
}

// earnsNative counts a launch, and reports whether it should be native.
func (k *Kernel) earnsNative(work float64) bool {
	return work >= leastNativeWork && (k.due.Load() <= 0 || k.due.Add(-int64(min(work, 1<<50))) <= 0)
}

// launch runs code as about so many tasks.
func (k *Kernel) launch(c code, tasks int, d kernel.Domain, buffers [][]byte, scalars []dtype.Bits) {
	g := k.cut(d, max(tasks, 1))
	if k.Queued {
		pipeline(c, g, buffers, scalars)
		return
	}
	if tasks > 1 && !k.ordered {
		spread(c, tasks, g, buffers, scalars)
		return
	}
	for i := range g.boxes() {
		c.Run(g.box(i), buffers, scalars)
	}
}

// spread stands apart from launch so that only large launches allocate.
func spread(c code, tasks int, g grid, buffers [][]byte, scalars []dtype.Bits) {
	cores.Ranges(g.boxes(), max(1, g.boxes()/tasks), func(from, to int) {
		for i := from; i < to; i++ {
			c.Run(g.box(i), buffers, scalars)
		}
	})
}
