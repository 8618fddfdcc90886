package lang

import (
	"context"
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
)

// Clone is a Fork that borrows every variable at once. It can be frozen and forked in its turn.
func (s *Session) Clone(seed int64) *Session {
	clone := s.Fork(seed)
	for done := 0; done < len(clone.borrowed.modules); { // a function brings the module that defines it
		done = len(clone.borrowed.modules)
		for _, m := range slices.Collect(maps.Values(clone.borrowed.modules)) {
			for name := range m.frozen.globals {
				clone.global(m, name)
			}
		}
	}
	return clone
}

// Seed is the seed of the session's random stream.
func (s *Session) Seed() int64 { return s.stream.(Tuple)[0].(int64) }

// Context is the context of the running program.
func (c *Call) Context() context.Context { return c.s.ctx }

// Buffer computes an array, and gives a reference to its elements that the caller must release.
func (c *Call) Buffer(n *graph.Node) backend.Buffer { return c.s.bufferOf(n, peeking) }

// Adopt makes an array of device memory, which must not change afterwards. It takes a reference of its own.
func (c *Call) Adopt(d dtype.DType, shape array.Shape, buffer backend.Buffer) *graph.Node {
	buffer.Retain()
	return c.s.input(d, shape, buffer)
}

// IsDifferentiated reports whether a derivative in progress flows through an array.
func (c *Call) IsDifferentiated(n *graph.Node) bool { return c.s.isDifferentiated(n) }
