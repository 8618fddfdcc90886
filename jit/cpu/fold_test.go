package cpu

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
)

var combinations = []func(a, b float64) float64{
	op.Sum: func(a, b float64) float64 { return a + b }, op.Prod: func(a, b float64) float64 { return a * b },
	op.Max: func(a, b float64) float64 { return max(a, b) }, op.Min: func(a, b float64) float64 { return min(a, b) },
}

// reduceRows reduces each row of some tables in f32, and says what the results should be.
func (s *sketch) reduceRows(tables []*array.Array, monoids ...op.Monoid) (expectations []expectation) {
	i, cols := s.sweep(), s.domain.Cols
	var totals []*kernel.Value
	for _, x := range tables {
		terms := s.apply(op.Cast, dtype.F32, s.load(x, i))
		for _, m := range monoids {
			totals = append(totals, s.combine(kernel.Reduce, m, terms))
			expectations = append(expectations, expectation{tolerance: 1e-4, element: func(row int) float64 {
				return over(row*cols+1, (row+1)*cols, x.Float(row*cols), func(total float64, j int) float64 { return combinations[m](total, x.Float(j)) })
			}})
		}
	}
	s.phase()
	for j, total := range totals {
		expectations[j].output = s.output(s.domain.Rows, s.row, total)
	}
	return expectations
}

// The length of a row becomes an argument once it has been seen to vary, and that must not show in a result.
func TestShortRowsReduceAlikeInBatchesAndSingly(t *testing.T) {
	for _, cols := range []int{9, 16, 21, 64, 250} {
		t.Run(fmt.Sprint(cols), func(t *testing.T) {
			t.Parallel()
			const rows = 301
			x := tabulate(dtype.F32, rows*cols, func(i int) float64 { return 1 + math.Sin(float64(i*i))/16 })
			batched, single := newSketch(kernel.AlongCols, table(rows, cols)), newSketch(kernel.AlongCols, table(rows, cols))
			single.Cols = single.argument(single.Index, float64(cols))
			for _, s := range []*sketch{batched, single} {
				s.check(t, s.reduceRows([]*array.Array{x}, op.Sum, op.Prod, op.Max, op.Min)...)
			}
			require.Contains(t, Source(&batched.Kernel), "FINISH_FOLD")
			require.NotContains(t, Source(&single.Kernel), "FINISH_FOLD")
			requireSame(t, batched.portable(1), single.portable(1))
		})
	}
}

func TestExtremesHeedSignsInfinitiesAndNaNs(t *testing.T) {
	values := []float64{0, math.Copysign(0, -1), 1.5, -1.5, 3, -3, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(math.NaN(), -1)}
	for _, cols := range []int{5, 37, 300} {
		t.Run(fmt.Sprint(cols), func(t *testing.T) {
			t.Parallel()
			// A row repeats one value, and has another at one place.
			n := len(values)
			element := func(i int) float64 {
				if row := i / cols; i%cols == row*7%cols {
					return values[row%n]
				}
				return values[i/cols/n]
			}
			var tables []*array.Array
			for _, d := range []dtype.DType{dtype.F16, dtype.BF16, dtype.F32} {
				tables = append(tables, tabulate(d, n*n*cols, element))
			}
			s := newSketch(kernel.AlongCols, table(n*n, cols))
			expectations := s.reduceRows(tables, op.Max, op.Min)
			results := s.portable(1)
			for _, e := range expectations {
				requireSame(t, []*array.Array{tabulate(dtype.F32, n*n, e.element)}, results[s.buffer(e.output):])
			}
			s.agreesNatively(t, results)
		})
	}
}
