package cpu

import (
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit/cpu/internal/native"
)

// These are in units of work.
const (
	launchWork  = 1 << 10 // what the portable executor could do in the time that it takes to start a launch from Go
	stretchWork = 1 << 24 // about a millisecond of native code, after which a loop can be interrupted
)

// A Step is a launch in the body of a loop or, without a Kernel, a copy to the first of two Buffers.
type Step struct {
	Kernel   *Kernel
	Domain   kernel.Domain
	Buffers  [][]byte
	Scalars  []dtype.Bits
	Counters []int // the Scalars that are the number of the iteration
}

// A Sequence runs a loop of small steps inside native code, where a launch costs no more than a call.
type Sequence struct {
	native.Sequence
	Stretch int // how many iterations to Run at a time
}

// SuitsSequence reports whether a launch would stay on one core, and its time follows from its domain.
func (k *Kernel) SuitsSequence(d kernel.Domain) bool {
	hasLoops := len(k.setupWork.loops)+len(k.rowWork.loops)+len(k.elementWork.loops) > 0
	return !hasLoops && !k.Queued && k.work(d, nil) < 2*nativeTask && native.FitsSequence(k.cut(d, 1))
}

// ReadyForSequence reports whether the kernel has native code. If not, some launches that are about to go without
// count towards its price, however small they are.
func (k *Kernel) ReadyForSequence(launches int) bool {
	if k.native.Load() == nil {
		k.candidate.earn(float64(launches) * launchWork)
	}
	return k.native.Load() != nil
}

// WarmForSequence is Warm for a kernel that needs native code however small its launches are.
func (k *Kernel) WarmForSequence() <-chan struct{} { return k.candidate.await() }

// NewSequence joins steps, among which is a launch. Their kernels must suit it, and be ready. The caller closes it.
func NewSequence(steps []Step) *Sequence {
	s, work := new(Sequence), 0.0
	for _, step := range steps {
		k := step.Kernel
		if k == nil {
			s.AddCopy(step.Buffers[0], step.Buffers[1])
			work += float64(len(step.Buffers[0]))
			continue
		}
		s.AddLaunch(k.native.Load(), k.cut(step.Domain, 1), step.Buffers, step.Scalars)
		for _, i := range step.Counters {
			s.AddCounter(&step.Scalars[i])
		}
		work += launchWork + k.total(step.Domain, nil)
	}
	s.Stretch = max(1, int(stretchWork/work))
	return s
}
