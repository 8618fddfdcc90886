package runtime

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpu is a GPU as a machine. Its context, compiler and libraries each take tenths of a second to start, so each is
// started when first needed, and concurrently with the others.
type gpu struct {
	*kernelSet[*gpuKernel]
	name       string
	vendor     *vendor
	driver     *cuda.Driver
	device     *cuda.Device
	compiler   compiler
	noCompiler error // if not nil, why the GPU can run only the kernels that the cache has
	target     target.Target
	tf32       bool
	isStrict   bool // tests are for the optimised code, so no run has baseline code
	libraries

	context    lazy[cuda.Context]
	blas       lazy[cuda.BLAS]
	siding     siding
	toolkit    toolkit
	background sync.WaitGroup
	baselines  atomic.Int64 // for Stats

	warn        func(string)
	blasWarning sync.Once
	// releaseIdle has the device's pool give its idle blocks back to the driver.
	releaseIdle func()

	small, large bouncePool
	uploads      uploadRing
	// epoch changes whenever an address may have come to mean another allocation, which outdates every graph.
	epoch atomic.Uint64
}

// A lazy is a value that is made on first use. After a failure, the next use tries again.
type lazy[T any] struct {
	mu    sync.Mutex
	value atomic.Pointer[T]
	make  func() (*T, error)
}

