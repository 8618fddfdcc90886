package fuse

import (
	"cmp"
	"math"
	"slices"

	"github.com/tdsl/tdsl/fuse/internal/index"
	"github.com/tdsl/tdsl/internal/graph"
)

// A candidate is two tasks that would move less memory in one kernel.
type candidate struct {
	first, second *task
	saving        int // bytes
}

// merge joins tasks into groups, and returns the groups in an order in which they can run.
func (b *block) merge(tasks []*task) []*group {
	for i, t := range tasks {
		t.group = newGroup(t, i)
		for _, source := range t.sources {
			if from := b.tasks[source]; from != nil {
				link(from.group, t.group)
			}
		}
	}
	readers := map[*graph.Node][]*task{}
	for _, t := range tasks {
		for _, source := range t.sources {
			readers[source] = append(readers[source], t)
		}
	}
	// A buffer can be overwritten only after its other readers have run.
	readFirst := func(n *graph.Node, writer *task) {
		for _, reader := range readers[n][:min(len(readers[n]), maxSearch)] {
			reader.group.runBefore(writer.group)
		}
	}
	for _, t := range tasks {
		if base := t.overwrites(); base != nil {
			readFirst(base, t)
		}
	}

	// A merge can make a refused one legal, by taking in what lay between.
	for waiting := b.candidates(tasks); ; {
		before := len(waiting)
		if waiting = slices.DeleteFunc(waiting, b.try); len(waiting) == before {
			break
		}
	}

	var groups []*group
	for _, t := range tasks {
		if carry := b.carryOf[t.node]; carry != nil {
			readFirst(carry, t)
		}
		if t.group.tasks[0] == t {
			groups = append(groups, t.group)
		}
	}
	slices.SortFunc(groups, byRank)
	return groups
}

// candidates pairs each task with those that it reads, and with a few that read what it does. The best come first.
func (b *block) candidates(tasks []*task) []*candidate {
	type sharing struct {
		source *graph.Node
		at     *index.Expr
		size   int
	}
	var all []*candidate
	siblings := map[sharing][]*task{}
	for _, t := range tasks {
		pairs := map[*task]*candidate{}
		pair := func(other *task, saving int) {
			if pairs[other] == nil {
				pairs[other] = &candidate{first: other, second: t}
				all = append(all, pairs[other])
			}
			pairs[other].saving = min(pairs[other].saving+saving, math.MaxInt/2)
		}
		share := func(s sharing, saving int) {
			if known := siblings[s]; !slices.Contains(known, t) {
				for _, other := range known {
					pair(other, saving)
				}
				siblings[s] = append(known[max(0, len(known)+1-maxSiblings):], t)
			}
		}
		for _, source := range t.sources {
			if from := b.tasks[source]; from != nil {
				pair(from, 2*source.Bytes())
			}
		}
		for _, r := range t.reads {
			if isMajor(r.source.Size(), t.size) || t.size < smallSize || t.kind == reduction && b.isTable(t.def.Args[0]) {
				share(sharing{r.source, r.at, t.size}, min(r.source.Size(), t.size)*r.source.DType.Size())
			}
		}
		if loop := t.loop(); loop != nil {
			share(sharing{source: loop}, math.MaxInt/2)
		}
	}
	for _, c := range all {
		if c.first.goesDown() != c.second.goesDown() {
			c.saving /= 2 // work that could join either does better in a kernel that runs along the rows
		}
	}
	slices.SortStableFunc(all, func(x, y *candidate) int { return cmp.Compare(y.saving, x.saving) })
	return all
}

// try merges a candidate's groups if it can, and otherwise records why not.
func (b *block) try(c *candidate) (merged bool) {
	g, h := c.first.group, c.second.group
	if g == h {
		return true
	}
	// Only a change to one of the two groups can change the answer.
	pair := attempt{g, h, len(g.tasks) + len(h.tasks)}
	no := b.attempts[pair]
	if no == "" {
		no = b.join(g, h)
		b.attempts[pair] = no
	}
	b.refused[[2]*task{c.first, c.second}] = no
	return no == ""
}

type attempt struct {
	first, second *group
	tasks         int
}

func (b *block) join(g, h *group) refusal {
	if max(g.rank-h.rank, h.rank-g.rank) > maxDistance {
		return refuseFar
	}
	tasks := slices.Concat(g.tasks, h.tasks)
	slices.SortFunc(tasks, func(s, t *task) int { return s.node.ID - t.node.ID })
	if _, no := b.arrange(tasks, false); no != "" {
		return no
	}
	if !g.absorb(h, tasks) {
		return refuseCycle
	}
	return ""
}
