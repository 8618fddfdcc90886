package reference

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
)

// New returns the evaluator as a Backend. It is strict with its caller: a buffer that is used after its last Release
// panics, and so does one that a job was told is Dying and is then read again.
func New() backend.Backend { return &host{} }

type host struct {
	mutex sync.Mutex
	stats backend.Stats
}

type buffer struct {
	host     *host
	data     []byte
	holders  atomic.Int64
	consumed atomic.Bool
}

func (h *host) hold(data []byte) *buffer {
	b := &buffer{host: h, data: data}
	b.holders.Store(1)
	h.account(len(data))
	return b
}

func (h *host) account(bytes int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.stats.LiveBytes += bytes
	h.stats.ReservedBytes = h.stats.LiveBytes
	h.stats.PeakBytes = max(h.stats.PeakBytes, h.stats.LiveBytes)
}

func (b *buffer) Size() int    { return len(b.data) }
func (b *buffer) Shared() bool { return b.holders.Load() > 1 }

func (b *buffer) Retain() {
	if b.holders.Add(1) <= 1 {
		panic("reference: a buffer was retained after its last release")
	}
}

func (b *buffer) Release() {
	switch left := b.holders.Add(-1); {
	case left == 0:
		b.host.account(-len(b.data))
	case left < 0:
		panic("reference: a buffer was released too often")
	}
}

func (b *buffer) bytes() []byte {
	switch {
	case b.holders.Load() <= 0:
		panic("reference: a buffer was read after its last release")
	case b.consumed.Load():
		panic("reference: a buffer was read after a job was told that it is dying")
	}
	return b.data
}

func (h *host) Upload(size int, r io.Reader) (backend.Buffer, error) {
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	return h.hold(data), nil
}

func (h *host) Constant(data []byte) (backend.Buffer, error) {
	return h.Upload(len(data), bytes.NewReader(data))
}

func (h *host) Download(b backend.Buffer, w io.Writer) error {
	_, err := w.Write(b.(*buffer).bytes())
	return err
}

func (h *host) Run(ctx context.Context, job backend.Job) ([]backend.Buffer, error) {
	var dying []*buffer
	arrays, err := evaluate(ctx, job.Outputs, func(n *graph.Node) *array.Array {
		b, ok := job.Stored(n).(*buffer)
		if !ok {
			return nil
		}
		if job.Dying != nil && job.Dying(n) && !b.Shared() {
			dying = append(dying, b)
		}
		return &array.Array{DType: n.DType, Shape: n.Shape, Data: b.bytes()}
	})
	if arrays == nil {
		return nil, err
	}
	for _, b := range dying {
		b.consumed.Store(err == nil)
	}
	buffers := make([]backend.Buffer, len(arrays))
	for i, a := range arrays {
		if a != nil {
			buffers[i] = h.hold(a.Data)
		}
	}
	return buffers, err
}

// Explain counts a kernel for every node that does any work.
func (h *host) Explain(job backend.Job) (backend.Explanation, error) {
	e := backend.Explanation{Code: graph.Format(job.Outputs...), Report: "the reference evaluator fuses nothing\n"}
	stored := func(n *graph.Node) bool { return job.Stored(n) != nil }
	for _, n := range graph.Order(job.Outputs, stored) {
		if !stored(n) && !n.IsView() && !n.IsFree() {
			e.Kernels++
		}
	}
	return e, nil
}

func (h *host) Sync() error { return nil }

func (h *host) Stats() backend.Stats {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.stats
}
