package lang

import (
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
)

// Between forces, the interpreter collects once this much is new. It waits longer if much is live, so that the cost
// of marking stays in proportion to the work done.
const (
	tidyNodes = 4096
	tidyBytes = 1 << 20
)

// A backlog measures the unnamed part of what is live: the nodes that are pending, and the bytes that only they need.
type backlog struct{ nodes, bytes int }

func (b backlog) exceeds(limit backlog) bool { return b.nodes > limit.nodes || b.bytes > limit.bytes }

// The named arrays are forced when the backlog passes a limit. The limit is lower for the part that has already
// outlived a force, such as a running total that a loop adds to but never prints, since every force must walk it.
var (
	maxBacklog = backlog{4096, 256 << 20}
	maxStale   = backlog{128, 1 << 20}
)

// memory is what the session knows of the values of nodes.
type memory struct {
	backend   backend.Backend
	buffers   map[*graph.Node]backend.Buffer
	constants map[*graph.Node]*array.Array // Inputs whose elements the host has
	spoiled   map[*graph.Node]error        // Inputs that will never have elements
	uncut     []*graph.Node                // stored, but still with their operands

	allocated            int  // bytes, since the last sweep
	forced               int  // the graph's NextID at the last force
	swept                int  // the graph's NextID at the last sweep
	liveNodes, liveBytes int  // as that sweep found them
	crowded              bool // it found too large a backlog
}

func newMemory(b backend.Backend) memory {
	return memory{
		backend: b, buffers: map[*graph.Node]backend.Buffer{},
		constants: map[*graph.Node]*array.Array{}, spoiled: map[*graph.Node]error{},
	}
}

// cutSettled cuts the stored nodes whose history no derivative in progress can need.
func (s *Session) cutSettled() {
	if len(s.variables) > 0 && len(s.uncut) > 0 && s.uncut[len(s.uncut)-1].ID >= s.variables[0].ID {
		return // the older ones can wait too, which saves going through the list at every force
	}
	s.uncut = slices.DeleteFunc(s.uncut, func(n *graph.Node) bool {
		settled := len(s.variables) == 0 || n.ID < s.variables[0].ID
		if settled {
			s.ops.Cut(n)
		}
		return settled
	})
}

// A walker finds the arrays in values, however deep and however shared they are.
type walker struct {
	arrays []*graph.Node
	seen   map[identity]bool
	visit  func(compound) // may be nil
}

// An identity tells compounds apart by the memory of their parts.
type identity struct {
	first *Value
	count int
}

func (w *walker) walk(values ...Value) {
	for pending := [][]Value{values}; len(pending) > 0; {
		values, pending = pending[len(pending)-1], pending[:len(pending)-1]
		for _, v := range values {
			switch v := v.(type) {
			case *graph.Node:
				w.arrays = append(w.arrays, v)
			case compound:
				if w.visit != nil {
					w.visit(v)
				}
				if parts := v.parts(); len(parts) > 0 && !w.seen[identity{&parts[0], len(parts)}] {
					w.seen[identity{&parts[0], len(parts)}] = true
					pending = append(pending, parts)
				}
			}
		}
	}
}

// roots gives every array that the program can still reach, and those of them that variables hold.
func (s *Session) roots() (roots []*graph.Node, named nodeSet) {
	w := walker{seen: map[identity]bool{}}
	for _, m := range slices.AppendSeq(slices.AppendSeq([]*module{s.main}, maps.Values(s.imports)), maps.Values(s.borrowed.modules)) {
		w.walk(slices.Collect(maps.Values(m.globals))...)
	}
	for _, f := range s.frames {
		w.walk(f.slots...)
	}
	w.walk(s.lent...)
	w.arrays = slices.DeleteFunc(w.arrays, func(n *graph.Node) bool {
		if n.Open { // it cannot be stored, so it counts as unnamed
			roots = append(roots, n)
		}
		return n.Open
	})
	named = setOf(w.arrays)
	w.walk(s.stack...)
	roots = slices.AppendSeq(slices.Concat(roots, w.arrays, s.variables), maps.Values(s.borrowed.nodes))
	for _, st := range s.stages {
		roots = slices.AppendSeq(roots, maps.Values(st.tables))
	}
	return roots, named
}

// mark gives roots, of which some may be nil, and all that they depend on. It stops at each node for which leaf is true.
func mark(roots []*graph.Node, leaf func(*graph.Node) bool) nodeSet {
	live := make(nodeSet, max(len(roots), 100))
	for len(roots) > 0 {
		n := roots[len(roots)-1]
		if roots = roots[:len(roots)-1]; n != nil && !live[n] {
			if live[n] = true; !leaf(n) {
				roots = append(roots, n.Args...)
			}
		}
	}
	return live
}

// release frees the elements of every node that is not live.
func (s *Session) release(live func(*graph.Node) bool) {
	s.liveBytes = 0
	for n, buffer := range s.buffers {
		if live(n) {
			s.liveBytes += n.Bytes()
		} else {
			buffer.Release()
			delete(s.buffers, n)
		}
	}
	maps.DeleteFunc(s.constants, func(n *graph.Node, _ *array.Array) bool { return !live(n) })
	maps.DeleteFunc(s.spoiled, func(n *graph.Node, _ error) bool { return !live(n) })
}

// sweep frees and forgets all that is not live.
func (s *Session) sweep(live, named nodeSet) {
	isLive := func(n *graph.Node) bool { return live[n] }
	s.release(isLive)
	s.ops.Sweep(isLive)
	s.uncut = slices.DeleteFunc(s.uncut, func(n *graph.Node) bool { return !live[n] })
	s.allocated, s.swept, s.liveNodes = 0, s.ops.NextID(), len(live)

	for n := range named {
		delete(live, n.Base())
	}
	var whole, stale backlog
	for n := range live {
		var own backlog
		if n.Kind == graph.Input {
			own.bytes = n.Bytes()
		} else if !n.IsView() && !n.Open {
			own.nodes = 1
		}
		if whole = (backlog{whole.nodes + own.nodes, whole.bytes + own.bytes}); n.ID < s.forced {
			stale = backlog{stale.nodes + own.nodes, stale.bytes + own.bytes}
		}
	}
	s.crowded = whole.exceeds(maxBacklog) || stale.exceeds(maxStale)
}

// collect frees all that the program cannot reach.
func (s *Session) collect() {
	s.cutSettled()
	roots, named := s.roots()
	s.sweep(mark(roots, func(*graph.Node) bool { return false }), named)
}

// tidy runs between statements, and bounds the garbage and the backlog.
func (s *Session) tidy() {
	if s.ops.NextID()-s.swept >= max(tidyNodes, s.liveNodes/2) || s.allocated >= max(tidyBytes, s.liveBytes/4) {
		if len(s.stages) > 0 && s.ops.NextID()-s.stages[0].turn.ID > maxBody {
			failf("the body of this loop is too large to stage")
		}
		s.collect()
	}
	if s.crowded && !s.uncapped && len(s.variables) == 0 && len(s.stages) == 0 && s.lane == nil {
		s.settleNamed(tidying)
		s.crowded = false
	}
}

// settleNamed stores the named arrays that are still pending.
func (s *Session) settleNamed(how manner) {
	_, named := s.roots()
	wanted := s.holders(named.sorted())
	maps.Copy(wanted, setOf(s.remnants(named)))
	if maps.DeleteFunc(wanted, func(n *graph.Node, _ bool) bool { return s.isHuge(n) }); len(wanted) > 0 {
		s.force(wanted, nil, how)
	}
}
