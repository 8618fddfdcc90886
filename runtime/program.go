package runtime

import (
	"cmp"
	"context"
	"fmt"
	"math"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cpu"
)

// A Program is a plan that is ready to run on a device. It is safe for concurrent use.
type Program struct {
	device *Device
	plan   *plan.Plan
	tasks  map[plan.Step]*task

	numbers      int   // how many numbers a run must be given
	scratchBytes int   // the most that a step needs to itself
	launches     int   // in one run
	overwritten  []int // the positions of the inputs that some step writes
	hasLoop      bool
	isLong       bool // a GPU may run it aside

	hasRun, isOptimised atomic.Bool

	mu      sync.Mutex
	idle    []*execution
	running int
	closed  bool
}

// A task is a compiled step.
type task struct {
	// bind gives the function that carries out the step. That function reads the execution's buffers and numbers anew at each call.
	bind         func(*execution) func() error
	launches     int         // as Stats counts them
	scratchBytes int         // of execution.scratch
	onHost       bool        // it waits for a GPU, and so cannot be part of a graph
	held         []func()    // each releases one of the kernels that the task uses
	cpuKernel    *cpu.Kernel // of a launch on the CPU
	// warm, if the task may get faster code later, asks for that now. It gives a channel to wait on, or nil.
	warm func() <-chan struct{}
	// optimise, if the task has only a GPU's baseline code, waits for its optimised code and loads that.
	optimise func(context.Context) error
}

func (t *task) release() {
	for _, release := range t.held {
		release()
	}
}

// Load compiles a plan's kernels, several at once. The Program holds on to them until it is closed.
func (d *Device) Load(p *plan.Plan) (*Program, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	if err := d.Verify(p); err != nil {
		return nil, err
	}
	program := &Program{device: d, plan: p, overwritten: p.OverwrittenInputs(), tasks: map[plan.Step]*task{}}
	program.hasLoop = slices.ContainsFunc(p.Steps, func(s plan.Step) bool { _, is := s.(*plan.Loop); return is })
	times := map[plan.Step]int{}
	countRuns(p.Steps, 1, times)
	prepare, err := d.machine.preparer(p, times)
	if err != nil {
		return nil, err
	}
	var jobs []func() error
	for step := range times {
		t := &task{launches: 1}
		program.tasks[step] = t
		jobs = append(jobs, func() error {
			if collective, ok := step.(*plan.Collective); ok {
				return d.link.prepare(collective, t)
			}
			return prepare(step, t)
		})
	}
	if err := inParallel(jobs); err != nil {
		program.dispose()
		return nil, err
	}
	program.addUp(times)
	program.isLong = d.target.Has(target.Asynchronous) && isLongAndPlain(p, times)
	d.programs.Store(program, nil)
	return program, nil
}

// countRuns finds how often one run carries out each step that is not a Loop.
func countRuns(steps []plan.Step, each int, times map[plan.Step]int) {
	for _, step := range steps {
		if loop, ok := step.(*plan.Loop); ok {
			countRuns(loop.Steps, repeated(each, loop.Count), times)
		} else {
			times[step] += each
		}
	}
}

// repeated multiplies two counts, and stops at a number that no run will reach.
func repeated(n, times int) int { return int(math.Min(float64(n)*float64(times), 1<<48)) }

// addUp finds what one run needs, from the tasks and the number of times that each runs.
func (p *Program) addUp(times map[plan.Step]int) {
	for step, t := range p.tasks {
		p.scratchBytes = max(p.scratchBytes, t.scratchBytes)
		p.launches += repeated(t.launches, times[step])
		for _, n := range step.Numbers() {
			p.numbers = max(p.numbers, n+1)
		}
	}
}

// warm waits until every task has the fastest code that it will get.
func (p *Program) warm(ctx context.Context) error {
	var pending []<-chan struct{}
	for _, t := range p.tasks {
		if t.warm != nil {
			if ready := t.warm(); ready != nil {
				pending = append(pending, ready)
			}
		}
	}
	for _, ready := range pending {
		select {
		case <-ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if p.device.closed.Load() { // which ends every wait
		return ErrClosed
	}
	return nil
}

// optimise is called before each run. It leaves baseline code to the first alone, since a GPU could otherwise be queued
// any amount of slow work while the compiler finishes.
func (p *Program) optimise(ctx context.Context) error {
	if p.isOptimised.Load() || !p.hasRun.Swap(true) && !backend.IsWarming(ctx) {
		return nil
	}
	for _, t := range p.tasks {
		if t.optimise != nil {
			if err := t.optimise(ctx); err != nil {
				return err
			}
		}
	}
	p.isOptimised.Store(true)
	return nil
}

// inParallel runs every job, and returns the first error.
func inParallel(jobs []func() error) error {
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	errs := make([]error, len(jobs))
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(jobs); i = int(next.Add(1)) - 1 {
			errs[i] = guard(jobs[i])
		}
	}
	for range min(len(jobs)-1, goruntime.GOMAXPROCS(0)) {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return cmp.Or(errs...)
}

// guard turns a panic into an error, since on a goroutine of its own it would end the process.
func guard(job func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error while compiling: %v\n%s", r, debug.Stack())
		}
	}()
	return job()
}

// Close frees what the program holds, once the runs in progress have finished. Later ones fail with ErrClosed.
func (p *Program) Close() {
	if !p.device.gate.TryRLock() {
		return // Device.Close disposes of the program
	}
	defer p.device.leave()
	p.mu.Lock()
	last := !p.closed && p.running == 0
	p.closed = true
	p.mu.Unlock()
	if last {
		p.dispose()
	}
}

func (p *Program) dispose() {
	p.device.programs.Delete(p)
	for _, e := range p.idle {
		e.dispose()
	}
	for _, t := range p.tasks {
		t.release()
	}
	p.idle, p.tasks = nil, nil
}

// idleKernels is how many kernels a device keeps beyond those that programs hold.
const idleKernels = 1024

// A kernelSet holds a machine's compiled kernels.
type kernelSet[K any] struct {
	memory *cache.Memory[K]
	built  atomic.Int64
}

func newKernelSet[K any](discard func(K)) *kernelSet[K] {
	return &kernelSet[K]{memory: cache.NewMemory(idleKernels, discard)}
}

// hold gives a task the kernel that some text identifies, and builds it if it is new.
func (s *kernelSet[K]) hold(t *task, text string, build func() (K, error)) (K, error) {
	entry, err := s.memory.Acquire(cache.NewKey(text), func() (K, error) {
		k, err := build()
		if err == nil {
			s.built.Add(1)
		}
		return k, err
	})
	if err != nil {
		var none K
		return none, err
	}
	t.held = append(t.held, entry.Release)
	return entry.Value, nil
}

func (s *kernelSet[K]) compiles() int { return int(s.built.Load()) }

// idleExecutions is how many executions a program keeps between runs.
const idleExecutions = 32

// borrow returns an execution for one run, which must be given back.
func (p *Program) borrow() (*execution, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if len(p.idle) == 0 {
		p.idle = append(p.idle, p.newExecution())
	}
	last := len(p.idle) - 1
	e := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	p.running++
	return e, nil
}

func (p *Program) giveBack(e *execution) {
	p.mu.Lock()
	p.running--
	keep, last := len(p.idle) < idleExecutions, p.closed && p.running == 0
	if keep {
		p.idle = append(p.idle, e)
	}
	p.mu.Unlock()
	if !keep {
		e.dispose()
	}
	if last {
		p.dispose()
	}
}
