package cpu

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
)

func tabulate(d dtype.DType, n int, f func(i int) float64) *array.Array {
	a := array.New(d, array.Shape{n})
	for i := range n {
		a.Set(i, d.FromFloat(f(i)))
	}
	return a
}

func noise(d dtype.DType, n int) *array.Array {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	return tabulate(d, n, func(int) float64 { return 4 * random.NormFloat64() })
}

// An expectation gives each element of an output, within a tolerance.
type expectation struct {
	output    *array.Array
	tolerance float64
	element   func(i int) float64
}

// check runs a kernel, and requires the same bits however it is cut and whichever executor runs it.
func (s *sketch) check(t *testing.T, expectations ...expectation) {
	results := s.portable(1)
	for _, e := range expectations {
		got := results[s.buffer(e.output)]
		for i := range got.Shape.Size() {
			if want := e.element(i); got.Float(i) != want && !(math.Abs(got.Float(i)-want) <= e.tolerance) {
				require.Failf(t, "wrong result", "buffer %d, element %d: want %v, got %v", s.buffer(e.output), i, want, got.Float(i))
			}
		}
	}
	requireSame(t, results, s.portable(7))
	s.agreesNatively(t, results)
}

func eachAxis(t *testing.T, test func(t *testing.T, lanes kernel.Axis)) {
	t.Parallel()
	t.Run("lanes along columns", func(t *testing.T) { test(t, kernel.AlongCols) })
	t.Run("lanes along rows", func(t *testing.T) { test(t, kernel.AlongRows) })
}

func over(from, to int, first float64, combine func(total float64, i int) float64) float64 {
	for i := from; i < to; i++ {
		first = combine(first, i)
	}
	return first
}

func sum(from, to int, term func(i int) float64) float64 {
	return over(from, to, 0, func(total float64, i int) float64 { return total + term(i) })
}

func TestViewsAndLimits(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		const rows, cols, n = 530, 290, 530 * 290
		x := noise(dtype.BF16, n)
		s := newSketch(lanes, table(rows, cols))
		i := s.sweep()
		lane, laneOf := s.col, func(i int) int { return i % cols }
		if lanes == kernel.AlongRows {
			lane, laneOf = s.row, func(i int) int { return i / cols }
		}
		regroup := func(v, by *kernel.Value) *kernel.Value {
			return s.at(s.add(kernel.Quot, s.Index, v, by), 100, s.add(kernel.Rem, s.Index, v, by))
		}
		padded := func(index, limit int) float64 {
			if index < 0 || index >= limit {
				return 0
			}
			return x.Float(index)
		}
		view := func(element func(i int) float64, indexAndLimit ...*kernel.Value) expectation {
			return expectation{s.output(n, i, s.load(x, indexAndLimit...)), 0, element}
		}
		s.check(t,
			view(func(i int) float64 { return x.Float(i%cols*rows + i/cols) }, s.at(s.col, rows, s.row)),
			view(func(i int) float64 { return x.Float(laneOf(i)/5*100 + laneOf(i)%5) }, regroup(lane, s.index(5))),
			view(func(i int) float64 { return x.Float(laneOf(i)/37*100 + laneOf(i)%37) }, regroup(lane, s.argument(s.Index, 37))),
			view(func(i int) float64 { return padded(laneOf(i)-9, 270) }, s.at(lane, 1, s.index(-9)), s.index(270)),
			view(func(i int) float64 { return padded(500-2*laneOf(i), 400) }, s.at(lane, -2, s.index(500)), s.index(400)),
			view(func(i int) float64 { return padded(int(x.Float(i)), 3) }, s.apply(op.Cast, s.Index, s.load(x, i)), s.index(3)),
		)
	})
}

