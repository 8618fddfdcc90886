package runtime

import (
	"context"
	"fmt"
	"time"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A vendor is all that differs between makes of GPU.
type vendor struct {
	name    string // of its devices, before any colon
	load    func() (*cuda.Driver, error)
	dialect *cudac.Dialect
	// preload does, while the driver starts, what equip would have to wait for.
	preload func(*cuda.Driver)
	// equip gives a GPU its compiler, its target and its libraries.
	equip func(*gpu) error

	driverAdvice, gpuAdvice, busyAdvice string // for when there is no driver, no such GPU, or no room on it
}

var vendors = []*vendor{&nvidia, &amd}

func (v *vendor) device(ordinal int) string { return fmt.Sprint(v.name, ":", ordinal) }

// count is the number of GPUs, or 0 after any error, which opening one meets again.
func (v *vendor) count() int {
	driver, err := v.load()
	if err != nil {
		return 0
	}
	count, _ := driver.Count()
	return count
}

// A compiler makes the images of kernels, or finds them on disk: see jit.Images.
type compiler interface {
	Generated(*kernel.Kernel) *jit.Build
	Written(source, entry string) *jit.Build
	Start([]*jit.Build)
	StartWithBaselines([]*jit.Build)
	Wait(context.Context)
	Stats() (cacheHits int, compileTime time.Duration)
}

// libraries finds a vendor's optional libraries. An error says why tdsl must do without one.
type libraries struct {
	findBLAS   func() (*cuda.BLASLibrary, error)
	findFFT    func() (*cuda.FFTLibrary, error)
	findSolver func() (*cuda.SolverLibrary, error)
	findNCCL   func() (*cuda.NCCL, error)
}
