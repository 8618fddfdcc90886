package lanes

import (
	"slices"
	"unsafe"
)

// Inputs lists the registers that differ from run to run and that the executor sets.
func (p *Program) Inputs() []*Reg { return slices.Concat(p.Box, p.Scalars) }

// MostLanes is the number of lanes in the widest block of a box.
func (p *Program) MostLanes(b Box) int {
	if p.AlongRows {
		return min(p.Width, int(b.RowTo-b.RowFrom))
	}
	return min(p.Width, int(b.ColTo-b.ColFrom))
}

// Memory is the buffers of one run of a program. It keeps its scratch from one run to the next.
type Memory struct {
	Buffers [][]byte
	scratch []byte
}

// Bind takes a launch's buffers, and adds scratch enough for any box of a grid.
func (m *Memory) Bind(p *Program, g Grid, buffers [][]byte) {
	m.Buffers = append(m.Buffers[:0], buffers...)
	scratch := p.Buffers[len(buffers):]
	size := func(s Buffer) int {
		const line = 64
		// One line more keeps buffers whose sizes are powers of two from meeting in the same sets of a cache.
		return ((min(g.BoxCols, g.Cols)*s.PerColumn+SpareElements)*s.DType.Size() + 2*line - 1) &^ (line - 1)
	}
	total := 0
	for _, s := range scratch {
		total += size(s)
	}
	if total > len(m.scratch) {
		m.scratch = make([]byte, total)
	}
	rest := m.scratch
	for _, s := range scratch {
		m.Buffers, rest = append(m.Buffers, rest[:size(s)]), rest[size(s):]
	}
}

// Unbind forgets the launch's buffers, so that they can be collected.
func (m *Memory) Unbind() { clear(m.Buffers) }

// Elements views a buffer as an array.
func Elements[T any](buffer []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(buffer))), len(buffer)/int(unsafe.Sizeof(element)))
}
