package fuse

import (
	"maps"
	"slices"
)

// A group is the tasks of one kernel, and a vertex of the graph that orders kernels.
//
// The groups' ranks are always a topological order. A change repairs it by the method of Pearce and Kelly: only the
// groups ranked between the two ends can be affected, so the search for a cycle stays local however large the plan is.
type group struct {
	tasks         []*task // operands first
	rank          int
	before, after map[*group]bool
}

func newGroup(t *task, rank int) *group {
	return &group{tasks: []*task{t}, rank: rank, before: map[*group]bool{}, after: map[*group]bool{}}
}

func byRank(g, h *group) int { return g.rank - h.rank }

func link(first, second *group) {
	if first != second {
		first.after[second], second.before[first] = true, true
	}
}

// runBefore orders g before h, unless that makes a cycle.
func (g *group) runBefore(h *group) {
	if g.rank > h.rank {
		if h.after[g] || !bringTogether(h, g) {
			return
		}
		g.rank, h.rank = h.rank, g.rank
	}
	link(g, h)
}

// absorb merges h into g, unless some other group must run between them.
func (g *group) absorb(h *group, tasks []*task) bool {
	if early := slices.MinFunc([]*group{g, h}, byRank); !bringTogether(early, slices.MaxFunc([]*group{g, h}, byRank)) {
		return false
	}
	if len(h.before)+len(h.after) > len(g.before)+len(g.after) {
		g, h = h, g
	}
	for other := range h.before {
		delete(other.after, h)
		link(other, g)
	}
	for other := range h.after {
		delete(other.before, h)
		link(g, other)
	}
	g.tasks = tasks
	for _, t := range tasks {
		t.group = g
	}
	return true
}

// bringTogether changes ranks so that nothing which depends on early, or on which late depends, lies between the two.
// It reports false if a third group lies on a path from one to the other, or if finding out would take too long.
func bringTogether(early, late *group) bool {
	between := func(g *group) bool { return early.rank < g.rank && g.rank < late.rank }
	followers, ok := reach(early, late, between, func(g *group) map[*group]bool { return g.after })
	if !ok {
		return false
	}
	leaders, ok := reach(late, early, between, func(g *group) map[*group]bool { return g.before })
	if !ok {
		return false
	}
	order := slices.Concat(leaders, []*group{early, late}, followers)
	ranks := make([]int, len(order))
	for i, g := range order {
		ranks[i] = g.rank
	}
	slices.Sort(ranks)
	for i, g := range order {
		g.rank = ranks[i]
	}
	return true
}

// reach lists, by rank, the groups to which next leads from start through groups that are within.
// It gives up if one of them leads to end.
func reach(start, end *group, within func(*group) bool, next func(*group) map[*group]bool) ([]*group, bool) {
	found := map[*group]bool{}
	for work := []*group{start}; len(work) > 0; work = work[1:] {
		for g := range next(work[0]) {
			if within(g) && !found[g] {
				if next(g)[end] || len(found) == maxSearch {
					return nil, false
				}
				found[g], work = true, append(work, g)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(found), byRank), true
}
