package lang

import (
	"slices"

	"github.com/tdsl/tdsl/grad"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/lang/numpy"
)

func init() {
	register("Derivatives", []Builtin{
		{"vmap(f, in_axes=0, out_axes=0)", "The function that applies f to every lane along an axis of its arguments, all at once. in_axes is one axis, " +
			"or a tuple with one for each argument; none shares that argument among the lanes.", func(c *Call) Value {
			return &derived{"vmap(…)", Tuple{c.function("f"), axesTree(c, "in_axes"), axesTree(c, "out_axes")}, vmap}
		}},
	})
}

func axesTree(c *Call, name string) Value {
	axes := c.raw(name)
	if l, ok := axes.(literal); ok {
		axes = Tuple(each(l, c.s.settled))
	}
	if !all(leavesOf(axes), func(leaf Value) bool { return is[int64](leaf) || isNone(leaf) }) {
		c.refuse(name, "an integer, none, or a tuple or record of those")
	}
	return axes
}

// withAxes maps the leaves of a tree with their axes. One axis may serve a whole branch.
func withAxes(tree, axes Value, name string, f func(leaf, axis Value) Value) Value {
	if !isBranch(axes) {
		return mapLeaves(tree, func(leaf Value) Value { return f(leaf, axes) })
	}
	if why := mismatch(tree, axes); why != "" {
		failf("vmap: %s does not match the values that it is for: %s", name, why)
	}
	parts := slices.Clone(tree.(compound).parts())
	for i, axis := range axes.(compound).parts() {
		parts[i] = withAxes(parts[i], axis, name, f)
	}
	return tree.(compound).with(parts)
}

// vmap stages f once, on Params that stand for one lane, and has package grad batch the graph.
func vmap(s *Session, held Tuple, args []Value, keywords []string) Value {
	size, lanes := -1, map[*graph.Node]*graph.Node{}
	oneLane := func(leaf, axis Value) Value {
		if isNone(axis) || isNone(leaf) {
			return leaf
		}
		x, ok := leaf.(*graph.Node)
		if !ok || x.Rank() == 0 {
			failf("vmap: %s has no axis to map over: none in in_axes shares an argument", kindOf(leaf))
		}
		x = s.ops.MoveAxis(x, numpy.Axis(int(axis.(int64)), x.Rank()), 0)
		if size >= 0 && x.Shape[0] != size {
			failf("vmap: the mapped axes have different sizes, %d and %d", size, x.Shape[0])
		}
		lane := s.ops.Param(x.DType, x.Shape[1:])
		size, lanes[lane] = x.Shape[0], s.hold(x).(*graph.Node)
		return lane
	}
	given := len(args) - len(keywords)
	args = slices.Concat(withAxes(Tuple(args[:given]), held[1], "in_axes", oneLane).(Tuple), withAxes(Tuple(args[given:]), int64(0), "", oneLane).(Tuple))
	if size < 0 {
		failf("vmap: no argument is mapped")
	}

	outer, position := s.lane, s.ops.Param(dtype.I64, nil)
	if lanes[position], s.lane = s.ops.Iota(size), position; outer != nil {
		s.lane = s.ops.Binary(op.Add, s.ops.Binary(op.Mul, outer, int64(size)), position)
	}
	result := s.numeric(s.call(held[0], s.hold(Tuple(args)).(Tuple), keywords), "vmap: the result of the function")
	s.lane = outer

	batched := valid(grad.Batch(s.ops.Graph, arraysIn(result), size, lanes))
	return withAxes(result, held[2], "out_axes", func(leaf, axis Value) Value {
		if isNone(leaf) {
			return leaf
		}
		y := batched[0]
		if batched = batched[1:]; !isNone(axis) {
			return s.ops.MoveAxis(y, 0, numpy.Axis(int(axis.(int64)), y.Rank()))
		}
		for n := range mark([]*graph.Node{leaf.(*graph.Node)}, func(n *graph.Node) bool { return !n.Open }) {
			if lanes[n] != nil {
				failf("vmap: out_axes is none for a result that differs from lane to lane")
			}
		}
		return leaf
	})
}
