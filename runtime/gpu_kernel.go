package runtime

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpuKernels compiles and loads the kernels of one GPU, and prepares their launches.
type gpuKernels struct {
	*gpuContext
	*kernelSet[*gpuKernel]
	compiler   compiler
	noCompiler error        // if not nil, why the GPU can run only the kernels that the cache has
	isStrict   bool         // tests are for the optimised code, so no run has baseline code
	baselines  atomic.Int64 // for Stats
}

func (g *gpuKernels) source(k *kernel.Kernel) string { return g.vendor.dialect.Source(k) }

func (g *gpuKernels) compilerStats() (s backend.CompilerStats) {
	s.CacheHits, s.CompileTime = g.compiler.Stats()
	return s
}

// finishOverdue lets the kernels that have run on baseline code reach the cache, so that the next run compiles nothing.
func (g *gpuKernels) finishOverdue(ctx context.Context) { g.compiler.Wait(ctx) }

// stopCompilers does nothing, since nothing can stop NVRTC.
func (*gpuKernels) stopCompilers() {}

// A gpuKernel is a kernel that is loaded on a GPU. It may start with baseline code alone: see jit/batch.go.
type gpuKernel struct {
	build     *jit.Build
	baseline  *cuda.Function
	optimised lazy[cuda.Function]
}

// newKernel loads the code that is ready first, for launches with some bytes of dynamic shared memory.
func (g *gpuKernels) newKernel(b *jit.Build, sharedBytes int) (*gpuKernel, error) {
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
func (g *gpuKernels) load(b *jit.Build, sharedBytes int) (function *cuda.Function, err error) {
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

func (g *gpuKernels) loadImage(image []byte, entry string, sharedBytes int) (function *cuda.Function, err error) {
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
