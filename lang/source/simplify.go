package source

import (
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// simplify rebuilds roots without the nodes that the language has no word for.
func (p *printer) simplify(roots []node) []node {
	rebuilt := map[node]node{}
	for _, n := range graph.Order(roots, nil) {
		args := graph.Lookup(rebuilt, n.Args)
		// Indexing wraps a negative index by itself. Only one that goes into arithmetic needs that spelled out.
		if (n.Kind == graph.Gather || n.Kind == graph.Scatter) && n.Args[1].Base().Kind == graph.Check {
			check := n.Args[1].Base()
			args[1] = p.Substitute(n.Args[1:2], map[node]node{check: rebuilt[check.Args[0]]})[0]
		}
		rebuilt[n] = p.plain(p.With(n, args))
	}
	return graph.Lookup(rebuilt, roots)
}

// plain says what n says in words that the language has.
func (p *printer) plain(n node) node {
	switch {
	case n.Kind == graph.Mark:
		return n.Args[0]
	case n.Kind == graph.Check:
		return p.Map(op.Mod, n.Args[0], p.Like(n, float64(n.N)))
	case n.Is(op.MulZero):
		return p.zeroWinning(n.Args[0], n.Args[1])
	case n.Is(op.Select):
		return p.choose(n.Args[0], n.Args[1], n.Args[2])
	case n.Kind == graph.Reduce && n.Monoid == op.Spread:
		x := n.Args[0]
		mean := p.Map(op.Div, p.Reduce(op.Sum, x, n.Axes), p.Like(n, float64(x.Size()/n.Size())))
		deviation := p.Map(op.Sub, x, p.Broadcast(mean, x.Shape))
		return p.Reduce(op.Sum, p.Map(op.Mul, deviation, deviation), n.Axes)
	}
	return n
}

// zeroWinning is a * b, but 0 where a is. It goes into the branches of a where that has 0 for one of them.
func (p *printer) zeroWinning(a, b node) node {
	simple := func(a node) node {
		if _, constant := a.Splat(); !constant {
			return p.choose(p.Map(op.Eq, a, p.Like(a, 0)), p.Like(a, 0), p.Map(op.Mul, a, b))
		} else if a.IsSplat(0) {
			return a
		}
		return p.Map(op.Mul, a, b)
	}
	if a.Is(op.Select) && (a.Args[1].IsSplat(0) || a.Args[2].IsSplat(0)) {
		return p.choose(a.Args[0], simple(a.Args[1]), simple(a.Args[2]))
	}
	return simple(a)
}

// choose is a where whose branches do not ask its question again.
func (p *printer) choose(condition, a, b node) node {
	if a.Is(op.Select) && a.Args[0] == condition {
		a = a.Args[1]
	}
	if b.Is(op.Select) && b.Args[0] == condition {
		b = b.Args[2]
	}
	return p.Map(op.Select, condition, a, b)
}
