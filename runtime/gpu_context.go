package runtime

import (
	"fmt"
	"sync"
	"time"

	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpuContext is what every part of a GPU needs: which one it is, and the way to call its driver.
type gpuContext struct {
	name   string
	vendor *vendor
	device *cuda.Device
	target target.Target

	context  lazy[cuda.Context]
	starting sync.WaitGroup
	// releaseIdle has the device's pool give its idle blocks back to the driver.
	releaseIdle func()
}

func newGPUContext(v *vendor, ordinal int, device *cuda.Device) *gpuContext {
	g := &gpuContext{name: v.device(ordinal), vendor: v, device: device, releaseIdle: func() {}}
	g.context.make = g.openContext
	return g
}

func (g *gpuContext) openContext() (*cuda.Context, error) {
	c, err := g.device.Open()
	if err != nil {
		return nil, advise(fmt.Errorf("%s cannot be started: %w", g.name, err), g.vendor.busyAdvice)
	}
	return c, nil
}

// startContext has the context made while the caller does something else. Whoever needs it next meets any error.
func (g *gpuContext) startContext() {
	if g.context.value.Load() == nil {
		g.starting.Go(func() { _, _ = g.context.get() })
	}
}

// live gives the context, or nil if it has not been made. It exists once anything has been allocated or loaded.
func (g *gpuContext) live() *cuda.Context { return g.context.value.Load() }

// leastRoom is the free memory below which a GPU counts as full.
const leastRoom = 16 << 20

// checkFree waits for the context, and fails if another process has the GPU to itself or has filled its memory.
func (g *gpuContext) checkFree() error {
	c, err := g.context.get()
	if err != nil {
		return err
	}
	if err := c.CheckRoom(leastRoom); err != nil {
		return advise(fmt.Errorf("%s cannot give %s: %w", g.name, sizes.Bytes(leastRoom), err), g.vendor.busyAdvice)
	}
	return nil
}

func (g *gpuContext) err() error {
	if c := g.live(); c != nil {
		return c.Err()
	}
	return nil
}

func (g *gpuContext) sync() error {
	if c := g.live(); c != nil {
		return c.Stream.Sync()
	}
	return nil
}

// withRoom makes a call for which the driver or cuBLAS may need memory of its own. If there is none, it releases the
// pool's idle blocks and tries once more. That waits for the GPU, which is forbidden while a graph is being captured.
func (g *gpuContext) withRoom(call func() error) error {
	err := call()
	if err != nil && cuda.IsOutOfMemory(err) {
		g.releaseIdle()
		err = call()
	}
	return err
}

// inContext waits for the context, and makes something in it withRoom.
func (g *gpuContext) inContext(create func(*cuda.Context) error) error {
	c, err := g.context.get()
	if err != nil {
		return err
	}
	return g.withRoom(func() error { return create(c) })
}

// submit is withRoom for a call that puts work on an execution's stream, which may be a graph's.
func (g *gpuContext) submit(e *execution, call func() error) error {
	if e.queue.capturing {
		return call()
	}
	return g.withRoom(call)
}

// enqueue calls queue on a thread that has entered the context.
func (g *gpuContext) enqueue(queue func(*cuda.Stream) error) error {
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

func (g *gpuContext) measure(run func() error) (time.Duration, error) {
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