func TestSelectionsByPosition(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		const rows, cols = 5, 600
		x := noise(dtype.F64, rows*cols)
		s := newSketch(lanes, table(rows, cols))
		i, diagonal := s.sweep(), s.at(s.row, 140, s.index(3))
		piece := func(o op.Op) *kernel.Value { return s.apply(o, dtype.F64, s.load(x, i)) }
		choose := func(o op.Op, a, b, yes, no *kernel.Value) *kernel.Value {
			return s.apply(op.Select, dtype.F64, s.apply(o, dtype.Bool, a, b), yes, no)
		}
		left := choose(op.Le, s.col, diagonal, piece(op.Tanh), piece(op.Atan))
		right := choose(op.Lt, s.index(590), s.col, s.constant(dtype.F64, 7), choose(op.Le, s.index(400), s.col, piece(op.Sin), piece(op.Neg)))
		s.check(t, expectation{s.output(rows*cols, i, choose(op.Lt, s.col, s.index(300), left, right)), 1e-14, func(i int) float64 {
			switch row, col := i/cols, i%cols; {
			case col < 300 && col <= 140*row+3:
				return math.Tanh(x.Float(i))
			case col < 300:
				return math.Atan(x.Float(i))
			case col < 400:
				return -x.Float(i)
			case col <= 590:
				return math.Sin(x.Float(i))
			}
			return 7
		}})
	})
}

func TestShortRowsInLanesAreTransposedWhole(t *testing.T) {
	for _, cols := range []int{4, 7, 21} {
		t.Run(fmt.Sprint(cols), func(t *testing.T) {
			t.Parallel()
			// The last block has fewer rows than a square. The operand is read backward, and the result has gaps.
			const rows, gap = 130, 3
			x, y := noise(dtype.F32, rows*cols), noise(dtype.F32, rows*(cols+gap))
			s := newSketch(kernel.AlongRows, table(rows, cols))
			from, to := s.at(s.row, -cols, s.index((rows-1)*cols)), s.at(s.row, cols+gap, s.index(1))
			s.sweep()
			to = s.add(kernel.Offset, s.Index, to, s.col)
			s.sink(kernel.Store, 0, y, to, s.apply(op.Maximum, dtype.F32, s.load(x, s.add(kernel.Offset, s.Index, from, s.col)), s.load(y, to)))
			require.Equal(t, 3, strings.Count(Source(&s.Kernel), "transpose("))
			s.check(t, expectation{y, 0, func(i int) float64 {
				if row, col := i/(cols+gap), i%(cols+gap)-1; 0 <= col && col < cols {
					return max(y.Float(i), x.Float((rows-1-row)*cols+col))
				}
				return y.Float(i)
			}})
		})
	}
}

func TestLaterSweepsUseReductionsAndKeptValues(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		for _, cols := range []int{35, 299} {
			const rows = 70
			x := noise(dtype.F32, rows*cols)
			s := newSketch(lanes, table(rows, cols))
			i := s.sweep()
			loaded := s.load(x, i)
			greatest := s.combine(kernel.Reduce, op.Max, loaded)
			s.phase()
			s.sweep()
			e := s.apply(op.Exp, dtype.F32, s.apply(op.Sub, dtype.F32, loaded, greatest))
			total := s.combine(kernel.Reduce, op.Sum, e)
			s.phase()
			scale := s.apply(op.Div, dtype.F32, s.constant(dtype.F32, 1), total)
			s.sweep()
			s.sink(kernel.Store, 0, x, i, s.apply(op.Mul, dtype.F32, e, scale))
			s.check(t, expectation{x, 1e-6, func(i int) float64 {
				return 1 / sum(i/cols*cols, (i/cols+1)*cols, func(j int) float64 { return math.Exp(x.Float(j) - x.Float(i)) })
			}})
		}
	})
}

func TestEveryMonoidOverParts(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		const rows, cols, partCols, parts = 3, 700, 300, 3
		s := newSketch(lanes, kernel.Domain{Rows: rows, Cols: cols, PartCols: partCols, BandRows: 1})
		i := s.sweep()
		var totals []*kernel.Value
		var expectations []expectation
		var upTo []func(i int) float64
		for _, d := range []dtype.DType{dtype.I64, dtype.F32, dtype.F64} {
			for _, m := range []op.Monoid{op.Sum, op.Prod, op.Max, op.Min} {
				combine := combinations[m]
				x := noise(d, rows*cols)
				if m == op.Prod {
					x = tabulate(d, rows*cols, func(i int) float64 { return map[bool]float64{true: 2, false: -1}[i%41 == 0] })
				}
				prefix := func(i int) float64 {
					first := i - i%cols%partCols
					return over(first+1, i+1, x.Float(first), func(total float64, j int) float64 { return combine(total, x.Float(j)) })
				}
				loaded := s.load(x, i)
				totals, upTo = append(totals, s.combine(kernel.Reduce, m, loaded)), append(upTo, prefix)
				expectations = append(expectations, expectation{s.output(rows*cols, i, s.combine(kernel.Scan, m, loaded)), 1e-4, prefix})
			}
		}
		s.phase()
		for j, total := range totals {
			expectations = append(expectations, expectation{s.output(rows*parts, s.at(s.row, parts, s.add(kernel.Part, s.Index)), total), 1e-4,
				func(i int) float64 { return upTo[j](i/parts*cols + min(cols, (i%parts+1)*partCols) - 1) }})
		}
		s.check(t, expectations...)
	})
}

