package cuda

import (
	"errors"
	"time"
	"unsafe"
)

// A Stream is a queue of work for the GPU. All its methods but Sync need a thread that has entered the context.
type Stream struct {
	context *Context
	handle  []uintptr // as an argument list
}

const nonBlocking = 1 // a stream that does not wait for the default one

func (c *Context) newStream() (*Stream, error) {
	s := &Stream{c, make([]uintptr, 1)}
	if err := c.do(cuStreamCreate, uintptr(unsafe.Pointer(&s.handle[0])), nonBlocking); err != nil {
		return nil, err
	}
	return s, nil
}

// Sync waits for all the work that has been queued.
func (s *Stream) Sync() error { return s.context.do(cuStreamSynchronize, s.handle...) }

// A Launch is a call of a kernel, ready to be queued any number of times by one goroutine at a time.
type Launch struct {
	args       [11]uintptr // of cuLaunchKernel
	parameters []unsafe.Pointer
}

// Prepare builds a launch on a one-dimensional grid. The parameters point to the kernel's arguments, which are read
// anew each time that the launch is queued. Keeping those pointers is what holds their targets on the heap, where
// nothing moves.
func (f *Function) Prepare(blocks, threads int, parameters []unsafe.Pointer) *Launch {
	l := &Launch{parameters: parameters}
	l.args = [...]uintptr{
		f.handle, uintptr(blocks), 1, 1, uintptr(threads), 1, 1,
		0, 0, // dynamic shared memory; the stream
		uintptr(unsafe.Pointer(unsafe.SliceData(l.parameters))), 0,
	}
	return l
}

// Launch queues a kernel.
func (s *Stream) Launch(l *Launch) error {
	l.args[8] = s.handle[0]
	return s.context.call(cuLaunchKernel, l.args[:]...)
}

// Copy queues a copy between two stretches of device memory that do not overlap.
func (s *Stream) Copy(to, from uintptr, size int) error {
	return s.context.call(cuMemcpyDtoDAsync, to, from, uintptr(size), s.handle[0])
}

// Fill queues the setting of every byte in a stretch of device memory.
func (s *Stream) Fill(to uintptr, value byte, size int) error {
	return s.context.call(cuMemsetD8Async, to, uintptr(value), uintptr(size), s.handle[0])
}

// Upload queues a copy from the host. Pinned memory is read later; any other has been read when Upload returns.
func (s *Stream) Upload(to uintptr, from []byte) error {
	return s.context.call(cuMemcpyHtoDAsync, to, uintptr(unsafe.Pointer(&from[0])), uintptr(len(from)), s.handle[0])
}

// Download queues a copy to pinned memory.
func (s *Stream) Download(to []byte, from uintptr) error {
	return s.context.call(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(&to[0])), from, uintptr(len(to)), s.handle[0])
}

// An Event marks a point in the context's stream.
type Event struct {
	context *Context
	handle  uintptr
}

const disableTiming = 2 // an event that is cheaper to record

// NewEvent creates an event. Only timed ones can be given to Since.
func (c *Context) NewEvent(timed bool) (*Event, error) {
	e, flags := &Event{context: c}, uintptr(disableTiming)
	if timed {
		flags = 0
	}
	if err := c.do(cuEventCreate, uintptr(unsafe.Pointer(&e.handle)), flags); err != nil {
		return nil, err
	}
	return e, nil
}

// Record moves the event to the present end of the stream.
func (e *Event) Record() error {
	return e.context.do(cuEventRecord, e.handle, e.context.Stream.handle[0])
}

// Wait waits for the work before the event. An event that was never recorded has none.
func (e *Event) Wait() error { return e.context.do(cuEventSynchronize, e.handle) }

// Since waits for the event, and returns the GPU's time from an earlier one.
func (e *Event) Since(start *Event) (time.Duration, error) {
	timer := cuEventElapsedTime2
	if d := e.context.driver; !d.has(newTimer) {
		if timer = cuEventElapsedTime; !d.has(oldTimer) {
			return 0, errors.New("the NVIDIA driver cannot time events")
		}
	}
	if err := e.Wait(); err != nil {
		return 0, err
	}
	var milliseconds float32
	err := e.context.do(timer, uintptr(unsafe.Pointer(&milliseconds)), start.handle, e.handle)
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

// Destroy frees the event, which may be nil.
func (e *Event) Destroy() {
	if e != nil {
		e.context.dispose(cuEventDestroy, e.handle)
	}
}
