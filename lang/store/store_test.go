package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/reference"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/value"
)

// A spy is the reference backend, which is strict about the lives of buffers, and a log of its jobs.
type spy struct {
	backend.Backend
	jobs  []string // the operations of each, and "dying" for each input that it may overwrite
	fault error    // what the next job fails with
}

func (s *spy) Run(ctx context.Context, job backend.Job) ([]backend.Buffer, error) {
	if err := s.fault; err != nil {
		s.fault = nil
		return nil, err
	}
	var words []string
	for _, n := range graph.Order(job.Outputs, func(n *graph.Node) bool { return job.Stored(n) != nil }) {
		if job.Stored(n) == nil && !n.IsView() && !n.IsFree() {
			words = append(words, n.Operation())
		} else if job.Stored(n) != nil && job.Dying != nil && job.Dying(n) {
			words = append(words, "dying")
		}
	}
	s.jobs = append(s.jobs, strings.Join(words, " "))
	return s.Backend.Run(ctx, job)
}

// A fixture is a store on a spy, with some variables.
type fixture struct {
	*Store
	device    *spy
	ops       *numpy.Ops
	variables *Scope
}

func newFixture(t *testing.T) *fixture {
	g := graph.New()
	f := &fixture{device: &spy{Backend: reference.New()}}
	f.Store = New(g, f.device)
	f.ops, f.variables = &numpy.Ops{Graph: g, Float: dtype.F32, Host: f.Store}, f.NewScope()
	t.Cleanup(func() {
		f.Close()
		assert.Zero(t, f.device.Stats().LiveBytes, "bytes that Close left")
	})
	return f
}

func (f *fixture) zeros(size int) *graph.Node {
	return f.Constant(array.New(dtype.F32, array.Shape{size}))
}
func (f *fixture) sum(x *graph.Node) *graph.Node { return f.ops.Reduce(op.Sum, x, []int{0}) }

// set assigns a variable, and returns the array.
func (f *fixture) set(name string, n *graph.Node) *graph.Node {
	f.variables.Set(name, n)
	return n
}

func TestAJobStoresNamedAndCostlyNodesOnItsWay(t *testing.T) {
	f := newFixture(t)
	x := f.set("x", f.ops.Map(op.Cos, f.zeros(4)))
	cheap := f.ops.Map(op.Neg, x)
	total := f.sum(cheap)
	f.set("later", f.ops.Binary(op.Add, cheap, total))
	assert.Equal(t, 4.0, f.ReadAndFree(f.ops.Map(op.Abs, total)).Float(0))
	assert.Equal(t, []bool{true, false, true}, value.Each([]*graph.Node{x, cheap, total}, f.IsStored))
	assert.Equal(t, []string{"dying cos neg reduce.sum abs"}, f.device.jobs)
}

func TestOnlyWhatNoRootReachesIsOverwritten(t *testing.T) {
	f := newFixture(t)
	operands, x := f.NewStack(Held), f.zeros(4)
	operands.Push(value.NewTuple(value.NewRecord(map[string]value.Value{"x": x})))
	f.Compute([]*graph.Node{f.set("y", f.ops.Map(op.Cos, x))})
	operands.Truncate(0)
	f.Read(f.ops.Map(op.Exp, x))
	f.Compute([]*graph.Node{f.set("y", f.ops.Map(op.Sin, x))})
	assert.Equal(t, []string{"cos", "exp", "dying sin"}, f.device.jobs)
	assert.Equal(t, 16, f.device.Stats().LiveBytes)
	assert.PanicsWithError(t, "this array has been freed: no variable held it", func() { f.Read(x) })
}

func TestASmallViewDoesNotKeepALargeArray(t *testing.T) {
	f := newFixture(t)
	x := f.set("x", f.ops.Map(op.Cos, f.zeros(smallBytes)))
	f.set("last", f.ops.Range(x, 0, smallBytes-1, 1))
	f.ComputeNamed()
	assert.Equal(t, 4*smallBytes, f.device.Stats().LiveBytes)
	f.variables.Set("x", nil)
	f.ComputeNamed()
	assert.Equal(t, 4, f.device.Stats().LiveBytes)
}

