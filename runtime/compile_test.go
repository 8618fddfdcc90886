package runtime

import (
	"context"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/tests/emulator"
)

// unrolled is the scaling plan, with a kernel that is long enough to get baseline code.
func unrolled(d *Device) *plan.Plan {
	p := scaling(d, 1)
	p.Steps[0].(*plan.Launch).Kernel.Schedule.Items = 8
	return p
}

// withBaselines runs body where baseline code is allowed, and nothing is in the cache.
func withBaselines(t *testing.T, config emulator.Config, body func(*testing.T)) {
	emulate(t, config, func(t *testing.T) {
		t.Setenv("TDSL_STRICT", "0")
		t.Setenv("TDSL_CACHE", t.TempDir())
		defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(4))
		body(t)
	})
}

func scales(ctx context.Context, t *testing.T, p *Program) {
	t.Helper()
	got, err := evaluate(ctx, p, numbers(2, 3), 4)
	require.NoError(t, err)
	require.Equal(t, []int32{11}, got)
}

func TestOnlyAFirstRunHasBaselineCode(t *testing.T) {
	withBaselines(t, emulator.Config{}, func(t *testing.T) {
		d := open(t, Options{})
		release := emulator.HoldOptimiser()
		defer release()
		p := load(t, d, unrolled(d))
		scales(t.Context(), t, p)
		require.Equal(t, 1, d.Stats().Baselines)

		_, err := evaluate(soon(t), p, numbers(2, 3), 4)
		require.ErrorIs(t, err, context.DeadlineExceeded, "a second run waits for the optimiser")
		warmed := load(t, d, unrolled(d))
		_, err = evaluate(backend.Warming(soon(t)), warmed, numbers(2, 3), 4)
		require.ErrorIs(t, err, context.DeadlineExceeded, "and so does a first that warms")

		release()
		emulator.Fail("cuModuleLoadData", 200, 0, 1)
		_, err = evaluate(t.Context(), p, numbers(2, 3), 4)
		require.ErrorContains(t, err, "kernel test_")
		scales(t.Context(), t, p)
		scales(t.Context(), t, warmed)
		require.Equal(t, 2, emulator.Live()["modules"])
		require.Equal(t, 1, d.Stats().Compiles)
	})
}

func TestTheCacheGetsOnlyOptimisedCode(t *testing.T) {
	withBaselines(t, emulator.Config{}, func(t *testing.T) {
		first := open(t, Options{})
		release := emulator.HoldOptimiser()
		defer release()
		scales(t.Context(), t, load(t, first, unrolled(first)))
		first.PrepareExit(soon(t))

		second := open(t, Options{})
		scales(t.Context(), t, load(t, second, unrolled(second)))
		require.Zero(t, second.Stats().CacheHits)

		release()
		first.PrepareExit(t.Context())
		third := open(t, Options{})
		scales(t.Context(), t, load(t, third, unrolled(third)))
		require.Equal(t, backend.CompilerStats{CacheHits: 1}, third.Stats().CompilerStats)
	})
}

func TestWhatGetsNoBaselineCode(t *testing.T) {
	for name, change := range map[string]func(*plan.Plan){
		"a loop":    func(p *plan.Plan) { p.Steps = []plan.Step{&plan.Loop{Count: 1, Steps: p.Steps}} },
		"long work": func(p *plan.Plan) { p.Steps[0].(*plan.Launch).Bytes = 2 * briefWork },
		"two cores": func(*plan.Plan) { goruntime.GOMAXPROCS(2) },
	} {
		t.Run(name, func(t *testing.T) {
			withBaselines(t, emulator.Config{}, func(t *testing.T) {
				d := open(t, Options{})
				p, trials := unrolled(d), emulator.Calls("nvrtcCompileProgram")
				change(p)
				scales(t.Context(), t, load(t, d, p))
				require.NoError(t, d.Close())
				require.Equal(t, trials+1, emulator.Calls("nvrtcCompileProgram"))
			})
		})
	}
}

func TestBaselineCodeThatNeedsALargerStackIsDropped(t *testing.T) {
	withBaselines(t, emulator.Config{Env: []string{"EMULATED_STACK=2048"}}, func(t *testing.T) {
		d := open(t, Options{})
		release := emulator.HoldOptimiser()
		go func() {
			for emulator.Calls("cuModuleUnload") == 0 && t.Context().Err() == nil {
				goruntime.Gosched()
			}
			release()
		}()
		scales(t.Context(), t, load(t, d, unrolled(d)))
		require.Zero(t, d.Stats().Baselines)
	})
}

// chain is a plan that adds 1 in each of n different kernels, whose buffers have some name.
func chain(d *Device, n int, name string) *plan.Plan {
	b := build(d)
	in, out := b.buffer(plan.Input, 4), b.buffer(plan.Output, 4)
	steps := []plan.Step{&plan.Copy{To: out, From: in}}
	for i := range n {
		step := b.affine(out, out, fixed(1), fixed(1))
		step.Kernel.Schedule.ColThreads, step.Kernel.Buffers[0].Name = 1<<i, name
		steps = append(steps, step)
	}
	return b.with(steps...)
}

func TestKernelsShareUnitsAndAreCachedOneByOne(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		defer goruntime.GOMAXPROCS(goruntime.GOMAXPROCS(2))
		units := func(kernels int, name string) int {
			d := open(t, Options{})
			before := emulator.Calls("nvrtcCompileProgram")
			got, err := evaluate(t.Context(), load(t, d, chain(d, kernels, name)), nil, 10)
			require.NoError(t, err)
			require.Equal(t, []int32{int32(10 + kernels)}, got)
			require.Equal(t, kernels, d.Stats().Compiles)
			return emulator.Calls("nvrtcCompileProgram") - before
		}
		require.Equal(t, 2, units(6, "x"))
		require.Zero(t, units(3, "renamed"))
		require.Equal(t, 1, units(7, "x"))
	})
}

func TestAKernelIsCompiledAloneIfItsUnitFails(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		d := open(t, Options{})
		emulator.Fail("nvrtcCompileProgram", 1, 0, 1)
		load(t, d, chain(d, 6, "x"))
		emulator.Fail("nvrtcCompileProgram", 1, 0, -1)
		_, err := d.Load(chain(d, 7, "x"))
		require.ErrorContains(t, err, "NVRTC_ERROR_OUT_OF_MEMORY")
	})
}

func TestAConstantDoesNotWaitForTheContext(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		require.NoError(t, open(t, Options{}).Close()) // a search for NVRTC would start the context
		d, contexts := open(t, Options{}), emulator.Calls("cuDevicePrimaryCtxRetain")
		x, err := d.Constant(encode([]int32{4}))
		require.NoError(t, err)
		unused, err := d.Constant(encode([]int32{5}))
		require.NoError(t, err)
		require.Equal(t, contexts, emulator.Calls("cuDevicePrimaryCtxRetain"))
		require.False(t, x.Shared())

		b := build(d)
		in := b.buffer(plan.Input, 4)
		b.Outputs = append(b.Outputs, in)
		y := call(t, load(t, d, b.with(b.affine(in, in, fixed(2), fixed(3)))), nil, x)
		require.True(t, x.Shared(), "with the result that took its place")
		x.Release()
		require.Equal(t, []int32{11}, consume(t, d, y))

		unused.Release()
		_, err = fetch(d, unused)
		require.ErrorIs(t, err, errFreed)
		require.Zero(t, d.Stats().LiveBytes)
	})
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
