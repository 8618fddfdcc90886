package cuda

import (
	"runtime"
	"structs"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dylib"
)

// A Context is a reference to a GPU's primary context, which other CUDA libraries in the process share, and its main stream.
// It is safe for concurrent use. After a fatal error, every method returns that error.
type Context struct {
	*Device
	Stream *Stream

	handle []uintptr // as an argument list
	pool   uintptr   // the driver's memory pool, or 0
	fatal  atomic.Pointer[Error]

	// workspace guards the scratch memory of cuBLAS and cuSOLVER. One product may be several kernels that pass values through it, and
	// neither another product nor a graph that holds one may be queued between them.
	workspace sync.Mutex
}

// Open creates the context, or joins it. That takes some tenths of a second.
func (dev *Device) Open() (*Context, error) {
	c := &Context{Device: dev, handle: make([]uintptr, 1)}
	err := dev.driver.call(cuDevicePrimaryCtxRetain, uintptr(unsafe.Pointer(&c.handle[0])), uintptr(dev.handle))
	if err != nil {
		return nil, err
	}
	if c.Stream, err = c.NewStream(); err != nil {
		c.Close()
		return nil, err
	}
	if dev.Pools {
		c.createPool()
	}
	return c, nil
}

// Close releases the context. Whatever was made in it must be destroyed first.
func (c *Context) Close() {
	if c.Stream != nil {
		c.Drain()
		c.Stream.Destroy()
	}
	if c.pool != 0 {
		c.dispose(cuMemPoolDestroy, c.pool)
	}
	c.twice(func() bool { return c.call(cuDevicePrimaryCtxRelease, uintptr(c.Device.handle)) == nil })
}

// Err returns the error that killed the context, if one has.
func (c *Context) Err() error {
	if fatal := c.fatal.Load(); fatal != nil {
		return fatal
	}
	return nil
}

// Enter locks the goroutine to its thread and pushes the context on that thread's stack, above any context that the
// embedding program has there. If it succeeds, Leave must follow. Pairs may nest.
func (c *Context) Enter() error {
	if err := c.Err(); err != nil {
		return err
	}
	return c.push()
}

func (c *Context) push() error {
	runtime.LockOSThread()
	err := c.call(cuCtxPushCurrent, c.handle...)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// Leave undoes Enter.
func (c *Context) Leave() {
	c.twice(func() bool { return c.call(cuCtxPopCurrent, intoPopped...) == nil })
	runtime.UnlockOSThread()
}

// The driver writes each context that it pops to popped, which nothing reads. The argument list is kept so that no call
// allocates one.
var (
	popped     uintptr
	intoPopped = []uintptr{uintptr(unsafe.Pointer(&popped))}
)

// call calls the driver from a thread that has entered the context.
//
//go:uintptrescapes
func (c *Context) call(s symbol, args ...uintptr) error {
	return c.check(s, c.driver.funcs[s].Call(args...))
}

// check turns the status of a call into an error, and remembers the first fatal one.
func (c *Context) check(s symbol, code int) error {
	if code == 0 {
		return nil
	}
	err := c.driver.failure(s, code)
	if err.Fatal() {
		c.fatal.CompareAndSwap(nil, err)
	}
	if first := c.Err(); first != nil {
		return first
	}
	return err
}

// do calls the driver from any goroutine.
//
//go:uintptrescapes
func (c *Context) do(s symbol, args ...uintptr) error {
	if err := c.Enter(); err != nil {
		return err
	}
	defer c.Leave()
	return c.call(s, args...)
}

// dispose makes a call that gives something back, even to a dead context.
func (c *Context) dispose(s symbol, args ...uintptr) {
	c.insist(func() bool { return c.call(s, args...) == nil })
}

// insist makes an attempt in the context, and repeats the push or the attempt if it fails.
func (c *Context) insist(attempt func() bool) {
	err := c.push()
	if err != nil {
		err = c.push()
	}
	if err == nil {
		defer c.Leave()
		c.twice(attempt)
	}
}

// twice is for calls whose failure nobody could act on. All that can be done about one is to try once more.
func (c *Context) twice(attempt func() bool) {
	if !attempt() && c.Err() == nil {
		attempt()
	}
}

// Drain waits for the stream before something that its work may use is destroyed.
func (c *Context) Drain() { c.Stream.Drain() }

// A Function is a kernel, loaded on the GPU.
type Function struct {
	context        *Context
	module, handle uintptr
	image          []byte // HIP may go on reading it
}

// Load loads a cubin, PTX or AMD's code object, and finds one kernel in it.
func (c *Context) Load(image []byte, entry string) (*Function, error) {
	f := &Function{context: c, image: image}
	if err := c.do(cuModuleLoadData, uintptr(unsafe.Pointer(&f.module)), uintptr(unsafe.Pointer(&image[0]))); err != nil {
		return nil, err
	}
	err := c.do(cuModuleGetFunction, uintptr(unsafe.Pointer(&f.handle)), f.module, uintptr(unsafe.Pointer(dylib.CString(entry))))
	if err != nil {
		c.dispose(cuModuleUnload, f.module)
		return nil, err
	}
	return f, nil
}

// AllowShared lets launches of the kernel ask for up to some bytes of dynamic shared memory. Without it, an NVIDIA
// GPU gives a block 48 KiB at most, counting what the kernel declares.
func (f *Function) AllowShared(bytes int) error {
	const maxDynamicSharedBytes = 8 // the attribute
	if !f.context.driver.has(sharedOptIn) {
		return nil
	}
	return f.context.do(cuFuncSetAttribute, f.handle, maxDynamicSharedBytes, uintptr(bytes))
}

// FitsStack reports whether the kernel is known to run in the stack that a context starts with. For one that needs more, the
// driver enlarges the stack of every thread that the GPU could hold, and keeps those hundreds of megabytes.
func (f *Function) FitsStack() bool {
	const (
		localBytes   = 3 // the attribute
		initialStack = 1024
	)
	var bytes int32
	return f.context.driver.has(frames) &&
		f.context.do(cuFuncGetAttribute, uintptr(unsafe.Pointer(&bytes)), localBytes, f.handle) == nil && bytes <= initialStack
}

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	_                  structs.HostLayout
	grid, block        [3]uint32
	sharedBytes        uint32
	stream, attributes uintptr
	attributeCount     uint32
}

// LargestCluster gives the most blocks that can form a cluster in a launch of the kernel. The device must have Clusters.
func (f *Function) LargestCluster(blocks, threads int) (int, error) {
	var most int32
	config := launchConfig{grid: [3]uint32{uint32(blocks), 1, 1}, block: [3]uint32{uint32(threads), 1, 1}, stream: f.context.Stream.handle[0]}
	err := f.context.do(cuOccupancyMaxPotentialClusterSize, uintptr(unsafe.Pointer(&most)), f.handle, uintptr(unsafe.Pointer(&config)))
	return int(most), err
}

// Unload removes the kernel, once its launches are done.
func (f *Function) Unload() {
	f.context.Drain()
	f.context.dispose(cuModuleUnload, f.module)
}
