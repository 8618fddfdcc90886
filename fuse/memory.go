package fuse

import (
	"slices"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/plan"
)

// A storage is one buffer of the plan. In-place work passes it from node to node.
type storage struct {
	id          plan.BufferID
	class       plan.Class
	bytes       int
	first, last int         // the steps between which it is live
	holds       *graph.Node // what it has in it now
	carries     int         // how many of the loops being compiled keep a carry in it
}

// A memory records when each buffer is live.
type memory struct {
	storages []*storage
	now      int
}

func (m *memory) temp(bytes int) *storage {
	s := &storage{id: plan.BufferID(len(m.storages)), class: plan.Temp, bytes: bytes, first: m.now, last: m.now}
	m.storages = append(m.storages, s)
	return s
}

func (m *memory) input(bytes int) *storage {
	s := m.temp(bytes)
	s.class = plan.Input
	return s
}

// step records that the next step touches some buffers.
func (m *memory) step(touched []*storage) {
	for _, s := range touched {
		s.last = m.now
	}
	m.now++
}

// layOut gives a plan its buffers. A temporary takes the lowest gap in the arena that is free for as long as it lives.
func (m *memory) layOut(p *plan.Plan, inputs, outputs []*storage, faults *storage) {
	for _, s := range inputs {
		p.Inputs = append(p.Inputs, s.id)
	}
	for _, s := range outputs {
		if p.Outputs = append(p.Outputs, s.id); s.class == plan.Temp {
			s.class = plan.Output
		}
	}
	if faults != nil {
		p.Faults, faults.last = faults.id, m.now
	}
	type stretch struct{ start, end, until int }
	var live []stretch // by start
	for _, s := range m.storages {
		buffer := plan.Buffer{Class: s.class, Bytes: s.bytes}
		if s.class == plan.Temp {
			live = slices.DeleteFunc(live, func(l stretch) bool { return l.until < s.first })
			size, i := (s.bytes+plan.Alignment-1)/plan.Alignment*plan.Alignment, 0
			for ; i < len(live) && buffer.Offset+size > live[i].start; i++ {
				buffer.Offset = live[i].end
			}
			live = slices.Insert(live, i, stretch{buffer.Offset, min(buffer.Offset+size, maxArena), s.last})
			p.Arena = max(p.Arena, live[i].end)
		}
		p.Buffers = append(p.Buffers, buffer)
	}
}

// maxArena keeps the sum of absurd sizes from wrapping around. No device can allocate it.
const maxArena = 1 << 61
