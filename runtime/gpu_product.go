package runtime

import (
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/library"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// prepareProduct uses cuBLAS if it is installed, starts, and can do the product, and otherwise a kernel of tdsl's own.
func (k *toolkit) prepareProduct(s *plan.Product, t *task) error {
	if blas, err := k.blas.get(); err == nil {
		if gemm, ok := blas.Prepare(s, k.tf32); ok {
			t.bind = func(e *execution) func() error { return k.bindGemm(e, s, blas, gemm) }
			return nil
		}
	}
	return k.kernels.prepareRecipe(library.Product(s, k.target), t)
}

// bindGemm gives the function that runs a product through cuBLAS. Only the call itself shows whether cuBLAS supports a
// product, so after a failure the function changes to tdsl's own kernel for good. That is safe whatever cuBLAS left in
// the result, which is no operand.
//
// Nothing can be loaded or allocated during a capture. A failure there only ends the capture, and the loop then meets
// it again as it launches its steps one by one.
func (k *toolkit) bindGemm(e *execution, s *plan.Product, blas *cuda.BLAS, gemm cuda.Gemm) func() error {
	a, b, c := &e.spans[s.A.Buffer], &e.spans[s.B.Buffer], &e.spans[s.C]
	var replacement func() error
	return func() (err error) {
		if replacement != nil {
			return replacement()
		}
		blas := blas
		if e.queue.isAside {
			blas = k.asideBLAS.value.Load()
		}
		refusal := k.submit(e, func() error { return blas.Multiply(e.queue.stream, &gemm, a.address, b.address, c.address) })
		if refusal == nil || e.queue.capturing {
			return refusal
		}
		if replacement, err = k.bindOwnProduct(e, s); err != nil {
			return err
		}
		k.warnOfBLAS(refusal)
		return replacement()
	}
}

// bindOwnProduct compiles tdsl's own kernels for a product in the middle of a run.
func (k *toolkit) bindOwnProduct(e *execution, s *plan.Product) (func() error, error) {
	t := new(task)
	err := k.kernels.prepareRecipe(library.Product(s, k.target), t)
	if err == nil {
		err = e.growScratch(t.scratchBytes)
	}
	if err == nil && e.queue.isAside {
		err = k.sync() // the main stream may still be using that memory
	}
	if err != nil {
		t.release()
		return nil, err
	}
	e.replacements = append(e.replacements, t)
	k.memory.epoch.Add(1) // a graph that this run captures uses scratch memory that its arguments do not list
	return t.bind(e), nil
}
