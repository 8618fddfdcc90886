package tests

import (
	"maps"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tdsl/tdsl/grad"
	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/reference"
	"github.com/tdsl/tdsl/runtime"
	"github.com/tdsl/tdsl/tests/generate"
	"github.com/tdsl/tdsl/tests/oracle"
)

// TestDerivativesMatchFiniteDifferences differentiates on the device, in both modes, and takes differences on the reference.
func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	e := open(t, runtime.Options{})
	var tried, rough atomic.Int64
	inShards(t, shards/4, func(t *rapid.T, salt uint64) {
		f := generate.Recipes(salt, 300).Draw(t, "recipe").Function()
		direction := randomDirection(f.Argument.Shape, salt)
		want, tolerance := slopeAlong(t, f, direction)
		if tried.Add(1); math.IsNaN(tolerance) {
			rough.Add(1)
			return
		}
		g, variables, tangent := f.Graph, []*graph.Node{f.Variable}, f.Graph.Input(dtype.F64, direction.Shape)
		_, gradients := grad.Reverse(g, f.Outputs, variables, []*graph.Node{g.Like(f.Outputs[0], 1)})
		_, slopes := grad.Forward(g, f.Outputs, variables, []*graph.Node{tangent})
		f.Inputs[tangent] = direction
		value := func(n *graph.Node) []float64 {
			return reference.Floats(execute(t, e, generate.Program{Inputs: f.Inputs, Outputs: []*graph.Node{n}})[0])
		}
		reverse := 0.0
		for i, slope := range value(gradients[0]) {
			reverse += slope * direction.Float(i)
		}
		require.InDelta(t, want, reverse, tolerance, "reverse mode on\n%v", f.Program)
		require.InDelta(t, want, value(slopes[0])[0], tolerance, "forward mode on\n%v", f.Program)
	})
	t.Logf("%d functions, of which %d were not smooth enough to judge", tried.Load(), rough.Load())
	assert.LessOrEqual(t, rough.Load(), tried.Load()/4)
}

func randomDirection(shape array.Shape, salt uint64) *array.Array {
	direction, source := array.New(dtype.F64, shape), rand.New(rand.NewPCG(salt, 0))
	for i := range shape.Size() {
		direction.Set(i, dtype.F64.FromFloat(source.NormFloat64()))
	}
	return direction
}

// slopeAlong estimates a directional derivative. The tolerance is NaN where rounding may drown the differences, or
// where a kink or a jump lies near: the differences over four neighbouring steps then fail to lie on a line.
func slopeAlong(t *rapid.T, f generate.Function, direction *array.Array) (slope, tolerance float64) {
	const step = 1e-6
	var values [5]float64
	for i := range values {
		moved := reference.Floats(f.Inputs[f.Argument])
		for k := range moved {
			moved[k] += float64(i-2) * step * direction.Float(k)
		}
		inputs := maps.Clone(f.Inputs)
		inputs[f.Argument] = reference.FromFloats(dtype.F64, direction.Shape, moved...)
		results, err := reference.Eval(inputs, f.Outputs...)
		require.NoError(t, err)
		values[i] = results[0].Float(0)
	}
	slope = (values[3] - values[1]) / (2 * step)
	between := func(i int) float64 { return (values[i+1] - values[i]) / step }
	bend := max(math.Abs(between(0)-2*between(1)+between(2)), math.Abs(between(1)-2*between(2)+between(3)))
	noise := oracle.Expect(f.Inputs, f.Outputs...)[0].Slack(0) / step
	tolerance = 1e-5 * (1 + math.Abs(slope))
	if !(bend < tolerance/10 && noise < 100*tolerance) {
		return slope, math.NaN()
	}
	return slope, tolerance
}