func TestLongSumsOfF32StayAccurate(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		const n = 1 << 19
		s := newSketch(lanes, table(1, n))
		i, tenth := s.sweep(), s.argument(dtype.F32, 0.1)
		running := s.output(n, i, s.combine(kernel.Scan, op.Sum, tenth))
		total := s.combine(kernel.Reduce, op.Sum, tenth)
		s.phase()
		s.check(t,
			expectation{running, 1e-6 * n / 10, func(i int) float64 { return float64(i+1) / 10 }},
			expectation{s.output(1, s.row, total), 1e-6 * n / 10, func(int) float64 { return n / 10.0 }})
	})
}

func TestAcrossGivesEachBandItsTotals(t *testing.T) {
	t.Parallel()
	const rows, cols, bandRows = 300, 300, 128
	x := noise(dtype.F32, rows*cols)
	s := newSketch(kernel.AlongCols, kernel.Domain{Rows: rows, Cols: cols, PartCols: cols, BandRows: bandRows})
	totals := s.sink(kernel.Across, op.Sum, noise(dtype.F32, 3*cols), s.load(x, s.sweep()))
	s.check(t, expectation{totals, 1e-4, func(i int) float64 {
		return sum(i/cols*bandRows, min(rows, (i/cols+1)*bandRows), func(row int) float64 { return x.Float(row*cols + i%cols) })
	}})
}

func TestRaggedRowsShareOperandsAndTotals(t *testing.T) {
	const rows, bandRows, run = 70, 32, 24
	for _, c := range []struct {
		cols   int
		inRuns bool
	}{{10, false}, {50, false}, {299, false}, {70, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			cols, period := c.cols, map[bool]int{true: run, false: c.cols}[c.inRuns]
			x, weights := noise(dtype.F32, rows*cols), noise(dtype.BF16, 3*period)
			s := newSketch(kernel.AlongCols, kernel.Domain{Rows: rows, Cols: cols, PartCols: cols, BandRows: bandRows})
			term, place := s.load(x, s.sweep()), s.col
			if c.inRuns {
				place = s.add(kernel.Rem, s.Index, s.col, s.index(run))
			}
			weight := s.apply(op.Cast, dtype.F32, s.load(weights, s.at(place, 3, s.index(2))))
			dot := s.combine(kernel.Reduce, op.Sum, s.apply(op.Mul, dtype.F32, term, weight))
			s.phase()
			s.sweep()
			if c.inRuns {
				dot = s.apply(op.Add, dtype.F32, dot, s.load(array.New(dtype.F32, array.Shape{run}), s.add(kernel.Rem, s.Index, s.col, s.index(run))))
			}
			totals := s.sink(kernel.Across, op.Sum, noise(dtype.F32, 3*cols), s.apply(op.Mul, dtype.F32, term, dot))
			require.Contains(t, Source(&s.Kernel), "columns")
			s.check(t, expectation{totals, 0.05, func(i int) float64 {
				return sum(i/cols*bandRows, min(rows, (i/cols+1)*bandRows), func(row int) float64 {
					return x.Float(row*cols+i%cols) * sum(0, cols, func(j int) float64 { return x.Float(row*cols+j) * weights.Float(j%period*3+2) })
				})
			}})
		})
	}
}

func TestAtomicsGoInRowMajorOrder(t *testing.T) {
	t.Parallel()
	const rows, cols, bins = 5, 300, 7
	s := newSketch(kernel.AlongCols, kernel.Domain{Rows: rows, Cols: cols, PartCols: 128, BandRows: 1})
	i := s.sweep()
	bin := s.add(kernel.Rem, s.Index, i, s.index(bins))
	var expectations []expectation
	for _, d := range dtype.All[1:] {
		x := noise(d, rows*cols)
		for m, combine := range map[op.Monoid]func(a, b float64) float64{
			op.Sum:  func(a, b float64) float64 { return a + b },
			op.Max:  math.Max,
			op.Last: func(_, b float64) float64 { return b },
		} {
			expectations = append(expectations, expectation{s.sink(kernel.Atomic, m, array.New(d, array.Shape{bins}), bin, s.load(x, i)), 0, func(bin int) float64 {
				return over(0, (rows*cols-bin+bins-1)/bins, 0, func(total float64, iteration int) float64 {
					next := combine(total, x.Float(iteration*bins+bin))
					if d.IsInt() {
						return d.Float(d.FromInt(int64(next)))
					}
					return d.Float(d.FromFloat(next))
				})
			}})
		}
	}
	s.check(t, expectations...)
}

