package runtime

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/target"
)

// A span is a contiguous range of a device's memory.
type span struct {
	address uintptr
	size    int
	host    []byte // the memory itself, on the CPU
}

func hostSpan(memory []byte) span {
	return span{uintptr(unsafe.Pointer(unsafe.SliceData(memory))), len(memory), memory}
}

func (s span) part(offset, size int) span {
	s.address, s.size = s.address+uintptr(offset), size
	if s.host != nil {
		s.host = s.host[offset : offset+size]
	}
	return s
}

func (s span) overlaps(t span) bool {
	return max(s.address, t.address) < min(s.address+uintptr(s.size), t.address+uintptr(t.size))
}

// A buffer is a counted reference to a block of the pool, or to memory that belongs to the caller.
type buffer struct {
	span
	device  *Device
	block   *block // nil for the caller's memory
	refs    atomic.Int32
	spoiled atomic.Pointer[error] // set if a run failed part of the way through overwriting it
}

func (b *buffer) Size() int    { return b.size }
func (b *buffer) Shared() bool { return b.block == nil || b.refs.Load() > 1 }

func (b *buffer) Retain() {
	if b.refs.Add(1) <= 1 {
		panic("runtime: a buffer was retained after its last release")
	}
}

func (b *buffer) Release() {
	switch refs := b.refs.Add(-1); {
	case refs < 0:
		panic("runtime: a buffer was released once too often")
	case refs == 0 && b.block != nil:
		b.device.pool.put(b.block)
	}
}

func (d *Device) newBuffer(s span, from *block) *buffer {
	b := &buffer{span: s, device: d, block: from}
	b.refs.Store(1)
	return b
}

// poison is NaN in every float type and -1 in every signed one, so a kernel that reads what nothing wrote shows it.
const poison = 0xff

// take gets a block from the pool.
func (d *Device) take(size int) (*block, error) {
	b, err := d.pool.get(size)
	if err == nil && d.strict {
		if err = d.machine.fill(b.part(0, size), poison); err != nil {
			d.pool.put(b)
			return nil, err
		}
	}
	return b, err
}

func (d *Device) allocate(size int) (*buffer, error) {
	b, err := d.take(size)
	if err != nil {
		return nil, err
	}
	return d.newBuffer(b.part(0, size), b), nil
}

var errFreed = errors.New("the array's memory was freed")

// own checks that a buffer is this device's, and fit for use.
func (d *Device) own(other backend.Buffer) (*buffer, error) {
	if early, ok := other.(*earlyBuffer); ok {
		sent, err := early.send()
		if err != nil {
			return nil, err
		}
		other = sent
	}
	b, ok := other.(*buffer)
	switch {
	case !ok || b.device != d:
		return nil, fmt.Errorf("the array is not on this device, %s", d.name)
	case b.refs.Load() <= 0:
		return nil, errFreed
	}
	if cause := b.spoiled.Load(); cause != nil {
		return nil, fmt.Errorf("the array was lost to an earlier failure: %w", *cause)
	}
	return b, nil
}

// WrapHost makes a buffer of the caller's memory, on the CPU. No plan overwrites it.
func (d *Device) WrapHost(memory []byte) (backend.Buffer, error) {
	if d.target.Has(target.OwnMemory) {
		return nil, fmt.Errorf("device %s cannot use host memory in place", d.name)
	}
	return d.newBuffer(hostSpan(memory), nil), nil
}

// Wrap makes a buffer of the caller's memory, on a GPU. No plan overwrites it. It must be in the GPU's primary context,
// and the caller's own work on it must have finished: the device's stream waits for no other.
func (d *Device) Wrap(address uintptr, size int) (backend.Buffer, error) {
	g, ok := d.machine.(*gpu)
	if !ok || size < 0 {
		return nil, fmt.Errorf("device %s cannot use %d bytes of GPU memory", d.name, size)
	}
	s := span{address: address, size: size}
	if err := d.within(func() error { return g.adopt(s) }); err != nil {
		return nil, err
	}
	return d.newBuffer(s, nil), nil
}

// Address gives the start of a buffer's memory, for other libraries.
func (d *Device) Address(of backend.Buffer) (address uintptr, err error) {
	err = d.within(func() error {
		b, err := d.own(of)
		if err == nil {
			address = b.address
		}
		return err
	})
	return address, err
}

// Part makes a buffer of some of another's memory, which the caller must hold for as long as it uses the part.
// No plan overwrites it.
func (d *Device) Part(of backend.Buffer, offset, size int) (backend.Buffer, error) {
	b, err := d.own(of)
	if err != nil {
		return nil, err
	}
	return d.newBuffer(b.part(offset, size), nil), nil
}

// Clone copies a buffer to new memory. The work may still be in flight.
func (d *Device) Clone(of backend.Buffer) (clone backend.Buffer, err error) {
	err = d.within(func() error {
		source, err := d.own(of)
		if err != nil {
			return err
		}
		b, err := d.allocate(source.size)
		if err != nil {
			return err
		}
		if err := d.machine.copy(b.span, source.span); err != nil {
			b.Release()
			return err
		}
		clone = b
		return nil
	})
	return clone, err
}

// Copy overwrites a buffer with another of the same size, which may overlap it. The work may still be in flight.
func (d *Device) Copy(to, from backend.Buffer) error {
	return d.within(func() error {
		target, err := d.own(to)
		if err != nil {
			return err
		}
		source, err := d.own(from)
		if err != nil {
			return err
		}
		if target.size != source.size {
			return fmt.Errorf("cannot copy %d bytes into %d", source.size, target.size)
		}
		return d.move(target.span, source.span)
	})
}

func (d *Device) move(to, from span) error {
	if to.address == from.address {
		return nil
	}
	if to.overlaps(from) {
		aside, err := d.take(from.size)
		if err != nil {
			return err
		}
		defer d.pool.put(aside)
		if err := d.machine.copy(aside.part(0, from.size), from); err != nil {
			return err
		}
		from = aside.part(0, from.size)
	}
	return d.machine.copy(to, from)
}
