package runtime

// Starting a kernel from Go takes a third of a microsecond, which is longer than many steps of a recurrence do. So once
// all of a loop's kernels have native code, a loop of small steps moves into that code, as a cpu.Sequence.

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cpu"
)

// These count iterations.
const (
	leastSequenced = 16  // repay the making of a sequence
	betweenTries   = 256 // pass before a loop asks again whether its kernels are compiled
)

// isFlat reports whether a loop is long enough for a sequence, and has only launches and copies.
func isFlat(loop *plan.Loop) bool {
	launches := 0
	for _, step := range loop.Steps {
		switch step.(type) {
		case *plan.Launch:
			launches++
		case *plan.Copy:
		default:
			return false
		}
	}
	return launches > 0 && loop.Count >= leastSequenced
}

// sequencedSteps gives the steps of a plan's flat loops.
func sequencedSteps(p *plan.Plan) map[plan.Step]bool {
	steps := map[plan.Step]bool{}
	plan.Walk(p.Steps, func(step plan.Step) {
		if loop, ok := step.(*plan.Loop); ok && isFlat(loop) {
			for _, inner := range loop.Steps {
				steps[inner] = true
			}
		}
	})
	return steps
}

func (*processor) loop(e *execution, loop *plan.Loop, body []action) func() error {
	suitsSequence := isFlat(loop) && e.device.profile == nil && !slices.ContainsFunc(loop.Steps, func(step plan.Step) bool {
		launch, ok := step.(*plan.Launch)
		return ok && !e.tasks[step].cpuKernel.SuitsSequence(launch.Domain)
	})
	return func() (err error) {
		for iteration := 0; iteration < loop.Count && len(body) > 0 && err == nil; iteration++ {
			if suitsSequence && iteration%betweenTries == 0 && e.isCompiled(loop, min(betweenTries, loop.Count-iteration)) {
				return e.runSequence(loop, iteration)
			}
			e.meter.reached(loop, iteration)
			e.iteration = dtype.Bits(iteration)
			err = e.runAll(body)
		}
		return err
	}
}

// isCompiled reports whether all of a loop's kernels have native code, before some iterations.
func (e *execution) isCompiled(loop *plan.Loop, iterations int) bool {
	all := true
	for _, step := range loop.Steps {
		if k := e.tasks[step].cpuKernel; k != nil && !k.ReadyForSequence(iterations) {
			all = false
		}
	}
	return all
}

// runSequence runs a loop from some iteration to its end.
func (e *execution) runSequence(loop *plan.Loop, from int) error {
	steps := make([]cpu.Step, len(loop.Steps))
	for i, step := range loop.Steps {
		steps[i] = e.sequenceStep(step)
	}
	sequence := cpu.NewSequence(steps)
	defer sequence.Close()
	for from < loop.Count {
		if err := e.interrupted(); err != nil {
			return err
		}
		e.meter.reached(loop, from)
		to := from + min(sequence.Stretch, loop.Count-from)
		sequence.Run(from, to)
		from = to
	}
	return nil
}

func (e *execution) sequenceStep(step plan.Step) cpu.Step {
	if s, ok := step.(*plan.Copy); ok {
		return cpu.Step{Buffers: [][]byte{e.spans[s.To].host, e.spans[s.From].host}}
	}
	s := step.(*plan.Launch)
	launch := cpu.Step{Kernel: e.tasks[step].cpuKernel, Domain: s.Domain, Buffers: e.hostMemory(make([][]byte, len(s.Buffers)), s.Buffers)}
	for i, scalar := range s.Scalars {
		if launch.Scalars = append(launch.Scalars, *e.scalar(scalar)); scalar.Number == plan.Iteration {
			launch.Counters = append(launch.Counters, i)
		}
	}
	return launch
}
