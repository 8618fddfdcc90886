package generate

import (
	"slices"

	"github.com/tdsl/tdsl/grad"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
)

// derivative builds a function of x, and differentiates it in either mode.
func derivative(b *builder, x *graph.Node) *graph.Node {
	if b.depth >= 2 {
		return x
	}
	variables := []*graph.Node{b.Mark(b.float(x))}
	made := b.nested(smoothRules, variables...)
	outputs := []*graph.Node{b.float(made[len(made)-1])}
	var values, slopes []*graph.Node
	if b.chance(4) {
		values, slopes = grad.Forward(b.Graph, outputs, variables, []*graph.Node{b.like(variables[0])})
	} else {
		values, slopes = grad.Reverse(b.Graph, outputs, variables, []*graph.Node{b.like(outputs[0])})
	}
	if b.chance(2) {
		b.keep(values[0])
	}
	return slopes[0]
}

// A Function is an f64 program whose one output is a scalar, differentiable almost everywhere in one of its inputs.
type Function struct {
	Program
	Graph    *graph.Graph
	Argument *graph.Node // that input
	Variable *graph.Node // its Mark, through which the output reads it
}

// Function makes a function from the recipe. It may take derivatives itself.
func (r Recipe) Function() Function {
	b := newBuilder(r.Seed, First, r.Budget)
	b.real, b.smooth = dtype.F64, true
	argument := b.input(dtype.F64, b.shape())
	variable := b.keep(b.Mark(argument))
	for _, word := range r.Steps {
		b.step(word, slices.Concat(smoothRules, []rule{{3, derivative}}))
	}
	b.reseed(1)
	total := b.Const(dtype.F64, 0)
	for _, n := range b.outputs() {
		weighted := b.Map(op.Mul, n, b.input(dtype.F64, n.Shape))
		total = b.Map(op.Add, total, b.Reshape(b.Reduce(op.Sum, weighted, b.form.Perm(n.Rank())), nil))
	}
	return Function{b.finish(total), b.Graph, argument, variable}
}
