package runtime

import (
	"fmt"
	"math"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/library"
	"github.com/tdsl/tdsl/runtime/cuda"
)

func (g *gpuKernels) checkGrid(name string, blocks, threads int) error {
	if blocks > min(math.MaxInt32, g.device.GridThreads/threads) {
		return fmt.Errorf("kernel %s is too large for a GPU: it needs %d blocks of %d threads", name, blocks, threads)
	}
	return nil
}

func (g *gpuKernels) prepareLaunch(s *plan.Launch, from *batch, t *task) error {
	grid := s.Kernel.Geometry(s.Domain)
	if err := g.checkGrid(s.Kernel.Name, grid.Blocks, grid.Threads); err != nil {
		return err
	}
	k, err := from.take(t, s.Kernel, grid.SharedBytes)
	t.bind = func(e *execution) func() error {
		scalars := make([]*dtype.Bits, len(s.Scalars))
		for i, scalar := range s.Scalars {
			scalars[i] = e.scalar(scalar)
		}
		var (
			function *cuda.Function
			launch   *cuda.Launch
		)
		return func() error {
			if best := k.function(); best != function {
				function, launch = best, best.Prepare(grid.Blocks, grid.Threads, grid.SharedBytes, len(s.Buffers)+len(scalars))
			}
			for i, id := range s.Buffers {
				launch.Args[i] = uint64(e.spans[id].address)
			}
			for i, scalar := range scalars {
				launch.Args[len(s.Buffers)+i] = uint64(*scalar)
			}
			return g.launch(e, launch)
		}
	}
	return err
}

func (g *gpuKernels) launch(e *execution, l *cuda.Launch) error {
	return g.submit(e, func() error { return e.queue.stream.Launch(l) })
}

func prepareCopy(s *plan.Copy, t *task) {
	t.launches = 0
	t.bind = func(e *execution) func() error {
		to, from := &e.spans[s.To], &e.spans[s.From]
		return func() error {
			if to.size == 0 {
				return nil
			}
			return e.queue.stream.Copy(to.address, from.address, to.size)
		}
	}
}

func (g *gpuKernels) prepareRecipe(recipe library.Recipe, t *task) error {
	kernels := make([]*gpuKernel, len(recipe.Launches))
	parts := make([]task, len(recipe.Launches))
	var jobs []func() error
	for i, l := range recipe.Launches {
		jobs = append(jobs, func() (err error) {
			if err := g.checkGrid(l.Entry, l.Blocks, l.Threads); err != nil {
				return err
			}
			kernels[i], err = g.hold(&parts[i], l.Entry+"\n"+l.Source, func() (*gpuKernel, error) {
				return g.newKernel(g.compiler.Written(g.vendor.dialect.Adapt(l.Source), l.Entry), 0)
			})
			return err
		})
	}
	err := inParallel(jobs)
	for _, part := range parts {
		t.held = append(t.held, part.held...)
	}
	t.scratchBytes, t.launches = recipe.Scratch, len(recipe.Launches)
	t.bind = func(e *execution) func() error {
		actions := make([]action, len(kernels))
		for i, k := range kernels {
			actions[i].run = g.bindLibraryLaunch(e, recipe.Launches[i], k.function())
		}
		return func() error { return e.runAll(actions) }
	}
	return err
}

// preparePart compiles a recipe that runs as a part of a task, and gives its bind.
func (g *gpuKernels) preparePart(recipe library.Recipe, t *task) (func(*execution) func() error, error) {
	var part task
	err := g.prepareRecipe(recipe, &part)
	t.held, t.launches, t.scratchBytes = append(t.held, part.held...), t.launches+part.launches, max(t.scratchBytes, part.scratchBytes)
	return part.bind, err
}

func (g *gpuKernels) bindLibraryLaunch(e *execution, l library.Launch, function *cuda.Function) func() error {
	launch := function.Prepare(l.Blocks, l.Threads, 0, len(l.Args))
	return func() error {
		for i, arg := range l.Args {
			launch.Args[i] = uint64(arg.Value)
			switch arg.Base {
			case library.InBuffer:
				launch.Args[i] += uint64(e.spans[arg.Buffer].address)
			case library.InScratch:
				launch.Args[i] += uint64(e.scratch.address)
			}
		}
		return g.launch(e, launch)
	}
}
