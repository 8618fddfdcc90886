package runtime

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"unsafe"

	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cpu"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/jit/library"
	"github.com/tdsl/tdsl/runtime/cuda"
)

func (g *gpu) prepare(step plan.Step, _ int, t *task) error {
	g.startContext()
	switch s := step.(type) {
	case *plan.Launch:
		return g.prepareLaunch(s, t)
	case *plan.Copy:
		prepareCopy(s, t)
	case *plan.Product:
		return g.prepareProduct(s, t)
	case *plan.Call:
		if !s.Routine.OnHost() {
			return g.prepareRecipe(library.Call(s, g.describe().target), t)
		}
		t.onHost = true
		t.bind = func(f *frame) func() error { return func() error { return g.callOnHost(f, s) } }
	}
	return nil
}

// compile turns source into a loaded kernel. It needs the context only at the end.
func (g *gpu) compile(source, entry string) (function *cuda.Function, err error) {
	err = g.compiler.Compile(source, func(image []byte) error {
		c, err := g.context.get()
		if err == nil {
			function, err = c.Load(image, entry)
		}
		return err
	})
	if err != nil && g.err() == nil {
		err = fmt.Errorf("kernel %s: %w", entry, err)
	}
	return function, err
}

func checkGrid(name string, blocks int) error {
	if blocks > math.MaxInt32 {
		return fmt.Errorf("kernel %s is too large for a GPU: it needs %d blocks", name, blocks)
	}
	return nil
}

func (g *gpu) prepareLaunch(s *plan.Launch, t *task) error {
	k := s.Kernel
	blocks := k.Schedule.Blocks(s.Domain)
	if err := checkGrid(k.Name, blocks); err != nil {
		return err
	}
	function, err := g.hold(t, k.String(), func() (*cuda.Function, error) { return g.compile(cudac.Source(k), k.Name) })
	t.bind = func(f *frame) func() error {
		var parameters []unsafe.Pointer
		for _, id := range s.Buffers {
			parameters = append(parameters, unsafe.Pointer(&f.spans[id].address))
		}
		for _, scalar := range s.Scalars { // the driver reads as many of the low bytes as the kernel declares
			parameters = append(parameters, unsafe.Pointer(f.scalar(scalar)))
		}
		launch := function.Prepare(blocks, k.Schedule.Threads(), parameters)
		return func() error { return f.queue.stream.Launch(launch) }
	}
	return err
}

func prepareCopy(s *plan.Copy, t *task) {
	t.launches = 0
	t.bind = func(f *frame) func() error {
		to, from := &f.spans[s.To], &f.spans[s.From]
		return func() error {
			if to.size == 0 {
				return nil
			}
			return f.queue.stream.Copy(to.address, from.address, to.size)
		}
	}
}

func findBLAS(driver *cuda.Driver, nvrtcPath string) (*cuda.BLASLibrary, error) {
	return driver.FindBLAS(filepath.Dir(nvrtcPath))
}

func (g *gpu) startBLAS() (*cuda.BLAS, error) {
	found, err := g.findBLAS()
	if err != nil {
		return nil, err
	}
	c, err := g.context.get()
	if err != nil {
		return nil, err
	}
	return c.NewBLAS(found)
}

// prepareProduct uses cuBLAS if it is installed, starts, and can do the product, and otherwise a kernel of tdsl's own.
func (g *gpu) prepareProduct(s *plan.Product, t *task) error {
	if blas, err := g.blas.get(); err == nil {
		if gemm, ok := blas.Prepare(s, g.tf32); ok {
			t.bind = func(f *frame) func() error {
				gemm := gemm
				a, b, c := &f.spans[s.A.Buffer], &f.spans[s.B.Buffer], &f.spans[s.C]
				return func() error { return blas.Multiply(f.queue.stream, &gemm, a.address, b.address, c.address) }
			}
			return nil
		}
	}
	return g.prepareRecipe(library.Product(s, g.describe().target), t)
}

func (g *gpu) prepareRecipe(recipe library.Recipe, t *task) error {
	functions := make([]*cuda.Function, len(recipe.Launches))
	parts := make([]task, len(recipe.Launches))
	var jobs []func() error
	for i, l := range recipe.Launches {
		jobs = append(jobs, func() (err error) {
			if err := checkGrid(l.Entry, l.Blocks); err != nil {
				return err
			}
			functions[i], err = g.hold(&parts[i], l.Entry+"\n"+l.Source, func() (*cuda.Function, error) { return g.compile(l.Source, l.Entry) })
			return err
		})
	}
	err := inParallel(jobs)
	for _, part := range parts {
		t.held = append(t.held, part.held...)
	}
	t.scratch, t.launches = recipe.Scratch, len(recipe.Launches)
	t.bind = func(f *frame) func() error {
		actions := make([]action, len(functions))
		for i, function := range functions {
			actions[i].run = bindLibraryLaunch(f, recipe.Launches[i], function)
		}
		return func() error { return f.runAll(actions) }
	}
	return err
}

func bindLibraryLaunch(f *frame, l library.Launch, function *cuda.Function) func() error {
	values, parameters := make([]uintptr, len(l.Args)), make([]unsafe.Pointer, len(l.Args))
	for i := range values {
		parameters[i] = unsafe.Pointer(&values[i])
	}
	launch := function.Prepare(l.Blocks, l.Threads, parameters)
	return func() error {
		for i, arg := range l.Args {
			values[i] = uintptr(arg.Value)
			switch arg.Base {
			case library.InBuffer:
				values[i] += f.spans[arg.Buffer].address
			case library.InScratch:
				values[i] += f.spare.address
			}
		}
		return f.queue.stream.Launch(launch)
	}
}

// callOnHost fetches a routine's operands, runs it on the CPU, and sends the result back.
func (g *gpu) callOnHost(f *frame, s *plan.Call) error {
	args := make([][]byte, len(s.Args))
	for i, id := range s.Args {
		data := bytes.NewBuffer(alignedBytes(f.spans[id].size)[:0])
		if err := g.download(f.spans[id], data, nil); err != nil {
			return err
		}
		args[i] = data.Bytes()
	}
	result := alignedBytes(f.spans[s.Result].size)
	cpu.Call(s, args, result)
	return g.upload(f.spans[s.Result], bytes.NewReader(result))
}
