package runtime

import (
	"context"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cache"
)

// A batch is the kernels of one plan that the GPU lacks. They compile together, while the plan's other steps are prepared.
type batch struct {
	kernels *gpuKernels
	builds  map[string]*jit.Build // by the kernel's key
	isBrief bool                  // the plan's first run may use baseline code
}

func (g *gpuKernels) startBatch(p *plan.Plan) (*batch, error) {
	b := &batch{kernels: g, builds: map[string]*jit.Build{}, isBrief: !g.isStrict && isBrief(p)}
	var (
		keys   []string
		builds []*jit.Build
		jobs   []func() error
	)
	plan.Walk(p.Steps, func(step plan.Step) {
		if s, ok := step.(*plan.Launch); ok {
			key, i := s.Kernel.Key(), len(keys)
			if _, isListed := b.builds[key]; !isListed && !g.memory.Has(cache.NewKey(key)) {
				b.builds[key], keys, builds = nil, append(keys, key), append(builds, nil)
				jobs = append(jobs, func() error { builds[i] = g.compiler.Generated(s.Kernel); return nil })
			}
		}
	})
	if err := inParallel(jobs); err != nil {
		return nil, err
	}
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
	g, key := b.kernels, code.Key()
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
