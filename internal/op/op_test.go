package op_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/scalar"
)

func TestEveryOperationHasARow(t *testing.T) {
	seen := map[string]bool{"": true}
	for o := range op.Count {
		assert.False(t, seen[o.String()], "operation %d needs a name of its own", o)
		assert.Contains(t, []int{1, 2, 3}, o.Arity(), o)
		assert.True(t, slices.ContainsFunc(dtype.All, o.Accepts), o)
		seen[o.String()] = true
	}
}

func TestIdentitiesChangeNothing(t *testing.T) {
	for _, m := range []op.Monoid{op.Sum, op.Prod, op.Max, op.Min} {
		for _, d := range dtype.All {
			for _, f := range []float64{-1e300, -1, 0, 1, 1e300} {
				if x := d.FromFloat(f); m.Op().Accepts(d) {
					assert.Equal(t, x, scalar.Op(m.Op(), d, d)(m.Identity(d), x, 0), "%v of %v %v", m, d, f)
				}
			}
		}
	}
}
