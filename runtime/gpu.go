package runtime

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpu is a GPU as a machine. Its context, compiler and libraries each take tenths of a second to start, so each is
// started when first needed, and concurrently with the others.
type gpu struct {
	*gpuContext
	*gpuMemory
	*gpuKernels
	toolkit *toolkit
	driver  *cuda.Driver
	siding  lazy[cuda.Stream] // the second stream: see gpu_aside.go
}

func openGPU(v *vendor, ordinal int, options Options) (*gpu, error) {
	driver, err := v.load()
	if err != nil {
		return nil, advise(err, v.driverAdvice)
	}
	var preloading sync.WaitGroup
	preloading.Go(func() { v.preload(driver) })
	device, err := driver.Device(ordinal)
	preloading.Wait()
	if err != nil {
		return nil, advise(err, v.gpuAdvice)
	}
	c := newGPUContext(v, ordinal, device)
	g := &gpu{gpuContext: c, gpuMemory: newGPUMemory(c), driver: driver}
	g.gpuKernels = &gpuKernels{gpuContext: c, kernelSet: newKernelSet((*gpuKernel).unload)}
	g.toolkit = newToolkit(g.gpuKernels, g.gpuMemory, options)
	g.siding.make = func() (*cuda.Stream, error) { return c.live().NewStream() }
	if err = v.equip(g); err == nil {
		err = g.limitTensorCores()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *gpu) limitTensorCores() error {
	switch setting := os.Getenv("TDSL_TENSOR_CORES"); setting {
	case "":
	case "warp":
		g.target.Features &^= target.WarpgroupProducts
	case "none":
		g.target.Features &^= target.WarpgroupProducts | target.WarpProducts
	default:
		return fmt.Errorf("TDSL_TENSOR_CORES is %q: use warp or none, or leave it unset", setting)
	}
	return nil
}

func (g *gpu) describe() description {
	return description{name: g.name, hardware: g.device.Name, memory: g.device.Memory, target: g.target}
}

func (g *gpu) close() {
	g.starting.Wait()
	if g.compiler != nil {
		g.compiler.Wait(context.Background())
	}
	c := g.live()
	if c == nil {
		return
	}
	g.kernelSet.memory.Clear()
	g.gpuMemory.close()
	g.toolkit.close()
	g.siding.value.Load().Destroy()
	c.Close()
}

func (g *gpu) preparer(p *plan.Plan, _ map[plan.Step]int) (preparer, error) {
	g.startContext()
	kernels, err := g.startBatch(p)
	return func(step plan.Step, t *task) error {
		switch s := step.(type) {
		case *plan.Launch:
			return g.prepareLaunch(s, kernels, t)
		case *plan.Copy:
			prepareCopy(s, t)
			return nil
		case *plan.Product:
			return g.toolkit.prepareProduct(s, t)
		case *plan.Call:
			return g.toolkit.prepareCall(s, t)
		}
		return fmt.Errorf("internal error: a GPU cannot run a %T", step)
	}, err
}

func (g *gpu) run(e *execution, actions []action) error {
	return g.enqueue(func(s *cuda.Stream) error {
		if aside := g.openSiding(e); aside != nil {
			return g.runAside(e, aside, actions)
		}
		e.queue.stream = s
		return e.runAll(actions)
	})
}
