package runtime

import (
	"bytes"
	"context"
	"fmt"
	"io"
	goruntime "runtime"
	"sync"
	"time"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cpu"
)

// A processor is the CPU as a machine.
type processor struct {
	*kernelSet[*cpu.Kernel]
	executor *cpu.Executor
	warn     func(string)
	warning  sync.Once
}

func newProcessor(options Options) *processor {
	return &processor{kernelSet: newKernelSet((*cpu.Kernel).Discard), executor: cpu.New(cache.Open()), warn: options.Warn}
}

// warnOfCompiler reports the first failure. Compilers fail in the background, but the user hears of it within a call.
func (p *processor) warnOfCompiler() {
	if failure := p.executor.Failure(); failure != nil {
		p.warning.Do(func() { p.warn("using slower code for the kernels that the C compiler fails: " + failure.Error()) })
	}
}

func (p *processor) compilerStats() backend.CompilerStats {
	return backend.CompilerStats(p.executor.Stats())
}

func (p *processor) finishOverdue(ctx context.Context) { p.executor.FinishOverdue(ctx) }

func (p *processor) stopCompilers() {
	p.executor.Close()
	p.warnOfCompiler()
}

// unknownMemory stands for the host's memory where the system does not say. It is as much as a process can address.
const unknownMemory = 1 << 47

func (*processor) describe() description {
	hardware := "1 core"
	if cores := goruntime.GOMAXPROCS(0); cores > 1 {
		hardware = fmt.Sprintf("%d cores", cores)
	}
	return description{name: "cpu", hardware: hardware, memory: hostMemory()}
}

func (*processor) source(k *kernel.Kernel) string { return cpu.Source(k) }
func (*processor) err() error                     { return nil }
func (*processor) sync() error                    { return nil }
func (*processor) trim()                          {}
func (p *processor) close()                       { p.memory.Clear() }

// mappedSize is the size from which a block is mapped from the system rather than taken from Go's heap. It then goes
// back the moment that it is freed, and does not make the collector put off its work.
const mappedSize = 64 << 10

func (*processor) alloc(size int) (span, error) {
	if size < mappedSize {
		return hostSpan(alignedBytes(size)), nil
	}
	memory, err := mapMemory(size)
	if err != nil {
		return span{}, errNoRoom
	}
	return hostSpan(memory), nil
}

// alignedBytes takes memory from Go's heap.
func alignedBytes(size int) []byte {
	s := hostSpan(make([]byte, size+plan.Alignment))
	return s.part(int(-s.address%plan.Alignment), size).host
}

func (*processor) free(s span) {
	if s.size >= mappedSize {
		unmapMemory(s.host)
	}
}

func (*processor) upload(to span, r io.Reader) error { return readFull(r, to.host) }

func (*processor) download(from span, w io.Writer, meanwhile func() error) error {
	_, err := w.Write(from.host)
	if err == nil && meanwhile != nil {
		err = meanwhile()
	}
	return err
}

func (*processor) copy(to, from span) error {
	copy(to.host, from.host)
	return nil
}

func (*processor) fill(to span, value byte) error {
	if value == 0 {
		clear(to.host)
		return nil
	}
	pattern := bytes.Repeat([]byte{value}, min(to.size, 4096))
	for rest := to.host; len(rest) > 0; {
		rest = rest[copy(rest, pattern):]
	}
	return nil
}

func (p *processor) preparer(whole *plan.Plan, times map[plan.Step]int) (preparer, error) {
	inSequence := sequencedSteps(whole)
	return func(step plan.Step, t *task) error {
		err := p.prepare(step, times[step], t)
		if t.cpuKernel != nil && inSequence[step] {
			t.warm = t.cpuKernel.WarmForSequence
		}
		return err
	}, nil
}

func (p *processor) prepare(step plan.Step, times int, t *task) error {
	var run func(e *execution, stop func() error) error
	switch s := step.(type) {
	case *plan.Launch:
		return p.prepareLaunch(s, times, t)
	case *plan.Copy:
		t.launches = 0
		run = func(e *execution, _ func() error) error { return p.copy(e.spans[s.To], e.spans[s.From]) }
	case *plan.Product:
		product := cpu.Product(s)
		run = func(e *execution, stop func() error) error {
			return product(e.spans[s.A.Buffer].host, e.spans[s.B.Buffer].host, e.spans[s.C].host, stop)
		}
	case *plan.Call:
		run = func(e *execution, stop func() error) error {
			return cpu.Call(s, e.hostMemory(make([][]byte, len(s.Args)), s.Args), e.spans[s.Result].host, stop)
		}
	default:
		return fmt.Errorf("internal error: the CPU cannot run a %T", step)
	}
	t.bind = func(e *execution) func() error {
		stop := e.interrupted
		return func() error { return run(e, stop) }
	}
	return nil
}

func (p *processor) prepareLaunch(s *plan.Launch, times int, t *task) error {
	k, err := p.hold(t, s.Kernel.Key(), func() (*cpu.Kernel, error) { return p.executor.Compile(s.Kernel), nil })
	if err != nil {
		return err
	}
	k.Expect(s.Domain, times)
	t.cpuKernel, t.warm = k, func() <-chan struct{} { return k.Warm(s.Domain) }
	t.bind = func(e *execution) func() error {
		buffers, scalars := make([][]byte, len(s.Buffers)), make([]dtype.Bits, len(s.Scalars))
		sources, stop := make([]*dtype.Bits, len(s.Scalars)), e.interrupted
		for i, scalar := range s.Scalars {
			sources[i] = e.scalar(scalar)
		}
		return func() error {
			for i, source := range sources {
				scalars[i] = *source
			}
			err := k.Run(s.Domain, e.hostMemory(buffers, s.Buffers), scalars, stop)
			clear(buffers) // they may be the caller's, and should not be kept alive
			return err
		}
	}
	return nil
}

func (e *execution) hostMemory(into [][]byte, ids []plan.BufferID) [][]byte {
	for i, id := range ids {
		into[i] = e.spans[id].host
	}
	return into
}

func (p *processor) run(e *execution, actions []action) error {
	p.warnOfCompiler()
	return e.runAll(actions)
}

func (*processor) measure(run func() error) (time.Duration, error) {
	start := time.Now()
	err := run()
	return time.Since(start), err
}
