package lang

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/syntax"
)

// A tree is a value seen as records and tuples, nested, with anything else as a leaf.

func isBranch(v Value) bool { return is[Tuple](v) || is[*Record](v) }

// walkable refuses a value that is too deep or too large to walk, before anything is built for it. A short loop can
// make one: t = (t, t) doubles the leaves on each turn, at no cost.
func walkable(v Value) { spend(v, 2*maxItems, 0) }

// spend takes the number of items in v, at all depths, from a budget.
func spend(v Value, budget, depth int) int {
	if !isBranch(v) && !is[literal](v) && !is[zipped](v) {
		return budget
	}
	parts := v.(compound).parts()
	if budget -= len(parts); budget < 0 {
		failf("this value is too large: it holds too many items")
	}
	if depth >= syntax.MaxNesting {
		failf("the nesting of this value is deeper than the limit of %d", syntax.MaxNesting)
	}
	for _, part := range parts {
		budget = spend(part, budget, depth+1)
	}
	return budget
}

// mapLeaves gives a tree like v, with f of each leaf. It visits the leaves in order.
func mapLeaves(v Value, f func(leaf Value) Value) Value {
	return mapTrees([]Value{v}, func(leaves []Value) Value { return f(leaves[0]) })
}

// mapTrees gives a tree of f of the matching leaves of several. A leaf of one goes with every leaf under the same
// place in another. f must not keep its slice.
func mapTrees(trees []Value, f func(leaves []Value) Value) Value {
	for _, tree := range trees {
		walkable(tree)
	}
	return mapBranches(trees, f)
}

func mapBranches(trees []Value, f func(leaves []Value) Value) Value {
	first := slices.IndexFunc(trees, isBranch)
	if first < 0 {
		return f(trees)
	}
	model := trees[first].(compound)
	for _, tree := range trees[first+1:] {
		if why := mismatch(model, tree); isBranch(tree) && why != "" {
			failf("%s", why)
		}
	}
	results, children := make([]Value, len(model.parts())), slices.Clone(trees)
	for i := range results {
		for j, tree := range trees {
			if isBranch(tree) {
				children[j] = tree.(compound).parts()[i]
			}
		}
		results[i] = mapBranches(children, f)
	}
	return model.with(results)
}

// mismatch says how the tops of two trees differ, or gives nothing if they are alike.
func mismatch(a, b Value) string {
	switch a := a.(type) {
	case *Record:
		if b, ok := b.(*Record); ok && !slices.Equal(a.keys, b.keys) {
			return fmt.Sprintf("the records have different fields: (%s) and (%s)", abridge(a.keys, b.keys), abridge(b.keys, a.keys))
		} else if ok {
			return ""
		}
	case Tuple:
		if b, ok := b.(Tuple); ok && len(a) == len(b) {
			return ""
		}
	default:
		if !isBranch(b) {
			return ""
		}
	}
	return fmt.Sprintf("the structures differ: %s and %s", kindOf(a), kindOf(b))
}

// abridge lists keys. Of a long list it keeps the first few that others lacks.
func abridge(keys, others []string) string {
	const most = 8
	if len(keys) > most {
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { _, ok := slices.BinarySearch(others, key); return ok })
		keys = append(keys[:min(len(keys), most)], "...")
	}
	return strings.Join(keys, ", ")
}

// pairLeaves visits the matching leaves of two trees of one structure. It stops at the first place where the
// structures differ, and says how. The path to a leaf is valid during the visit.
func pairLeaves(a, b Value, at treePath, visit func(a, b Value, at treePath)) (why string) {
	if why = mismatch(a, b); why != "" {
		return at.prefix() + why
	}
	if !isBranch(a) {
		visit(a, b, at)
		return ""
	}
	if len(at) == 0 {
		walkable(a)
	}
	for i, part := range a.(compound).parts() {
		var step Value = i
		if r, ok := a.(*Record); ok {
			step = r.keys[i]
		}
		if why = pairLeaves(part, b.(compound).parts()[i], append(at, step), visit); why != "" {
			return why
		}
	}
	return ""
}

// A treePath leads to a leaf, by the names of fields and the positions in tuples.
type treePath []Value

func (p treePath) String() string {
	return strings.Join(each(p, func(step Value) string { return fmt.Sprint(step) }), ".")
}

// prefix starts a message about the place that p leads to.
func (p treePath) prefix() string {
	if len(p) == 0 {
		return ""
	}
	return "in " + p.String() + ": "
}

// leavesOf lists the leaves of a tree, in order.
func leavesOf(v Value) (leaves []Value) {
	mapLeaves(v, func(leaf Value) Value {
		leaves = append(leaves, leaf)
		return leaf
	})
	return leaves
}

// arraysIn lists the leaves of a tree that are arrays.
func arraysIn(v Value) (arrays []*graph.Node) {
	for _, leaf := range leavesOf(v) {
		if n, ok := leaf.(*graph.Node); ok {
			arrays = append(arrays, n)
		}
	}
	return arrays
}

// mapArrays gives a tree like v, with f of each array.
func mapArrays(v Value, f func(*graph.Node) Value) Value {
	return mapLeaves(v, func(leaf Value) Value {
		if n, ok := leaf.(*graph.Node); ok {
			return f(n)
		}
		return leaf
	})
}

// withArrays gives a tree like v whose arrays are others, in the order of arraysIn.
func withArrays[T any](v Value, others []T) Value {
	return mapArrays(v, func(*graph.Node) Value {
		first := others[0]
		others = others[1:]
		return first
	})
}
