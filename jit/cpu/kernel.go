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

// leastNativeWork is the work below which a launch is over in the time that a call of C takes.
const leastNativeWork = 1 << 9

// A Kernel is a kernel that is ready to run.
type Kernel struct {
	workload
	candidate *candidate
	portable  *portable.Code
	native    atomic.Pointer[native.Code] // nil until it is compiled
}

// code is a lowered kernel in the form of either executor.
type code interface {
	Run(g lanes.Grid, from, to int, buffers [][]byte, scalars []dtype.Bits)
}

// Compile readies a kernel. It is quick: native code is made only once the kernel has enough work to repay it.
func (e *Executor) Compile(source *kernel.Kernel) *Kernel {
	program := lanes.Lower(source)
	k := &Kernel{workload: workloadOf(source, program), portable: portable.Assemble(program)}
	k.candidate = e.builder.newCandidate(kernelPrice+pricePerSize*lanes.Size(program.Body),
		func() *native.Unit { return native.Kernel(program, k.native.Store) })
	return k
}

// Expect says that some launches on d are coming. If they are worth native code, it loads that or has it compiled.
func (k *Kernel) Expect(d kernel.Domain, launches int) {
	if work := k.total(d, nil); work >= leastNativeWork {
		k.candidate.expect(work * float64(launches))
	}
}

// Warm asks for the best code for launches on d. It gives a channel that is closed once nothing more can be done about
// that, or nil if there is nothing to do.
func (k *Kernel) Warm(d kernel.Domain) <-chan struct{} {
	if k.total(d, nil) < leastNativeWork {
		return nil
	}
	return k.candidate.await()
}

// Discard says that the kernel will not run again, so that no compiler works on it.
func (k *Kernel) Discard() { k.candidate.builder.withdraw(k.candidate) }

// Run runs the kernel, and keeps neither slice. A long launch asks stop from time to time, on any goroutine, and gives
// up with the error that it gets.
func (k *Kernel) Run(d kernel.Domain, buffers [][]byte, scalars []dtype.Bits, stop func() error) error {
	work := k.work(d, scalars)
	l := launch{code: k.portable, buffers: buffers, scalars: scalars, stop: stop}
	task := float64(portableTask)
	if total := work + k.setupWork.of(scalars); total >= leastNativeWork || k.candidate.builder.eager {
		if l.code = (*fastest)(k); k.native.Load() == nil {
			k.candidate.earn(total)
		} else {
			task = nativeTask
		}
	}
	return k.run(l, d, int(max(min(work/task, mostTasks), min(work/longestTask, 1<<30))))
}

// fastest is the code that chooses an executor anew for each box.
type fastest Kernel

func (k *fastest) Run(g lanes.Grid, from, to int, buffers [][]byte, scalars []dtype.Bits) {
	for ; from < to; from++ {
		if compiled := k.native.Load(); compiled != nil {
			compiled.Run(g, from, to, buffers, scalars)
			return
		}
		k.portable.Run(g, from, from+1, buffers, scalars)
	}
}

// A launch is what every box of one run needs.
type launch struct {
	code    code
	buffers [][]byte
	scalars []dtype.Bits
	stop    func() error
}

// run runs a launch as about the given number of tasks.
func (k *Kernel) run(l launch, d kernel.Domain, tasks int) error {
	switch g := k.cut(d, max(tasks, 1)); {
	case k.Queued:
		l.pipeline(g)
	case tasks > 1 && k.Shared:
		l.shareOut(g, tasks)
	case tasks > 1 && !k.ordered:
		l.spread(g, tasks)
	default:
		l.code.Run(g, 0, g.Count(), l.buffers, l.scalars)
		return nil
	}
	return l.stop()
}

// spread runs the boxes on all cores. It is a function of its own so that only large launches allocate its closure.
func (l launch) spread(g lanes.Grid, tasks int) {
	cores.Ranges(g.Count(), max(1, g.Count()/tasks), func(from, to int) {
		if l.stop() == nil {
			l.code.Run(g, from, to, l.buffers, l.scalars)
		}
	})
}
