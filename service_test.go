package tdsl_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl"
	"github.com/tdsl/tdsl/tests/emulator"
)

var calls = flag.Int("calls", 2560, "how many calls TestManyGoroutines makes; the full size is 200000")

func onRealGPU() bool { return os.Getenv("TDSL_DEVICE") != "cpu" && !emulator.Active() }

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the sync.Pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// A workload is three functions that are called on several shapes. Their results are small integers, and so exact.
type workload struct {
	rig
	scale, rows, branch *tdsl.Func
}

var workloadShapes = [][2]int{{1, 8}, {3, 8}, {17, 8}, {64, 8}, {5, 33}, {40, 33}}

func newWorkload(t *testing.T) workload {
	r := open(t, tdsl.Options{})
	p := r.compile(tdsl.Script{Source: `
		offset = [3.0]
		fn scale(x, by) = x * by + offset
		fn rows(x) = sum(grad(fn(x) = sum(x * x))(x), axis=1)
		fn branch(x) { if x[0, 0] > 50 { return -x }; return x }`})
	return workload{r, r.funcOf(p, "scale"), r.funcOf(p, "rows"), r.funcOf(p, "branch")}
}

// call makes one call of each function, on elements that follow from a seed, and checks every result.
func (w workload) call(shape [2]int, seed int) error {
	ctx, data, by := w.t.Context(), make([]float32, shape[0]*shape[1]), float32(4+seed%1000)
	scaled, sums := make([]float32, len(data)), make([]float32, shape[0])
	for i := range data {
		data[i] = float32((seed + i) % 101)
		scaled[i], sums[i/shape[1]] = data[i]*by+3, sums[i/shape[1]]+2*data[i]
	}
	x, err := tdsl.NewTensor(w.Engine, data, shape[:]...)
	if err != nil {
		return err
	}
	defer x.Free()
	var gotScaled, gotSums, gotData []float32
	if err := cmp.Or(
		w.rows.Call(ctx, x).Scan(&gotSums), w.scale.Call(ctx, x, by).Scan(&gotScaled), w.branch.Call(ctx, x).Scan(x), x.Read(&gotData),
	); err != nil {
		return err
	}
	if data[0] > 50 {
		for i := range data {
			data[i] = -data[i]
		}
	}
	if !slices.Equal(scaled, gotScaled) || !slices.Equal(sums, gotSums) || !slices.Equal(data, gotData) {
		w.t.Errorf("a wrong result for the shape %v and the seed %d", shape, seed)
	}
	return nil
}

// tour makes every kind of call, always in the same order.
func (w workload) tour() {
	for _, shape := range workloadShapes {
		assert.NoError(w.t, cmp.Or(w.call(shape, 0), w.call(shape, 60)))
	}
}

func TestManyGoroutines(t *testing.T) { manyGoroutines(t, *calls) }

func manyGoroutines(t *testing.T, calls int) {
	const goroutines, callsEach = 64, 3
	alone := newWorkload(t)
	alone.tour()
	w := newWorkload(t)
	atOnce := func(work func()) {
		var group sync.WaitGroup
		for range goroutines {
			group.Go(work)
		}
		group.Wait()
	}
	half := func() {
		for i := 0; i < calls && !t.Failed(); i += 2 * goroutines * callsEach {
			assert.NoError(t, w.call(workloadShapes[rand.N(len(workloadShapes))], rand.N(1<<20)))
		}
	}
	atOnce(w.tour)
	atOnce(half)
	heap := heapBytes()
	atOnce(half)

	got, one, growth := w.Stats(), alone.Stats(), heapBytes()-heap
	t.Logf("%s: %+v; Go's heap grew by %d bytes in the second half", w.Device(), got, growth)
	require.Equal(t, one.Compiles, got.Compiles)
	require.Equal(t, one.LiveBytes, got.LiveBytes)
	require.LessOrEqual(t, got.ReservedBytes, goroutines*one.ReservedBytes)
	require.Less(t, growth, 4<<20)
}

func TestAChangingNumberCostsNoKernelAndNoMemory(t *testing.T) {
	r := open(t, tdsl.Options{})
	f, x := r.fn("fn(x, rate) = x - rate * [1.0, 2]"), r.vector(0, 0)
	run := func(from, to int) {
		for i := from; i < to; i++ {
			rate := float32(i) + 0.5
			require.Equal(t, []float32{-rate, -2 * rate}, scan[[]float32](t, f.Call(t.Context(), x, rate)))
		}
	}
	run(0, 1)
	before, heap := r.Stats(), heapBytes()
	run(1, 1500)
	after := r.Stats()
	require.Equal(t, []int{before.Compiles, before.LiveBytes, before.PeakBytes, before.SystemAllocs}, []int{after.Compiles, after.LiveBytes, after.PeakBytes, after.SystemAllocs})
	require.Less(t, heapBytes()-heap, 256<<10)
}

