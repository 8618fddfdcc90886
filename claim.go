package tdsl

import (
	"runtime"
	"sync"

	"github.com/tdsl/tdsl/internal/backend"
)

// A claim holds the buffers of a result or a tensor, and has the garbage collector release them if that is forgotten.
// Claims are used again, because adding and stopping a cleanup costs as much as running a small kernel.
type claim struct{ buffers *[]backend.Buffer }

var claims = sync.Pool{New: func() any {
	c := &claim{new([]backend.Buffer)}
	runtime.AddCleanup(c, func(buffers *[]backend.Buffer) { releaseAll(*buffers) }, c.buffers)
	return c
}}

func newClaim(buffers ...backend.Buffer) *claim {
	c := claims.Get().(*claim)
	*c.buffers = buffers
	return c
}

// release releases the buffers. The holder must then forget the claim.
func (c *claim) release() {
	releaseAll(*c.buffers)
	*c.buffers = nil
	claims.Put(c)
}

func releaseAll(buffers []backend.Buffer) {
	for _, b := range buffers {
		if b != nil {
			b.Release()
		}
	}
}