func TestQueuedUpdatesStayInOrder(t *testing.T) {
	t.Parallel()
	const rows, cols, bins = 3, 7*queuedCols + 5, 256
	x, positions := noise(dtype.F32, rows*cols), tabulate(dtype.U8, rows*cols, func(i int) float64 { return float64(i * i % 251) })
	s := newSketch(kernel.AlongCols, table(rows, cols))
	i := s.sweep()
	totals := s.sink(kernel.Atomic, op.Sum, array.New(dtype.F32, array.Shape{bins}), s.apply(op.Cast, s.Index, s.load(positions, i)), s.load(x, i))
	require.True(t, New(nil).Compile(&s.Kernel).Queued)
	var want [bins]float32
	for i := range rows * cols {
		want[positions.At(i)] += float32(x.Float(i))
	}
	s.check(t, expectation{totals, 0, func(bin int) float64 { return float64(want[bin]) }})
}

func TestRowsThatCoresShareOutStayInOrder(t *testing.T) {
	cores := runtime.GOMAXPROCS(4)
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) })
	const rows, cols, bins = 500, 70, 37
	x, positions := noise(dtype.F32, rows*cols), tabulate(dtype.I32, rows, func(i int) float64 { return float64(i * i % bins) })
	// At the second pitch the rows overlap, and cannot be shared out.
	for _, pitch := range []int{2 * cols, cols / 2} {
		s := newSketch(kernel.AlongCols, table(rows, cols))
		position := s.load(positions, s.row)
		start, seen := s.add(kernel.Scale, s.Index, position, s.index(pitch)), s.output(rows, s.row, position)
		terms := s.load(x, s.sweep())
		totals := s.sink(kernel.Atomic, op.Sum, array.New(dtype.F32, array.Shape{bins*pitch + cols}), s.add(kernel.Offset, s.Index, start, s.col), terms)
		require.Equal(t, pitch > cols, New(nil).Compile(&s.Kernel).Shared)
		want := make([]float32, totals.Shape.Size())
		for i := range rows * cols {
			want[int(positions.At(i/cols))*pitch+i%cols] += float32(x.Float(i))
		}
		s.check(t, expectation{totals, 0, func(i int) float64 { return float64(want[i]) }}, expectation{seen, 0, positions.Float})
	}
}

func TestCarriesChangeAllAtOnce(t *testing.T) {
	eachAxis(t, func(t *testing.T, lanes kernel.Axis) {
		const rows, cols, iterations = 20, 300, 9
		x := noise(dtype.F64, rows*cols)
		s := newSketch(lanes, table(rows, cols))
		i := s.sweep()
		args := []*kernel.Value{s.argument(s.Index, iterations), s.constant(dtype.F64, 1), s.load(x, i)}
		a, b := s.value(kernel.Carry, dtype.F64), s.value(kernel.Carry, dtype.F64)
		body, sweep := &kernel.Body{Iteration: s.value(kernel.Iteration, s.Index), Carries: []*kernel.Value{a, b}}, s.list
		s.list = &body.Values
		angle := s.apply(op.Mul, dtype.F64, s.apply(op.Cast, dtype.F64, body.Iteration), s.constant(dtype.F64, 1e6))
		body.Next = []*kernel.Value{s.apply(op.Add, dtype.F64, b, s.apply(op.Sin, dtype.F64, angle)), a}
		s.list = sweep
		loop := s.add(kernel.Loop, 0, args...)
		loop.Body = body
		s.check(t, expectation{s.output(rows*cols, i, s.add(kernel.Exit, dtype.F64, loop)), 1e-8, func(i int) float64 {
			a, b := 1.0, x.Float(i)
			for iteration := range iterations {
				a, b = b+math.Sin(1e6*float64(iteration)), a
			}
			return a
		}})
	})
}