// Each staging that is kept holds its literal on the device, which lets this count them.
func TestStagingsAreKeptAndBounded(t *testing.T) {
	r := open(t, tdsl.Options{})
	p := r.compile(tdsl.Script{})
	f := r.funcOf(p, "fn(n) = [n + 0.5] * 2")
	for n := range 600 {
		thrice(func() { require.Equal(t, 2*n+1, int(scan[float32](t, f.Call(t.Context(), n)))) })
		require.Equal(t, 4*min(n+1, 256), r.Stats().LiveBytes)
	}
	p.Close()
	require.Zero(t, r.Stats().LiveBytes)
}

func TestOutOfMemory(t *testing.T) {
	limit, elements := 1<<20, 1<<14
	if onRealGPU() { // let the driver refuse
		limit, elements = 0, 1<<28
	}
	r := open(t, tdsl.Options{Memory: limit})
	fill, first := r.fn("fn(n, x) = full(n, x)"), r.fn("fn(x) = x[0] + x[-1]")
	var held []*tdsl.Tensor
	var err error
	for err == nil {
		held = append(held, nil)
		err = fill.Call(t.Context(), elements, 2.5).Scan(&held[len(held)-1])
	}
	e := as[*tdsl.MemoryError](t, err)
	t.Log(e)
	require.Equal(t, []int{4 * elements, 4 * elements * (len(held) - 1)}, []int{e.Requested, e.Live})
	require.True(t, e.Live <= e.Reserved && e.Reserved <= e.Limit && (limit == 0 || e.Limit == limit), "%+v", *e)
	as[*tdsl.MemoryError](t, r.Run(t.Context(), tdsl.Script{Source: "x = randn(2 ** 40); stats()"}))

	held[0].Free()
	require.Equal(t, 5.0, scan[float64](t, first.Call(t.Context(), held[1])))
	for _, x := range held {
		x.Free()
	}
	require.NoError(t, r.Trim())
	require.Zero(t, r.Stats().ReservedBytes)
	require.Equal(t, 7.0, scan[float64](t, first.Call(t.Context(), scan[*tdsl.Tensor](t, fill.Call(t.Context(), elements, 3.5)))))
}

func TestWhatIsForgottenIsReclaimed(t *testing.T) {
	const array = "arange(4096) + 2" // 32 KiB
	r, ctx := open(t, tdsl.Options{Memory: 256 << 10}), t.Context()
	p := r.compile(tdsl.Script{Source: "fn constant(x) = fn() = x"})
	f := r.funcOf(p, "fn() = "+array)
	for name, forget := range map[string]func() error{
		"tensors":  func() error { return f.Call(ctx).Scan(new(*tdsl.Tensor)) },
		"results":  func() error { f.Call(ctx); return f.Call(ctx).Scan() },
		"funcs":    func() error { _, err := p.Func(ctx, "constant("+array+")"); return err },
		"programs": func() error { _, err := r.Compile(ctx, tdsl.Script{Source: "x = " + array}); return err },
	} {
		for range 20 {
			require.NoError(t, forget(), name)
		}
	}
}

func TestCancellation(t *testing.T) {
	for name, loop := range map[string]string{
		"in the interpreter":     "while true { }",
		"an iteration at a time": "while float(sum(x)) > 0 { x = x / sum(x) }",
		"a staged while":         "x = tile(x, 64); while sum(x) > 0 { x = x / sum(x) }",
		"staged":                 "for i in range(10 ** 12) { x = x / sum(x) + flip(x) * 0.5 }",
		"in lanes":               "x = vmap(fn(v) { while sum(v) > 0 { v = v / sum(v) }; return v })(x.reshape(-1, 4))",
		"elementwise":            "for i in range(10 ** 12) { x = x * x * 0.1 + 0.5 }",
	} {
		t.Run(name, func(t *testing.T) {
			if (name == "elementwise" || name == "in lanes") && emulator.Active() {
				t.Skip("needs a GPU: one launch of this loop is sized for a real one")
			}
			r := open(t, tdsl.Options{})
			f, x := r.fn(fmt.Sprintf("fn(x) { %s; return x }", loop)), r.vector(counting(1024)...)
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Millisecond) // the loops never end by themselves
			defer cancel()
			require.ErrorIs(t, f.Call(ctx, x).Scan(), context.DeadlineExceeded)
			require.NoError(t, x.Read(nil)) // which waits until the device is idle
			require.ErrorIs(t, f.Call(ctx, x).Scan(), context.DeadlineExceeded)
			require.Equal(t, 4*1024, r.Stats().LiveBytes)
			require.Equal(t, 1023*512, int(scan[float64](t, r.call("sum", x))))
		})
	}
}