func (l *lazy[T]) get() (*T, error) {
	if v := l.value.Load(); v != nil {
		return v, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if v := l.value.Load(); v != nil {
		return v, nil
	}
	v, err := l.make()
	l.value.Store(v)
	return v, err
}

func openGPU(v *vendor, ordinal int, options Options) (*gpu, error) {
	driver, err := v.load()
	if err != nil {
		return nil, advise(err, v.driverAdvice)
	}
	var preloading sync.WaitGroup
	preloading.Go(func() { v.preload(driver) })
	device, err := driver.Device(ordinal)
	preloading.Wait()
	if err != nil {
		return nil, advise(err, v.gpuAdvice)
	}
	g := &gpu{kernelSet: newKernelSet((*gpuKernel).unload), name: v.device(ordinal), vendor: v, driver: driver, device: device, tf32: options.TF32}
	g.warn, g.releaseIdle = options.Warn, func() {}
	g.context.make, g.blas.make = g.openContext, g.startBLAS
	g.siding.stream.make, g.siding.blas.make = func() (*cuda.Stream, error) { return g.live().NewStream() }, g.startBLAS
	g.small.size, g.small.keep = smallCopy, 64
	g.large.size, g.large.keep = largeChunk, 4
	g.setUpToolkit()
	if err = v.equip(g); err == nil {
		err = g.limitTensorCores()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *gpu) limitTensorCores() error {
	switch setting := os.Getenv("TDSL_TENSOR_CORES"); setting {
	case "":
	case "warp":
		g.target.Features &^= target.WarpgroupProducts
	case "none":
		g.target.Features &^= target.WarpgroupProducts | target.WarpProducts
	default:
		return fmt.Errorf("TDSL_TENSOR_CORES is %q: use warp or none, or leave it unset", setting)
	}
	return nil
}

func (g *gpu) openContext() (*cuda.Context, error) {
	c, err := g.device.Open()
	if err != nil {
		return nil, advise(fmt.Errorf("%s cannot be started: %w", g.name, err), g.vendor.busyAdvice)
	}
	return c, nil
}

// leastRoom is the free memory below which a GPU counts as full.
const leastRoom = 16 << 20

// checkFree waits for the context, and fails if another process has the GPU to itself or has filled its memory.
func (g *gpu) checkFree() error {
	c, err := g.context.get()
	if err != nil {
		return err
	}
	if err := c.CheckRoom(leastRoom); err != nil {
		return advise(fmt.Errorf("%s cannot give %s: %w", g.name, sizes.Bytes(leastRoom), err), g.vendor.busyAdvice)
	}
	return nil
}

// withRoom makes a call for which the driver or cuBLAS may need memory of its own. If there is none, it releases the
// pool's idle blocks and tries once more. That waits for the GPU, which is forbidden while a graph is being captured.
func (g *gpu) withRoom(call func() error) error {
	err := call()
	if err != nil && cuda.IsOutOfMemory(err) {
		g.releaseIdle()
		err = call()
	}
	return err
}

// submit is withRoom for a call that puts work on an execution's stream, which may be a graph's.
func (g *gpu) submit(e *execution, call func() error) error {
	if e.queue.capturing {
		return call()
	}
	return g.withRoom(call)
}

// startContext has the context made while the caller does something else. Whoever needs it next meets any error.
func (g *gpu) startContext() {
	if g.context.value.Load() == nil {
		g.background.Go(func() { _, _ = g.context.get() })
	}
}

// live gives the context, or nil if it has not been made. It exists once anything has been allocated or loaded.
func (g *gpu) live() *cuda.Context { return g.context.value.Load() }

func (g *gpu) describe() description {
	return description{name: g.name, hardware: g.device.Name, memory: g.device.Memory, target: g.target}
}

func (g *gpu) source(k *kernel.Kernel) string { return g.vendor.dialect.Source(k) }

func (g *gpu) compilerStats() (s backend.CompilerStats) {
	s.CacheHits, s.CompileTime = g.compiler.Stats()
	return s
}

// finishOverdue lets the kernels that have run on baseline code reach the cache, so that the next run compiles nothing.
func (g *gpu) finishOverdue(ctx context.Context) { g.compiler.Wait(ctx) }

// stopCompilers does nothing, since nothing can stop NVRTC.
func (*gpu) stopCompilers() {}

func (g *gpu) err() error {
	if c := g.live(); c != nil {
		return c.Err()
	}
	return nil
}

func (g *gpu) sync() error {
	if c := g.live(); c != nil {
		return c.Stream.Sync()
	}
	return nil
}

func (g *gpu) close() {
	g.background.Wait()
	if g.compiler != nil {
		g.compiler.Wait(context.Background())
	}
	c := g.live()
	if c == nil {
		return
	}
	g.memory.Clear()
	g.small.clear()
	g.large.clear()
	g.uploads.clear()
	g.toolkit.close()
	g.siding.close()
	if blas := g.blas.value.Load(); blas != nil {
		blas.Close()
	}
	c.Close()
}

func (g *gpu) alloc(size int) (span, error) {
	c, err := g.context.get()
	if err != nil {
		return span{}, err
	}
	address, err := c.Alloc(size)
	if cuda.IsOutOfMemory(err) {
		err = errNoRoom
	}
	return span{address: address, size: size}, err
}

func (g *gpu) free(s span) {
	g.epoch.Add(1)
	g.live().Free(s.address)
}

func (g *gpu) trim() {
	if c := g.live(); c != nil {
		c.Trim()
	}
}

// adopt checks memory that the caller allocated.
func (g *gpu) adopt(s span) error {
	c, err := g.context.get()
	if err != nil || s.size == 0 {
		return err
	}
	g.epoch.Add(1)
	return c.CheckRange(s.address, s.size)
}

// enqueue calls queue on a thread that has entered the context.
func (g *gpu) enqueue(queue func(*cuda.Stream) error) error {
	c, err := g.context.get()
	if err != nil {
		return err
	}
	if err := c.Enter(); err != nil {
		return err
	}
	defer c.Leave()
	return queue(c.Stream)
}

func (g *gpu) copy(to, from span) error {
	if to.size == 0 {
		return nil
	}
	return g.enqueue(func(s *cuda.Stream) error { return s.Copy(to.address, from.address, to.size) })
}

func (g *gpu) fill(to span, value byte) error {
	if to.size == 0 {
		return nil
	}
	return g.enqueue(func(s *cuda.Stream) error { return s.Fill(to.address, value, to.size) })
}

func (g *gpu) run(e *execution, actions []action) error {
	return g.enqueue(func(s *cuda.Stream) error {
		if aside := g.openSiding(e); aside != nil {
			return g.runAside(e, aside, actions)
		}
		e.queue.stream = s
		return e.runAll(actions)
	})
}

func (g *gpu) measure(run func() error) (time.Duration, error) {
	var marks [2]*cuda.Event
	for i := range marks {
		mark, err := g.live().NewEvent(true)
		if err != nil {
			return 0, err
		}
		defer mark.Destroy()
		marks[i] = mark
	}
	for _, do := range []func() error{marks[0].Record, run, marks[1].Record} {
		if err := do(); err != nil {
			return 0, err
		}
	}
	return marks[1].Since(marks[0])
}
