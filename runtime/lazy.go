package runtime

import (
	"sync"
	"sync/atomic"
)

// A lazy is a value that is made on first use. After a failure, the next use tries again.
type lazy[T any] struct {
	mu    sync.Mutex
	value atomic.Pointer[T]
	make  func() (*T, error)
}

func (l *lazy[T]) get() (*T, error) {
	if v := l.value.Load(); v != nil {
		return v, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if v := l.value.Load(); v != nil {
		return v, nil
	}
	v, err := l.make()
	l.value.Store(v)
	return v, err
}