func TestASliceOfASmallArrayIsReadWithoutAJob(t *testing.T) {
	f := newFixture(t)
	table := reference.FromFloats(dtype.F32, array.Shape{3, 4}, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	small, large := f.set("small", f.ops.Map(op.Neg, f.Constant(table))), f.set("large", f.ops.Map(op.Cos, f.zeros(wholeBytes)))
	f.ComputeNamed()
	f.device.jobs = nil
	part := f.ops.Graph.Slice(small, graph.Window{{Start: 1, Step: 1, Size: 2}, {Start: 3, Step: -2, Size: 2}})
	assert.Equal(t, []float64{-7, -5, -11, -9}, reference.Floats(f.Read(f.ops.Graph.Reshape(part, array.Shape{4}))))
	assert.Empty(t, f.device.jobs)
	assert.Equal(t, 1.0, f.Read(f.ops.Range(large, 0, 5, 1)).Float(0))
	assert.Len(t, f.device.jobs, 1)
}

func TestAFailedJobChangesNothing(t *testing.T) {
	f := newFixture(t)
	y := f.set("y", f.ops.Map(op.Cos, f.zeros(4)))
	f.device.fault = context.Canceled
	assert.PanicsWithValue(t, value.Failure{Err: context.Canceled}, f.ComputeNamed)
	f.Collect()
	checkCounts(t, f)
	assert.Equal(t, 1.0, f.Read(y).Float(0))
}

func TestADerivativeKeepsTheOperandsOfWhatIsStored(t *testing.T) {
	f := newFixture(t)
	older := f.set("older", f.ops.Map(op.Cos, f.zeros(4)))
	variable := f.ops.Mark(older)
	y := f.set("y", f.ops.Map(op.Sin, variable))
	f.KeepHistory([]*graph.Node{variable}, func() {
		f.ComputeNamed()
		assert.True(t, f.IsStored(y) && y.Is(op.Sin) && older.Kind == graph.Input)
	})
	f.Collect()
	assert.Equal(t, graph.Input, y.Kind)
}

func TestABacklogIsForcedUnlessDeferred(t *testing.T) {
	f := newFixture(t)
	x := f.zeros(1)
	f.Defer(func() {
		for range 2 * maxBacklog.nodes {
			x = f.set("x", f.ops.Map(op.Cos, x))
			f.Tidy()
		}
	})
	assert.Empty(t, f.device.jobs)
	f.Tidy()
	assert.True(t, f.IsStored(x))
}

func TestThePiecesOfALongJobAreAlike(t *testing.T) {
	f := newFixture(t)
	x := f.zeros(1)
	for range 7000 {
		x = f.ops.Binary(op.Add, f.ops.Map(op.Abs, f.ops.Map(op.Neg, x)), 1.0)
	}
	assert.Equal(t, 7000.0, f.ReadAndFree(x).Float(0))
	assert.Greater(t, len(f.device.jobs), 20)
	assert.LessOrEqual(t, len(slices.Compact(f.device.jobs)), 3, "the first, the last and all between")
	f.Collect()
	assert.Zero(t, f.device.Stats().LiveBytes)
}

func TestABorrowerSharesBuffersAndCopiesWhatIsPending(t *testing.T) {
	parent := newFixture(t)
	view := parent.set("view", parent.ops.Range(parent.set("x", parent.ops.Map(op.Cos, parent.zeros(4))), 0, 1, 2))
	parent.Freeze()
	fork := New(graph.New(), parent.device)
	defer fork.Close()
	copied := fork.BorrowFrom(parent.Store).Borrow(view)
	fork.Collect()
	assert.Equal(t, 16, parent.device.Stats().LiveBytes)
	assert.Equal(t, []float64{1, 1}, reference.Floats(fork.Read(copied)))
}

// checkCounts compares what the store has kept up step by step with what a full walk from the roots finds.
func checkCounts(t *testing.T, f *fixture) {
	f.countRoots()
	var roots []*graph.Node
	for _, v := range f.variables.All() {
		roots = append(roots, value.Arrays(v)...)
	}
	named, bases := map[*graph.Node]bool{}, map[*graph.Node]bool{}
	for _, n := range roots {
		named[n], bases[n.Base()] = true, true
	}
	for _, stack := range f.roots.stacks {
		roots = append(roots, value.Arrays(value.NewTuple(stack.From(0)...))...)
	}
	live := graph.Order(roots, nil)
	var want backlog
	for _, n := range live {
		require.True(t, f.nodes.isLive(n) && f.nodes.isNamed(n) == named[n], "%v", n)
		if n.Kind == graph.Input && !bases[n] {
			want.bytes += n.Bytes()
		} else if !n.IsView() && !bases[n] {
			want.nodes++
		}
	}
	require.Len(t, slices.DeleteFunc(slices.Collect(f.nodes.entries.all()), func(e *entry) bool { return !e.isLive() }), len(live))
	require.Equal(t, want, f.nodes.backlog)
}

func TestCountsAgreeWithAFullWalk(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	operands, names := f.NewStack(Held), []string{"a", "b", "c", "d"}
	for _, name := range names {
		f.set(name, f.zeros(2))
	}
	var list value.Tuple
	anyName := func() string { return names[random.IntN(len(names))] }
	anyArray := func() *graph.Node { return f.variables.Get(anyName()).(*graph.Node) }
	steps := []func(){
		func() { f.set(anyName(), f.zeros(2)) },
		func() { f.set(anyName(), f.ops.Map(op.Add, anyArray(), anyArray())) },
		func() { f.set(anyName(), f.ops.Broadcast(f.sum(anyArray()), array.Shape{2})) },
		func() { f.set(anyName(), f.ops.Flip(anyArray(), 0)) },
		func() { list = list.Concat(value.NewTuple(anyArray(), anyArray())) },
		func() { list = list.Slice(random.IntN(3)+list.Len()/50, list.Len()) },
		func() { operands.Push(value.NewTuple(list, f.ops.Map(op.Neg, anyArray()))) },
		func() { operands.Truncate(random.IntN(operands.Height() + 1)) },
		func() { f.Read(f.sum(anyArray())) },
		func() { f.ReadAndFree(f.sum(anyArray())) },
		func() { f.Compute([]*graph.Node{anyArray()}) },
		f.Collect,
	}
	run := func(count int) {
		for range count {
			steps[random.IntN(len(steps))]()
			if f.variables.Set("list", list); random.IntN(4) == 0 {
				checkCounts(t, f)
			}
		}
	}
	for range 40 {
		run(60)
		f.KeepHistory([]*graph.Node{f.set(anyName(), f.ops.Mark(anyArray()))}, func() { run(40) })
	}
	f.variables.Clear()
	operands.Truncate(0)
	f.Collect()
	assert.Zero(t, f.device.Stats().LiveBytes)
	assert.Empty(t, f.nodes.entries.pages)
	assert.Empty(t, f.roots.holds)
}

func TestAForceVisitsNoIdleArray(t *testing.T) {
	visits := func(idle int) int {
		f := newFixture(t)
		arrays := value.TupleOf(value.Each(make([]int, idle), func(int) *graph.Node { return f.zeros(1) }))
		f.variables.Set("idle", arrays)
		f.Collect()
		before := f.Visits()
		f.NewStack(Held).Push(arrays)
		f.ReadAndFree(f.set("x", f.ops.Map(op.Cos, arrays.At(0).(*graph.Node))))
		return f.Visits() - before
	}
	assert.Equal(t, visits(10), visits(10_000))
}
