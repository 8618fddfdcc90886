package grad

import (
	"slices"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// An openLoop is a Loop taken apart again. Its body uses values from outside directly, so a transform can treat the
// body like any other graph and leave it to Graph.Loop to close the new one.
type openLoop struct {
	count   int
	turn    node
	carries []graph.Carry
	body    []node // the nodes that change from turn to turn, operands first
	inputs  []node // the nodes that they, or the carries, take from outside
}

func (b builder) open(loop node) *openLoop {
	body, args := loop.Body, slices.Clone(loop.Args)
	turn, carries := b.Param(body.Turn.DType, nil), make([]graph.Carry, len(body.Next))
	for i, old := range body.Params[:len(carries)] {
		carries[i] = graph.Carry{Param: b.Param(old.DType, old.Shape), First: args[i]}
		args[i], carries[i].Param.Name = carries[i].Param, old.Name
	}
	for i, next := range b.Apply(body, turn, args) {
		carries[i].Next = next
	}
	return newOpenLoop(body.Count, turn, carries)
}

// newOpenLoop finds the body and the inputs of a loop. Its turn is older than its other Params.
func newOpenLoop(count int, turn node, carries []graph.Carry) *openLoop {
	l := &openLoop{count: count, turn: turn, carries: carries}
	varies, used := map[node]bool{turn: true}, l.nexts()
	for _, c := range carries {
		varies[c.Param] = true
	}
	for _, n := range graph.Order(l.nexts(), olderThan([]node{turn})) {
		if varies[n] || slices.ContainsFunc(n.Args, func(arg node) bool { return varies[arg] }) {
			varies[n], l.body, used = true, append(l.body, n), append(used, n.Args...)
		}
	}
	l.inputs = distinct(slices.DeleteFunc(used, func(n node) bool { return varies[n] }))
	return l
}

// peel gives the loop that is left once the first turn is written out before it.
func (b builder) peel(l *openLoop) *openLoop {
	start := map[node]node{l.turn: b.Like(l.turn, 0)}
	for _, c := range l.carries {
		start[c.Param] = c.First
	}
	carries := l.leadingTo(b.Substitute(l.nexts(), map[node]node{l.turn: b.Map(op.Add, l.turn, b.Like(l.turn, 1))}))
	for i, first := range b.Substitute(l.nexts(), start) {
		carries[i].First = first
	}
	return newOpenLoop(l.count-1, l.turn, carries)
}

// leadingTo gives the carries with other values at the end of a turn.
func (l *openLoop) leadingTo(nexts []node) []graph.Carry {
	carries := slices.Clone(l.carries)
	for i, next := range nexts {
		carries[i].Next = next
	}
	return carries
}

func distinct(nodes []node) []node {
	return graph.Order(nodes, func(node) bool { return true })
}

func (l *openLoop) firsts() []node { return l.each(func(c graph.Carry) node { return c.First }) }
func (l *openLoop) nexts() []node  { return l.each(func(c graph.Carry) node { return c.Next }) }

func (l *openLoop) each(field func(graph.Carry) node) []node {
	nodes := make([]node, len(l.carries))
	for i, c := range l.carries {
		nodes[i] = field(c)
	}
	return nodes
}

// edges calls visit for each way in which a value reaches another, within a turn or from one turn to the next.
// A nested loop counts as joining all of its operands to all of its results.
func (l *openLoop) edges(passes func(n node, operand int) bool, visit func(from, to node)) {
	for _, n := range l.body {
		for i, arg := range n.Args {
			if passes(n, i) {
				visit(arg, n)
			}
		}
	}
	for _, c := range l.carries {
		visit(c.Next, c.Param)
	}
}

// downstream finds what is reached, in any turn, from the inputs and first values for which start holds.
func (l *openLoop) downstream(start func(node) bool, passes func(node, int) bool) map[node]bool {
	var roots []node
	for _, n := range l.inputs {
		if start(n) {
			roots = append(roots, n)
		}
	}
	for _, c := range l.carries {
		if start(c.First) {
			roots = append(roots, c.Param)
		}
	}
	users := map[node][]node{}
	l.edges(passes, func(from, to node) { users[from] = append(users[from], to) })
	return closure(roots, users)
}

// upstream finds the nodes among active from which a derivative flows, in any turn, to roots.
func (l *openLoop) upstream(roots []node, active map[node]bool) map[node]bool {
	operands := map[node][]node{}
	l.edges(flows, func(from, to node) {
		if active[from] {
			operands[to] = append(operands[to], from)
		}
	})
	return closure(roots, operands)
}

func closure(roots []node, neighbours map[node][]node) map[node]bool {
	reached := map[node]bool{}
	for len(roots) > 0 {
		n := roots[len(roots)-1]
		roots = roots[:len(roots)-1]
		if !reached[n] {
			reached[n], roots = true, append(roots, neighbours[n]...)
		}
	}
	return reached
}

// masks reports whether a delta can pick up masked zeros on its way through the given part of the body.
func (l *openLoop) masks(part map[node]bool) bool {
	return slices.ContainsFunc(l.body, func(n node) bool { return part[n] && masks(n) })
}

// masks reports whether the derivative of n can make masked zeros out of a delta that had none.
func masks(n node) bool {
	switch n.Kind {
	case graph.Map:
		return n.Op == op.Select || n.Op == op.MulZero || n.Op == op.Maximum || n.Op == op.Minimum
	case graph.Reduce, graph.Scan:
		return n.Monoid == op.Max || n.Monoid == op.Min
	case graph.Loop:
		return slices.ContainsFunc(graph.Order(n.Body.Next, nil), func(n node) bool { return len(n.Args) > 0 && n.DType.IsFloat() && masks(n) })
	}
	return n.Kind == graph.Update || n.Kind == graph.Scatter || n.Kind == graph.Concat
}
