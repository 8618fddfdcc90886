// Package cpu runs the steps of a plan on host memory. It is not API.
//
// It has two executors. The portable one is Go, needs nothing installed and starts at once. The native one is C, built
// by the system's compiler. A kernel starts on the first and moves to the second once it has done enough work; if there
// is no compiler, or it fails, the kernel stays where it is. The move cannot be seen in results, because both run the
// same lowered program (package lanes) and the same definition of every operation (package elem). Matrix products do
// differ, by fused multiply-adds, so for those the choice depends on size alone.
//
// A large launch is cut into boxes that run on all cores. Only the kernel's Domain decides where a reduction is cut, so
// the number of cores changes nothing.
package cpu

import (
	"os"
	"sync"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
	"github.com/tdsl/tdsl/jit/cpu/internal/matmul"
	"github.com/tdsl/tdsl/jit/cpu/internal/native"
	"github.com/tdsl/tdsl/jit/cpu/internal/routine"
)

// nativeProducts is the number of multiplications from which a matrix product is native. One library serves every
// product of a type, so it is compiled only once on a machine, and is worth using far sooner than a kernel is.
const nativeProducts = 1 << 18

// An Executor runs kernels and matrix products. It and its Kernels are safe for concurrent use.
type Executor struct {
	compiler    func() (*native.Compiler, error)
	multipliers map[dtype.DType]func() (func(*matmul.Tile), error)
	// eager, which TDSL_NATIVE=always sets, is for tests: everything is native, and a failure to compile is a panic.
	eager bool
}

// New returns an executor that keeps native code on disk, which may be nil. It starts no process and reads no file.
func New(disk *cache.Disk) *Executor {
	e := &Executor{
		compiler:    sync.OnceValues(func() (*native.Compiler, error) { return native.Find(disk) }),
		multipliers: map[dtype.DType]func() (func(*matmul.Tile), error){},
		eager:       os.Getenv("TDSL_NATIVE") == "always",
	}
	for _, d := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32, dtype.F64} {
		e.multipliers[d] = lazily(e, func(c *native.Compiler) (func(*matmul.Tile), error) { return c.Multiplier(d) })
	}
	return e
}

// lazily returns a function that compiles something the first time it is called.
func lazily[T any](e *Executor, compile func(*native.Compiler) (T, error)) func() (T, error) {
	return sync.OnceValues(func() (none T, err error) {
		c, err := e.compiler()
		if err != nil {
			return none, err
		}
		return compile(c)
	})
}

// Compiler gives the path of the C compiler, or says why there is none.
func (e *Executor) Compiler() (string, error) {
	c, err := e.compiler()
	if err != nil {
		return "", err
	}
	return c.Path(), nil
}

// Source gives the C that the native executor would compile for k.
func Source(k *kernel.Kernel) string { return "// " + k.Name + "\n" + native.Source(lanes.Lower(k)) }

// Product multiplies matrices. The slices are the whole buffers that p names.
func (e *Executor) Product(p *plan.Product, a, b, c []byte) {
	multiply := matmul.Portable(p.DType)
	if e.eager || float64(p.Batch*p.M*p.N)*float64(p.K) >= nativeProducts {
		if compiled, err := e.multipliers[p.DType](); err == nil {
			multiply = compiled
		} else if e.eager {
			panic(err)
		}
	}
	matmul.Run(p, a, b, c, multiply)
}

// Call runs a routine. The slices are the whole buffers that c names.
func Call(c *plan.Call, args [][]byte, result []byte) { routine.Run(c, args, result) }