func TestAStoreInPlaceSparesWhatWasLoaded(t *testing.T) {
	t.Parallel()
	const n = 1000
	x, y := noise(dtype.F32, n), tabulate(dtype.F32, n, func(i int) float64 { return float64(i) })
	s := newSketch(kernel.AlongCols, table(1, n))
	i := s.sweep()
	oldX, oldY := s.load(x, i), s.load(y, i)
	s.sink(kernel.Store, 0, x, i, oldY)
	s.sink(kernel.Store, 0, y, i, oldX, s.apply(op.Lt, dtype.Bool, s.constant(dtype.F32, 299), oldY))
	s.check(t, expectation{x, 0, y.Float}, expectation{y, 0, func(i int) float64 { return map[bool]*array.Array{true: x, false: y}[i > 299].Float(i) }})
}

func TestALongKernelSharesItsLoops(t *testing.T) {
	const n = 1000
	chain := func(steps int) *sketch {
		s := newSketch(kernel.AlongCols, table(1, n))
		i := s.sweep()
		// Some of these angles are too large for the quick sine.
		x, rate := s.load(tabulate(dtype.F32, n, func(i int) float64 { return float64(i * i / 64) }), i), s.argument(dtype.F32, 0.25)
		for range steps {
			slope := s.apply(op.Mul, dtype.F32, s.apply(op.Sin, dtype.F32, x), s.apply(op.Cos, dtype.F32, x))
			x = s.apply(op.Add, dtype.F32, x, s.apply(op.Mul, dtype.F32, slope, rate))
		}
		s.output(n, i, x)
		return s
	}
	s := chain(20)
	require.Equal(t, strings.Count(Source(&s.Kernel), "VECTOR_LANES"), strings.Count(Source(&chain(40).Kernel), "VECTOR_LANES"))
	s.agreesNatively(t, s.portable(1))
}

func TestManyStridedAccessesShareTheirLoops(t *testing.T) {
	const rows, width = 203, 40
	x := noise(dtype.F32, rows*width)
	reverse := func(count int) (*sketch, expectation) {
		s, out := newSketch(kernel.AlongCols, table(1, rows)), array.New(dtype.F32, x.Shape)
		row := s.sweep()
		for i := range count {
			s.sink(kernel.Store, 0, out, s.at(row, width, s.index(i)), s.load(x, s.at(row, width, s.index(width-1-i))))
		}
		return s, expectation{out, 0, func(i int) float64 { return x.Float(i/width*width + width - 1 - i%width) }}
	}
	half, _ := reverse(width / 2)
	whole, reversed := reverse(width)
	require.Equal(t, strings.Count(Source(&half.Kernel), "EACH_LANE"), strings.Count(Source(&whole.Kernel), "EACH_LANE"))
	whole.check(t, reversed)
}

func TestALongLaunchStopsBetweenTasks(t *testing.T) {
	const n = 1 << 20
	s := newSketch(kernel.AlongCols, table(1, n))
	ones := s.output(n, s.sweep(), s.constant(dtype.U8, 1))
	var asked atomic.Int64
	err := New(nil).Compile(&s.Kernel).Run(s.domain, [][]byte{ones.Data}, nil, func() error {
		if asked.Add(1) > 2 {
			return context.Canceled
		}
		return nil
	})
	require.ErrorIs(t, err, context.Canceled)
	require.ElementsMatch(t, []byte{0, 1}, slices.Compact(slices.Sorted(slices.Values(slices.Compact(ones.Data)))))
}

func smallLaunch() func() {
	s := newSketch(kernel.AlongCols, table(4, 8))
	i := s.sweep()
	s.output(32, i, s.apply(op.Mul, dtype.F32, s.load(noise(dtype.F32, 32), i), s.argument(dtype.F32, 2)))
	k, buffers := New(nil).Compile(&s.Kernel), [][]byte{s.arrays[0].Data, s.arrays[1].Data}
	return func() { _ = k.Run(s.domain, buffers, s.scalars, never) }
}

func TestASmallLaunchAllocatesNothing(t *testing.T) {
	t.Setenv("TDSL_NATIVE", "")
	require.Zero(t, testing.AllocsPerRun(100, smallLaunch()))
}

func BenchmarkSmallLaunch(b *testing.B) {
	launch := smallLaunch()
	for b.Loop() {
		launch()
	}
}
