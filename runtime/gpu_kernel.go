package runtime

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpuKernel is a kernel that is loaded on a GPU. It may start with baseline code alone: see jit/batch.go.
type gpuKernel struct {
	build     *jit.Build
	baseline  *cuda.Function
	optimised lazy[cuda.Function]
}

// newKernel loads the code that is ready first, for launches with some bytes of dynamic shared memory.
func (g *gpu) newKernel(b *jit.Build, sharedBytes int) (*gpuKernel, error) {
	k := &gpuKernel{build: b}
	k.optimised.make = func() (*cuda.Function, error) { return g.load(b, sharedBytes) }
	if image := b.Baseline(); image != nil {
		switch function, err := g.loadImage(image, b.Entry, sharedBytes); {
		case err != nil: // the optimised code may still load
		case function.FitsStack():
			k.baseline = function
			g.baselines.Add(1)
			return k, nil
		default:
			function.Unload()
		}
	}
	_, err := k.optimised.get()
	return k, err
}

// function gives the best code that is loaded.
func (k *gpuKernel) function() *cuda.Function { return cmp.Or(k.optimised.value.Load(), k.baseline) }

func (k *gpuKernel) optimise(ctx context.Context) error {
	if err := k.build.Await(ctx); err != nil {
		return err
	}
	_, err := k.optimised.get()
	return err
}

func (k *gpuKernel) unload() {
	for _, function := range []*cuda.Function{k.baseline, k.optimised.value.Load()} {
		if function != nil {
			function.Unload()
		}
	}
}

// load gives a build's optimised code. It needs the context only at the end.
func (g *gpu) load(b *jit.Build, sharedBytes int) (function *cuda.Function, err error) {
	var unavailable error // is no fault of the kernel's, and no reason to compile it again
	err = b.Load(func(image []byte) (err error) {
		if _, unavailable = g.context.get(); unavailable == nil {
			function, err = g.loadImage(image, b.Entry, sharedBytes)
		}
		return err
	})
	if err != nil && g.err() == nil {
		err = fmt.Errorf("kernel %s: %w", b.Entry, err)
	}
	return function, cmp.Or(unavailable, err)
}

func (g *gpu) loadImage(image []byte, entry string, sharedBytes int) (function *cuda.Function, err error) {
	err = g.inContext(func(c *cuda.Context) (err error) {
		function, err = c.Load(image, entry)
		return err
	})
	if err == nil && sharedBytes > 0 {
		if err = function.AllowShared(sharedBytes); err != nil {
			function.Unload()
			return nil, err
		}
	}
	return function, err
}

// A batch is the kernels of one plan that the GPU lacks. They compile together, while the plan's other steps are prepared.
type batch struct {
	gpu     *gpu
	builds  map[string]*jit.Build // by the kernel's key
	isBrief bool                  // the plan's first run may use baseline code
}

func (g *gpu) startBatch(p *plan.Plan, times map[plan.Step]int) (*batch, error) {
	b := &batch{gpu: g, builds: map[string]*jit.Build{}, isBrief: !g.isStrict && isBrief(p)}
	var (
		keys []string
		jobs []func() error
	)
	builds := make([]*jit.Build, len(times))
	plan.Walk(p.Steps, func(step plan.Step) {
		if s, ok := step.(*plan.Launch); ok {
			key, i := s.Kernel.Key(), len(keys)
			if _, isListed := b.builds[key]; !isListed && !g.memory.Has(cache.NewKey(key)) {
				b.builds[key], keys = nil, append(keys, key)
				jobs = append(jobs, func() error { builds[i] = g.compiler.Generated(s.Kernel); return nil })
			}
		}
	})
	if err := inParallel(jobs); err != nil {
		return nil, err
	}
	builds = builds[:len(keys)]
	for i, key := range keys {
		b.builds[key] = builds[i]
	}
	if b.isBrief {
		g.compiler.StartWithBaselines(builds)
	} else {
		g.compiler.Start(builds)
	}
	return b, nil
}

// take gives a task one of the plan's kernels.
func (b *batch) take(t *task, code *kernel.Kernel, sharedBytes int) (*gpuKernel, error) {
	g, key := b.gpu, code.Key()
	k, err := g.hold(t, key, func() (*gpuKernel, error) {
		build := b.builds[key]
		if build == nil { // the GPU had it, but has let it go
			build = g.compiler.Generated(code)
		}
		return g.newKernel(build, sharedBytes)
	})
	switch {
	case err != nil:
		return nil, err
	case b.isBrief && k.build.IsPending():
		t.optimise = k.optimise
		return k, nil
	}
	return k, k.optimise(context.Background())
}
