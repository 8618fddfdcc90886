package runtime

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu"
	"github.com/tdsl/tdsl/jit/library"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// prepareCall gives a routine to tdsl's own kernels or to one of NVIDIA's libraries, and failing that to the host.
func (k *toolkit) prepareCall(s *plan.Call, t *task) error {
	switch {
	case s.Routine.Transforms():
		return k.prepareTransform(s, t)
	case !s.Routine.TakesMatrices():
		return k.kernels.prepareRecipe(library.Call(s, k.target), t)
	case library.IsSmall(s):
		return k.kernels.prepareRecipe(library.SmallMatrices(s), t)
	case s.Operand()[0]*max(s.N, s.K) > math.MaxInt32:
		return k.prepareOnHost(s, t, "matrices that large", fmt.Errorf("NVIDIA's libraries take at most %d elements", math.MaxInt32))
	case s.Routine == op.SolveLower || s.Routine == op.SolveUpper:
		return k.prepareSubstitution(s, t)
	}
	return k.prepareFactorisation(s, t)
}

// prepareOnHost says once why some work must leave the GPU.
func (k *toolkit) prepareOnHost(s *plan.Call, t *task, work string, cause error) error {
	if err := k.err(); err != nil {
		return err
	}
	if _, repeated := k.warned.LoadOrStore(work, nil); !repeated {
		k.warn(fmt.Sprintf("using the CPU for %s: %v", work, cause))
	}
	t.onHost = true
	t.bind = func(e *execution) func() error { return func() error { return k.callOnHost(e, s) } }
	return nil
}

// callOnHost fetches a routine's operands, runs it on the CPU, and sends the result back.
func (k *toolkit) callOnHost(e *execution, s *plan.Call) error {
	args := make([][]byte, len(s.Args))
	for i, id := range s.Args {
		data := bytes.NewBuffer(alignedBytes(e.spans[id].size)[:0])
		if err := k.memory.download(e.spans[id], data, nil); err != nil {
			return err
		}
		args[i] = data.Bytes()
	}
	result := alignedBytes(e.spans[s.Result].size)
	if err := cpu.Call(s, args, result, e.interrupted); err != nil {
		return err
	}
	return k.memory.upload(e.spans[s.Result], bytes.NewReader(result))
}

func (k *toolkit) prepareTransform(s *plan.Call, t *task) error {
	const work = "Fourier transforms"
	found, err := k.findFFT()
	if err != nil {
		return k.prepareOnHost(s, t, work, err)
	}
	transform, err := k.transforms.hold(t, fmt.Sprint(s.Routine, s.DType, s.Batch, s.Lengths), func() (made *cuda.Transform, err error) {
		err = k.inContext(func(c *cuda.Context) (err error) {
			made, err = c.NewTransform(found, s)
			return err
		})
		return made, err
	})
	if err != nil {
		return k.prepareOnHost(s, t, work, err)
	}
	var recipe library.Recipe
	if s.Routine == op.IRFFT {
		recipe = library.Hermitian(s)
	}
	bindCopy, err := k.kernels.preparePart(recipe, t)
	t.scratchBytes += transform.WorkBytes
	t.bind = func(e *execution) func() error {
		from, to, copyOperand := &e.spans[s.Args[0]], &e.spans[s.Result], bindCopy(e)
		if s.Routine == op.IRFFT {
			from = &e.scratch
		}
		return func() error {
			if err := copyOperand(); err != nil {
				return err
			}
			return transform.Run(e.queue.stream, from.address, to.address, e.scratch.address+uintptr(recipe.Scratch))
		}
	}
	return err
}

func (k *toolkit) prepareSubstitution(s *plan.Call, t *task) error {
	blas, err := k.blas.get()
	if err != nil {
		return k.prepareOnHost(s, t, "large triangular systems", err)
	}
	t.onHost = true // cuBLAS does not promise that these can be captured.
	t.bind = func(e *execution) func() error {
		a, b, x := &e.spans[s.Args[0]], &e.spans[s.Args[1]], &e.spans[s.Result]
		return func() error {
			if err := e.queue.stream.Copy(x.address, b.address, s.Batch*s.N*s.K*s.DType.Size()); err != nil {
				return err
			}
			return e.eachMember(s, func(at func(elements int) uintptr, _ uintptr) error {
				return blas.Substitute(s, a.address+at(s.N*s.N), x.address+at(s.N*s.K))
			})
		}
	}
	return nil
}

func (k *toolkit) prepareFactorisation(s *plan.Call, t *task) error {
	solver, err := k.solver.get()
	workBytes := 0
	if err == nil {
		workBytes, err = solver.WorkBytes(s)
	}
	if err != nil {
		return k.prepareOnHost(s, t, "large factorisations", err)
	}
	frame := library.FrameFor(s)
	bindBefore, errBefore := k.kernels.preparePart(frame.Before, t)
	bindAfter, errAfter := k.kernels.preparePart(frame.After, t)
	t.onHost, t.scratchBytes = true, frame.After.Scratch+sizes.RoundUp(workBytes+1, plan.Alignment)
	t.bind = func(e *execution) func() error {
		factor := func(at func(elements int) uintptr, member uintptr) error {
			place := func(offset int) uintptr { return e.scratch.address + uintptr(offset) }
			m, values := s.Operand()[0], at(s.N)
			if !s.Routine.Decomposes() {
				values = 4 * uintptr(s.N) * member // Pivots are int32.
			}
			return solver.Factor(s, cuda.Matrices{
				A: place(frame.A) + at(m*s.N), B: place(frame.B) + at(m*s.K), C: place(frame.C) + at(s.N*s.N), Values: place(frame.Values) + values,
				Status: place(frame.Status) + 4*member, SpareStatus: place(frame.Status + 4*s.Batch),
				Work: place(frame.After.Scratch), WorkBytes: workBytes,
			})
		}
		actions := []action{
			{run: func() error { return e.queue.stream.Fill(e.scratch.address+uintptr(frame.Flags), 0, 4*s.Batch) }},
			{run: bindBefore(e)}, {run: func() error { return e.eachMember(s, factor) }}, {run: bindAfter(e)},
		}
		return func() error { return e.runAll(actions) }
	}
	return cmp.Or(errBefore, errAfter)
}

// eachMember queues work for one member of a batch after another, unless the run is interrupted. at gives the member's
// offset in bytes, in an array whose members have some number of elements.
func (e *execution) eachMember(s *plan.Call, queue func(at func(elements int) uintptr, member uintptr) error) (err error) {
	for member := 0; member < s.Batch && err == nil; member++ {
		if err = e.interrupted(); err == nil {
			err = queue(func(elements int) uintptr { return uintptr(member * elements * s.DType.Size()) }, uintptr(member))
		}
	}
	return err
}
