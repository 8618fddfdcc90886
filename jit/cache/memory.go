package cache

import (
	"container/list"
	"context"
	"errors"
	"sync"
)

// A Memory holds values that are costly to build, and builds each once however many goroutines ask for it.
// It keeps every value that is in use, and a bounded number of the most recently used others.
type Memory[V any] struct {
	limit   int
	discard func(V)

	mu      sync.Mutex
	entries map[Key]*Entry[V]
	idle    list.List // of *Entry[V], the most recently used in front
}

// An Entry is a value that is in use.
type Entry[V any] struct {
	Value V

	memory *Memory[V]
	key    Key
	built  chan struct{}
	err    error
	users  int
	place  *list.Element // in memory.idle, while there are no users
}

// NewMemory returns a cache of at most limit idle values, which passes those that it drops to discard.
func NewMemory[V any](limit int, discard func(V)) *Memory[V] {
	return &Memory[V]{limit: limit, discard: discard, entries: map[Key]*Entry[V]{}}
}

// Has reports whether the value for key is there, or is being built.
func (m *Memory[V]) Has(key Key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
}

// Acquire returns the entry for key, which the caller must Release. If there is none it calls build, holding no lock.
// A failure goes to everyone who waited for that build, and is then forgotten.
func (m *Memory[V]) Acquire(key Key, build func() (V, error)) (*Entry[V], error) {
	return m.AcquireWithin(context.Background(), key, build)
}

// AcquireWithin is Acquire, except that it stops waiting for another goroutine's build when a context ends.
func (m *Memory[V]) AcquireWithin(ctx context.Context, key Key, build func() (V, error)) (*Entry[V], error) {
	e, fresh := m.use(key)
	if fresh {
		e.fill(build)
	}
	if !e.await(ctx) {
		go func() {
			if <-e.built; e.err == nil {
				e.Release()
			}
		}()
		return nil, ctx.Err()
	}
	if e.err != nil {
		return nil, e.err
	}
	return e, nil
}

// await reports whether the build ended before the context. The first select is for speed: it usually has.
func (e *Entry[V]) await(ctx context.Context) bool {
	select {
	case <-e.built:
		return true
	default:
	}
	select {
	case <-e.built:
		return true
	case <-ctx.Done():
		return false
	}
}

func (m *Memory[V]) use(key Key) (e *Entry[V], fresh bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, known := m.entries[key]
	if !known {
		e = &Entry[V]{memory: m, key: key, built: make(chan struct{})}
		m.entries[key] = e
	}
	if e.place != nil {
		m.idle.Remove(e.place)
		e.place = nil
	}
	e.users++
	return e, !known
}

func (e *Entry[V]) fill(build func() (V, error)) {
	defer func() {
		if e.err != nil {
			e.memory.mu.Lock()
			delete(e.memory.entries, e.key)
			e.memory.mu.Unlock()
		}
		close(e.built)
	}()
	e.err = errAbandoned // stands if build panics, so that nobody waits for ever
	e.Value, e.err = build()
}

var errAbandoned = errors.New("the compiler stopped with a panic")

// Release ends one use of the entry.
func (e *Entry[V]) Release() {
	m := e.memory
	m.mu.Lock()
	if e.users--; e.users == 0 {
		e.place = m.idle.PushFront(e)
	}
	m.shrinkAndUnlock(m.limit)
}

// Clear discards every value that is not in use.
func (m *Memory[V]) Clear() {
	m.mu.Lock()
	m.shrinkAndUnlock(0)
}

func (m *Memory[V]) shrinkAndUnlock(limit int) {
	var dropped []V
	for m.idle.Len() > limit {
		e := m.idle.Remove(m.idle.Back()).(*Entry[V])
		delete(m.entries, e.key)
		dropped = append(dropped, e.Value)
	}
	m.mu.Unlock()
	for _, value := range dropped {
		m.discard(value)
	}
}
