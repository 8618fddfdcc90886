// Package cpu runs the steps of a plan on host memory. It is not API.
package cpu

import (
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cpu/internal/matmul"
	"github.com/tdsl/tdsl/jit/cpu/internal/routine"
)

// An Executor runs kernels and matrix products. It and its Kernels are safe for concurrent use.
type Executor struct{}

// New returns an executor that keeps native code on disk, which may be nil. It starts no process and reads no file.
func New(disk *cache.Disk) *Executor { return &Executor{} }

// Compiler gives the path of the C compiler, or says why there is none.
func (e *Executor) Compiler() (string, error) { return "", nil }

// Source gives the C that the native executor would compile for k.
func Source(k *kernel.Kernel) string { return k.String() }

// Product multiplies matrices. The slices are the whole buffers that p names.
func (e *Executor) Product(p *plan.Product, a, b, c []byte) {
	matmul.Run(p, a, b, c, matmul.Portable(p.DType))
}

// Call runs a routine. The slices are the whole buffers that c names.
func Call(c *plan.Call, args [][]byte, result []byte) { routine.Run(c, args, result) }
