package runtime

import (
	"bytes"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/backend"
)

// Constant makes a buffer of data that will never change.
func (d *Device) Constant(data []byte) (backend.Buffer, error) {
	if g, ok := d.machine.(*gpu); !ok || g.live() != nil || len(data) > smallCopy {
		return d.Upload(len(data), bytes.NewReader(data))
	}
	b := &earlyBuffer{size: len(data)}
	b.sent.make = func() (*buffer, error) { return d.upload(len(data), bytes.NewReader(data)) }
	b.refs.Store(1)
	return b, nil
}

// An earlyBuffer is a constant for a GPU whose context was not yet made. It is uploaded when it is first used, so that the
// kernels which will read it compile in the meantime.
type earlyBuffer struct {
	size int
	refs atomic.Int32
	sent lazy[buffer] // to which it has one reference
}

func (b *earlyBuffer) send() (*buffer, error) {
	if b.refs.Load() <= 0 {
		return nil, errFreed
	}
	return b.sent.get()
}

func (b *earlyBuffer) Size() int { return b.size }
func (b *earlyBuffer) Retain()   { b.refs.Add(1) }

func (b *earlyBuffer) Shared() bool {
	sent := b.sent.value.Load()
	return b.refs.Load() > 1 || sent != nil && sent.Shared()
}

func (b *earlyBuffer) Release() {
	if b.refs.Add(-1) == 0 {
		if sent := b.sent.value.Load(); sent != nil {
			sent.Release()
		}
	}
}
