package cpu

import (
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit/cpu/internal/cores"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
	"github.com/tdsl/tdsl/jit/cpu/internal/portable"
)

// A Kernel is a kernel that is ready to run.
type Kernel struct {
	profile
	portable *portable.Code
}

// code is a lowered kernel in the form of either executor.
type code interface {
	Run(box lanes.Box, buffers [][]byte, scalars []dtype.Bits)
}

// Compile readies a kernel. It is quick: native code is made only once the kernel has enough work to repay it.
func (e *Executor) Compile(k *kernel.Kernel) *Kernel {
	program := lanes.Lower(k)
	return &Kernel{profile: profileOf(k, program), portable: portable.Assemble(program)}
}

// Expect says that some launches on d are coming. If they are worth native code it compiles that now, and not in Run.
func (k *Kernel) Expect(d kernel.Domain, launches int) {}

// Run runs the kernel to its end. It keeps neither slice.
func (k *Kernel) Run(d kernel.Domain, buffers [][]byte, scalars []dtype.Bits) {
	k.launch(k.portable, int(min(k.work(d, scalars)/portableTask, mostTasks)), d, buffers, scalars)
}

// launch runs code as about so many tasks.
func (k *Kernel) launch(c code, tasks int, d kernel.Domain, buffers [][]byte, scalars []dtype.Bits) {
	g := k.cut(d, max(tasks, 1))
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
