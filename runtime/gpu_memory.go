package runtime

import (
	"sync/atomic"

	"github.com/tdsl/tdsl/runtime/cuda"
)

// A gpuMemory allocates a GPU's memory, and copies within it and to and from the host.
type gpuMemory struct {
	*gpuContext
	small, large bouncePool
	uploads      uploadRing
	// epoch changes whenever an address may have come to mean another allocation, which outdates every graph.
	epoch atomic.Uint64
}

func newGPUMemory(c *gpuContext) *gpuMemory {
	m := &gpuMemory{gpuContext: c}
	m.small.size, m.small.keep = smallCopy, 64
	m.large.size, m.large.keep = largeChunk, 4
	return m
}

func (m *gpuMemory) close() {
	m.small.clear()
	m.large.clear()
	m.uploads.clear()
}

func (m *gpuMemory) alloc(size int) (span, error) {
	c, err := m.context.get()
	if err != nil {
		return span{}, err
	}
	address, err := c.Alloc(size)
	if cuda.IsOutOfMemory(err) {
		err = errNoRoom
	}
	return span{address: address, size: size}, err
}

func (m *gpuMemory) free(s span) {
	m.epoch.Add(1)
	m.live().Free(s.address)
}

func (m *gpuMemory) trim() {
	if c := m.live(); c != nil {
		c.Trim()
	}
}

// adopt checks memory that the caller allocated.
func (m *gpuMemory) adopt(s span) error {
	c, err := m.context.get()
	if err != nil || s.size == 0 {
		return err
	}
	m.epoch.Add(1)
	return c.CheckRange(s.address, s.size)
}

func (m *gpuMemory) copy(to, from span) error {
	if to.size == 0 {
		return nil
	}
	return m.enqueue(func(s *cuda.Stream) error { return s.Copy(to.address, from.address, to.size) })
}

func (m *gpuMemory) fill(to span, value byte) error {
	if to.size == 0 {
		return nil
	}
	return m.enqueue(func(s *cuda.Stream) error { return s.Fill(to.address, value, to.size) })
}
