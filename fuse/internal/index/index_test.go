package index

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSimplifyingKeepsValuesAndRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := New()
		values := map[any]int{}
		type known struct {
			expr  *Expr
			value int
		}
		var pool []known
		for _, name := range []string{"i", "j", "k"} {
			extent := rapid.SampledFrom([]int{1, 2, 3, 4, 12, 24, 100}).Draw(t, "extent")
			values[name] = rapid.IntRange(0, extent-1).Draw(t, name)
			pool = append(pool, known{a.Var(name, 0, extent-1), values[name]})
		}
		for range 40 {
			x, y := rapid.SampledFrom(pool).Draw(t, "x"), rapid.SampledFrom(pool).Draw(t, "y")
			d := rapid.SampledFrom([]int{1, 2, 3, 4, 6, 12}).Draw(t, "d")
			rem := (x.value%d + d) % d
			made := rapid.SampledFrom([]known{
				{a.Add(x.expr, y.expr, d), x.value + d*y.value},
				{a.Linear(x.expr, -1, d), d - x.value},
				{a.Div(x.expr, d), (x.value - rem) / d},
				{a.Mod(x.expr, d), rem},
			}).Draw(t, "operation")
			require.Equal(t, made.value, made.expr.Eval(func(name any) int { return values[name] }), made.expr.String())
			require.True(t, made.expr.Min <= made.value && made.value <= made.expr.Max, made.expr.String())
			pool = append(pool, made)
		}
	})
}

func TestReshapesCancel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, size := New(), 1
		shape := rapid.SliceOfN(rapid.IntRange(1, 6), 1, 5).Draw(t, "shape")
		coordinates := make([]*Expr, len(shape))
		for axis, extent := range shape {
			size *= extent
			coordinates[axis] = a.Var(axis, 0, extent-1)
		}
		position := a.Var("t", 0, size-1)
		require.Same(t, position, a.Flatten(a.Unflatten(position, shape), shape))
		require.Equal(t, coordinates, a.Unflatten(a.Flatten(coordinates, shape), shape))
	})
}