// Under -race, this fails if the cores report their faults with plain stores.
func TestEveryCoreMeetsABadIndex(t *testing.T) {
	f := open(t, tdsl.Options{}).fn("fn(x) = x[arange(1 << 18) % 2 * 7]")
	for range 10 {
		require.ErrorContains(t, f.Call(t.Context(), counting(2)).Scan(), "index 7 is out of range")
	}
}

func TestCloseStopsCalls(t *testing.T) {
	for _, loop := range []string{"while true { }", "for i in range(10 ** 12) { x = x / sum(x) + flip(x) }"} {
		r, started := open(t, tdsl.Options{}), make(chan struct{}, 2)
		builtins := map[string]any{"start": func() { started <- struct{}{} }}
		f := r.funcOf(r.compile(tdsl.Script{Builtins: builtins}), "fn(x) { start(); "+loop+"; return x }")
		var group sync.WaitGroup
		group.Go(func() { assert.ErrorIs(t, f.Call(t.Context(), counting(64)).Scan(), tdsl.ErrClosed) })
		group.Go(func() {
			script := tdsl.Script{Source: "x = rand(64); start(); " + loop + "; print(x)", Builtins: builtins}
			assert.ErrorIs(t, r.Run(t.Context(), script), tdsl.ErrClosed)
		})
		<-started
		<-started
		require.NoError(t, r.Close())
		group.Wait()
	}
}

func TestACallThatCloseStoppedSaysSoAfterItsDeadlineToo(t *testing.T) {
	r, closed := open(t, tdsl.Options{}), make(chan error, 1)
	ctx := &expiring{Context: t.Context(), done: make(chan struct{})}
	linger := func(call context.Context) {
		go func() { closed <- r.Close() }()
		<-call.Done()
		close(ctx.done)
	}
	assert.ErrorIs(t, r.Run(ctx, tdsl.Script{Source: "linger(); while true { }", Builtins: map[string]any{"linger": linger}}), tdsl.ErrClosed)
	require.NoError(t, <-closed)
}

// An expiring context passes its deadline when the test closes done.
type expiring struct {
	context.Context
	done chan struct{}
}

func (c *expiring) Done() <-chan struct{} { return c.done }

func (c *expiring) Err() error {
	select {
	case <-c.done:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestACallThatOverranFails(t *testing.T) {
	r := open(t, tdsl.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, r.Run(ctx, tdsl.Script{Source: "overrun()", Builtins: map[string]any{"overrun": cancel}}), context.Canceled)
}

func TestCallsTakeTurnsForMemory(t *testing.T) {
	const body = "x = cumsum(full(150000, 1.0) * n); %s return x[-1] + flip(x)[3]" // 600 kB at least
	for name, middle := range map[string]string{
		"pure":           "",
		"reading midway": "assert(x[0] == n); for i in range(12) { assert(x[i] > 0) };",
		"with an effect": "print(x[0]); for i in range(12) { print(x[i]) };",
	} {
		t.Run(name, func(t *testing.T) {
			expression := "fn(n) { " + fmt.Sprintf(body, middle) + " }"
			alone := open(t, tdsl.Options{})
			want := scan[float32](t, alone.call(expression, 2))
			var printed strings.Builder
			r := open(t, tdsl.Options{Memory: alone.Stats().PeakBytes * 5 / 4})
			f := r.funcOf(r.compile(tdsl.Script{Output: &printed}), expression)
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					thrice(func() {
						var got float32
						assert.NoError(t, f.Call(t.Context(), 2).Scan(&got))
						assert.Equal(t, want, got)
					})
				})
			}
			group.Wait()
			require.Equal(t, 8*3*13*strings.Count(middle, "print(x[0])"), strings.Count(printed.String(), "\n"), "no effect happens twice")
		})
	}
}

func TestAResultHoldsMemoryUntilItIsScanned(t *testing.T) {
	r := open(t, tdsl.Options{Memory: 1 << 20})
	f := r.fn("fn() = full(150000, 2.0)")
	first := f.Call(t.Context())
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.Error(t, f.Call(ctx).Scan())
	as[*tdsl.MemoryError](t, f.Call(t.Context()).Scan()) // it does not wait for ever for its own goroutine
	require.NoError(t, first.Scan())
	require.NoError(t, f.Call(t.Context()).Scan())
}
