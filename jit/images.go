package jit

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cudac"
)

// Images makes the machine code of a GPU's kernels, or finds it on disk. It is safe for concurrent use.
type Images struct {
	disk    *cache.Disk
	tool    tool
	dialect *cudac.Dialect

	hits, spent atomic.Int64 // the last is in nanoseconds
	busy        sync.RWMutex // each batch holds it for reading until its last compile has ended
}

// A tool is one vendor's compiler.
type tool interface {
	// key covers everything that decides the image of a source.
	key(source string) cache.Key
	// start loads the compiler, unless it is loaded.
	start() (compile, error)
	// baselineOptions make it optimise less and finish sooner, and change no result. They are nil if it has none.
	baselineOptions() []string
}

// A compile makes the image of a translation unit, with some options besides the usual ones.
type compile func(source string, options ...string) ([]byte, error)

// Compile hands the image of a translation unit to load. It starts the compiler only if the disk has no image, or load
// refuses that.
func (m *Images) Compile(source string, load func(image []byte) error) error {
	key := m.tool.key(source)
	if image, ok := m.disk.Get(key); ok && load(image) == nil {
		m.hits.Add(1)
		return nil
	}
	image, err := m.compile(source)
	if err != nil {
		return err
	}
	m.disk.Put(key, image)
	return load(image)
}

func (m *Images) compile(source string, options ...string) ([]byte, error) {
	compile, err := m.tool.start()
	if err != nil {
		return nil, fmt.Errorf("it is not in the cache, and cannot be compiled: %w", err)
	}
	defer func(began time.Time) { m.spent.Add(int64(time.Since(began))) }(time.Now())
	return compile(source, options...)
}

// Wait returns when all that has been started is compiled and in the cache, or when a context ends.
func (m *Images) Wait(ctx context.Context) {
	idle := make(chan struct{})
	go func() {
		m.busy.Lock()
		defer m.busy.Unlock()
		close(idle)
	}()
	select {
	case <-idle:
	case <-ctx.Done():
	}
}

// Stats reads the compiler's counters.
func (m *Images) Stats() (cacheHits int, compileTime time.Duration) {
	return int(m.hits.Load()), time.Duration(m.spent.Load())
}
