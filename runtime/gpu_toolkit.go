package runtime

import (
	"sync"

	"github.com/tdsl/tdsl/runtime/cuda"
)

// A toolkit prepares products and routines. It gives them to the vendor's libraries, each of which is loaded when first
// needed, and otherwise to tdsl's own kernels or to the host.
type toolkit struct {
	*gpuContext
	libraries
	kernels *gpuKernels
	memory  *gpuMemory
	tf32    bool

	blas       lazy[cuda.BLAS]
	asideBLAS  lazy[cuda.BLAS] // for the second stream, since two streams cannot share a workspace
	solver     lazy[cuda.Solver]
	transforms *kernelSet[*cuda.Transform]

	warn        func(string)
	blasWarning sync.Once
	warned      sync.Map // of each kind of work that has been sent to the host
}

func newToolkit(kernels *gpuKernels, memory *gpuMemory, options Options) *toolkit {
	k := &toolkit{gpuContext: kernels.gpuContext, kernels: kernels, memory: memory, tf32: options.TF32, warn: options.Warn}
	k.blas.make, k.asideBLAS.make, k.solver.make = k.startBLAS, k.startBLAS, k.startSolver
	k.transforms = newKernelSet((*cuda.Transform).Close)
	return k
}

func (k *toolkit) close() {
	k.transforms.memory.Clear()
	if solver := k.solver.value.Load(); solver != nil {
		solver.Close()
	}
	for _, blas := range []*cuda.BLAS{k.asideBLAS.value.Load(), k.blas.value.Load()} {
		if blas != nil {
			blas.Close()
		}
	}
}

func (k *toolkit) startBLAS() (blas *cuda.BLAS, err error) {
	found, err := k.findBLAS()
	if err != nil {
		return nil, err
	}
	c, err := k.context.get()
	if err != nil {
		return nil, err
	}
	err = k.withRoom(func() (err error) {
		blas, err = c.NewBLAS(found)
		return err
	})
	if err != nil {
		k.warnOfBLAS(err)
	}
	return blas, err
}

func (k *toolkit) warnOfBLAS(cause error) {
	if k.err() == nil {
		k.blasWarning.Do(func() { k.warn("using a slower kernel for the matrix products that cuBLAS fails: " + cause.Error()) })
	}
}

func (k *toolkit) startSolver() (solver *cuda.Solver, err error) {
	found, err := k.findSolver()
	if err != nil {
		return nil, err
	}
	err = k.inContext(func(c *cuda.Context) (err error) {
		solver, err = c.NewSolver(found)
		return err
	})
	return solver, err
}
