package runtime

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cpu"
)

func needCompiler(t *testing.T) {
	if _, err := cpu.New(nil).Compiler(); err != nil {
		t.Skip("needs a C compiler: ", err)
	}
	t.Setenv("TDSL_DEVICE", "cpu")
}

func TestLoopsInNativeCode(t *testing.T) {
	needCompiler(t)
	t.Setenv("TDSL_NATIVE", "always")
	t.Run("flat", testLoops)
	t.Run("nested", testNestedLoops)
	t.Run("interrupted", testInterruptedLoops)
}

func TestALoopMovesIntoNativeCode(t *testing.T) {
	needCompiler(t)
	t.Setenv("TDSL_CACHE", t.TempDir())
	const iterations = 50_000
	d := open(t, Options{})
	b := build(d)
	in, out, between := b.buffer(plan.Input, 4), b.buffer(plan.Output, 4), b.buffer(plan.Temp, 4)
	p := load(t, d, b.with(&plan.Copy{To: out, From: in}, &plan.Loop{Count: iterations, Steps: []plan.Step{
		b.affine(between, out, number(0), plan.Scalar{Number: plan.Iteration}), &plan.Copy{To: out, From: between},
	}}))
	want := int32(1)
	for i := range int32(iterations) {
		want = 3*want + i
	}
	// Go asks the context before each step that it starts.
	stepsFromGo := func(ctx context.Context, after int, trip func()) int {
		wire := &tripwire{ctx, after, trip}
		got, err := evaluate(wire, p, numbers(3), 1)
		require.NoError(t, err)
		require.Equal(t, []int32{want}, got)
		return after - wire.left
	}
	compileMidway := func() { <-p.tasks[p.plan.Steps[1].(*plan.Loop).Steps[0]].warm() }
	require.InDelta(t, 1000+betweenTries, stepsFromGo(t.Context(), 1000, compileMidway), 2*betweenTries)
	require.Less(t, stepsFromGo(backend.Warming(t.Context()), 0, nil), 20)
}
