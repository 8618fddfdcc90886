package tdsl_test

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl"
	_ "github.com/tdsl/tdsl/tests/strict"
)

// The tests run on the device that TDSL_DEVICE names, or else on the CPU.
func TestMain(m *testing.M) {
	if os.Getenv("TDSL_DEVICE") == "" {
		os.Setenv("TDSL_DEVICE", "cpu")
	}
	m.Run()
}

// A rig is an engine, with shorthands that fail the test.
type rig struct {
	*tdsl.Engine
	t testing.TB
}

func open(t testing.TB, options tdsl.Options) rig {
	t.Helper()
	e, err := tdsl.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return rig{e, t}
}

func (r rig) compile(script tdsl.Script) *tdsl.Program {
	r.t.Helper()
	p, err := r.Compile(r.t.Context(), script)
	require.NoError(r.t, err)
	r.t.Cleanup(p.Close)
	return p
}

func (r rig) funcOf(p *tdsl.Program, expression string) *tdsl.Func {
	r.t.Helper()
	f, err := p.Func(r.t.Context(), expression)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { runtime.KeepAlive(f) }) // so that the collector does not change the counts of memory
	return f
}

func (r rig) fn(expression string) *tdsl.Func {
	r.t.Helper()
	return r.funcOf(r.compile(tdsl.Script{}), expression)
}

func (r rig) call(expression string, args ...any) *tdsl.Result {
	r.t.Helper()
	return r.fn(expression).Call(r.t.Context(), args...)
}

func (r rig) vector(data ...float32) *tdsl.Tensor {
	r.t.Helper()
	x, err := tdsl.NewTensor(r.Engine, data)
	require.NoError(r.t, err)
	r.t.Cleanup(x.Free)
	return x
}

func (r rig) slice(x *tdsl.Tensor, from, to int) *tdsl.Tensor {
	r.t.Helper()
	view, err := x.Slice(from, to)
	require.NoError(r.t, err)
	return view
}

func (r rig) holds(x *tdsl.Tensor, want ...float32) {
	r.t.Helper()
	var got []float32
	require.NoError(r.t, x.Read(&got))
	require.Equal(r.t, want, got)
}

func scan[T any](t testing.TB, result *tdsl.Result) (value T) {
	t.Helper()
	require.NoError(t, result.Scan(&value))
	return value
}

func as[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	require.True(t, ok, "%T: %v", err, err)
	return e
}

// thrice runs a check often enough that its calls are interpreted, then remembered, then found.
func thrice(check func()) {
	for range 3 {
		check()
	}
}
