package runtime

import (
	"io"
	"sync"

	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/runtime/cuda"
)

const (
	// smallCopy is the most that the driver uploads by writing the data into the stream itself, without waiting for it.
	smallCopy = 64 << 10
	// largeChunk is long enough that a copy's fixed cost does not show, and short enough to be quick to pin.
	largeChunk = 4 << 20
)

// A chunk is one piece of a copy.
type chunk struct {
	*bounceBuffer
	data    []byte // the part of the bounce buffer that it fills
	address uintptr
}

// inChunks cuts a span into chunks and hands them to transfer. They alternate between two bounce buffers, so that the host fills
// or empties one while the GPU works on the other.
func (m *gpuMemory) inChunks(s span, transfer func([]chunk) error) (err error) {
	c, err := m.context.get()
	if err != nil {
		return err
	}
	from := &m.large
	if s.size <= smallCopy {
		from = &m.small
	}
	chunks, sound := make([]chunk, sizes.CeilDiv(s.size, from.size)), false
	for i := range chunks {
		var b *bounceBuffer
		if i >= 2 {
			b = chunks[i-2].bounceBuffer
		} else if err = m.withRoom(func() (err error) { b, err = from.get(c); return err }); err != nil {
			return err
		} else {
			defer func() { from.put(b, sound) }()
		}
		offset := i * from.size
		chunks[i] = chunk{b, b.memory[:min(from.size, s.size-offset)], s.address + uintptr(offset)}
	}
	err = transfer(chunks)
	sound = err == nil
	return err
}

var smallUploads = sync.Pool{New: func() any { return new([smallCopy]byte) }}

// upload returns as soon as it has read everything, with the copies still in flight.
func (m *gpuMemory) upload(to span, r io.Reader) error {
	if to.size == 0 {
		return nil
	}
	if to.size <= smallCopy {
		return m.uploadSmall(to, r)
	}
	return m.inChunks(to, func(chunks []chunk) error {
		for _, c := range chunks {
			if err := c.done.Wait(); err != nil {
				return err
			}
			if err := m.send(c.address, c.data, r); err != nil {
				return err
			}
			if err := c.done.Record(); err != nil {
				return err
			}
		}
		return nil
	})
}

// uploadSmall reads the data before it takes its place in the ring, so that a slow reader holds up no other upload.
func (m *gpuMemory) uploadSmall(to span, r io.Reader) error {
	memory := smallUploads.Get().(*[smallCopy]byte)
	defer smallUploads.Put(memory)
	data := memory[:to.size]
	if err := readFull(r, data); err != nil {
		return err
	}
	return m.withRoom(func() error {
		return m.enqueue(func(*cuda.Stream) error { return m.uploads.send(m.live(), to.address, data) })
	})
}

func (m *gpuMemory) send(to uintptr, through []byte, r io.Reader) error {
	if err := readFull(r, through); err != nil {
		return err
	}
	return m.enqueue(func(s *cuda.Stream) error { return s.Upload(to, through) })
}

// download asks for each chunk before it writes out the one before. It waits for its own copies, and not for what other
// goroutines queue behind them.
func (m *gpuMemory) download(from span, w io.Writer, meanwhile func() error) error {
	return m.inChunks(from, func(chunks []chunk) (err error) {
		for i := 0; i <= len(chunks) && err == nil; i++ {
			if i < len(chunks) {
				err = m.request(chunks[i])
			} else if meanwhile != nil {
				err = meanwhile()
			}
			if i > 0 && err == nil {
				err = deliver(chunks[i-1], w)
			}
		}
		return err
	})
}

func (m *gpuMemory) request(c chunk) error {
	if err := m.enqueue(func(s *cuda.Stream) error { return s.Download(c.data, c.address) }); err != nil {
		return err
	}
	return c.done.Record()
}

func deliver(c chunk, w io.Writer) error {
	if err := c.done.Wait(); err != nil {
		return err
	}
	_, err := w.Write(c.data)
	return err
}
