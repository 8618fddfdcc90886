package native

import (
	"runtime"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/dylib"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// A Sequence is the body of a loop, many iterations of which take one call of C. It must have a launch.
type Sequence struct {
	steps    []step
	counters []*dtype.Bits
	codes    []*Code // of the launches, which they keep loaded
	calls    []*call // likewise
}

// These are what the C receives. See their twins in repeat.h.
type (
	step struct {
		run      dylib.Func
		launch   *launch
		to, from *byte
		bytes    int64
	}
	body struct {
		steps                   *step
		counters                **dtype.Bits
		stepCount, counterCount int64
	}
)

// FitsSequence reports whether a launch has few enough boxes for AddLaunch.
func FitsSequence(g lanes.Grid) bool { return g.Count() <= mostBoxes }

// AddLaunch appends a launch, which keeps its slices until Close.
func (s *Sequence) AddLaunch(c *Code, g lanes.Grid, buffers [][]byte, scalars []dtype.Bits) {
	call := c.borrow(g, buffers, scalars)
	call.count = int64(g.Count())
	g.Fill(call.boxes[:call.count], 0)
	s.steps = append(s.steps, step{run: c.library.entry, launch: &call.launch})
	s.codes, s.calls = append(s.codes, c), append(s.calls, call)
}

// AddCopy appends a copy.
func (s *Sequence) AddCopy(to, from []byte) {
	if bytes := min(len(to), len(from)); bytes > 0 {
		s.steps = append(s.steps, step{to: &to[0], from: &from[0], bytes: int64(bytes)})
	}
}

// AddCounter has a scalar set to the number of each iteration.
func (s *Sequence) AddCounter(scalar *dtype.Bits) { s.counters = append(s.counters, scalar) }

// Run runs some iterations.
func (s *Sequence) Run(from, to int) {
	b := &body{unsafe.SliceData(s.steps), unsafe.SliceData(s.counters), int64(len(s.steps)), int64(len(s.counters))}
	s.codes[0].library.repeat.Call(uintptr(unsafe.Pointer(b)), uintptr(from), uintptr(to))
	runtime.KeepAlive(s)
}

// Close gives back the launches' scratch memory.
func (s *Sequence) Close() {
	for i, c := range s.codes {
		c.giveBack(s.calls[i])
	}
}
