package tdsl_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl"
)

func TestRun(t *testing.T) {
	var output strings.Builder
	var warnings []string
	r := open(t, tdsl.Options{Warn: func(text string) { warnings = append(warnings, text) }})
	require.NoError(t, r.Run(t.Context(), tdsl.Script{
		Source: `x = arange(arg("n", 2)); print(arg("label", ""), sum(x), stats().device)`,
		Args:   map[string]string{"n": "5", "label": "total", "stpes": "3"},
		Output: &output,
	}))
	require.Equal(t, "total 10 "+r.Device()+"\n", output.String())
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "stpes=3 had no effect")
	require.Zero(t, r.Stats().LiveBytes)
}

func TestFuncsSeeVariablesAndImports(t *testing.T) {
	r := open(t, tdsl.Options{})
	p := r.compile(tdsl.Script{Name: "src/main.tdsl", FS: fstest.MapFS{
		"src/main.tdsl":  {Data: []byte("lib = import(\"lib/a.tdsl\")\nw = load(\"w.csv\")[0] + 1\nfn f(x) = sum(lib.twice(x) * w)\n")},
		"src/lib/a.tdsl": {Data: []byte("one = import(\"b.tdsl\").one\nfn twice(x) = (one() + one()) * x\n")},
		"src/lib/b.tdsl": {Data: []byte("unit = exp([0.0])\nfn one() = unit\n")},
		"w.csv":          {Data: []byte("1,2\n")},
	}})
	for expression, want := range map[string][]float32{
		"f": {10}, "grad(f)": {4, 6}, "lib.twice": {2, 2}, "fn(x) = w": {2, 3}, "exp2": {2, 2}, "f32": {1, 1},
		"vjp(fn(x) = x * x, w)[1]": {4, 6},
		"w = -w; f":                {-10}, // which changes no other Func
	} {
		f := r.funcOf(p, expression)
		thrice(func() {
			var got []float32
			destination := any(&got)
			if strings.HasPrefix(expression, "vjp") {
				destination = []any{&got}
			}
			require.NoError(t, f.Call(t.Context(), []float32{1, 1}).Scan(destination))
			require.Equal(t, want, got, expression)
		})
	}
	_, err := p.Func(t.Context(), "w")
	require.ErrorContains(t, err, `w is the array f32(2,), not a function`)
	p.Close()
	require.Zero(t, r.Stats().LiveBytes)
}

func TestEffectsHappenOnEveryCall(t *testing.T) {
	r := open(t, tdsl.Options{})
	var output strings.Builder
	p := r.compile(tdsl.Script{Output: &output, Source: `
		fn loud(x) { print("called"); return x }
		fn choose(x) { if x[0] > 0 { return x }; return -x }
		fn positive(x) = x[x > 0]
		fn checked(x) { assert(all(x > 0), "negative"); return x }`})
	loud, choose, positive, checked := r.funcOf(p, "loud"), r.funcOf(p, "choose"), r.funcOf(p, "positive"), r.funcOf(p, "checked")
	for _, x := range []float32{1, 1, 1, -1} {
		require.NoError(t, loud.Call(t.Context(), []float32{x}).Scan())
		require.Equal(t, 1.0, scan[float64](t, choose.Call(t.Context(), []float32{x})))
		require.Equal(t, x > 0, len(scan[[]float32](t, positive.Call(t.Context(), []float32{x}))) == 1)
		require.Equal(t, x > 0, checked.Call(t.Context(), []float32{x}).Scan() == nil)
	}
	require.Equal(t, strings.Repeat("called\n", 4), output.String())
}

func TestEachCallHasItsOwnRandomStream(t *testing.T) {
	r := open(t, tdsl.Options{})
	draws := func(source, expression string) (seen []float64) {
		f := r.funcOf(r.compile(tdsl.Script{Source: source}), expression)
		for range 4 {
			seen = append(seen, scan[float64](t, f.Call(t.Context())))
		}
		return seen
	}
	const fresh = "fn() = rand(1, dtype=f64)"
	first := draws("", fresh)
	require.Len(t, slices.Compact(slices.Clone(first)), 4)
	require.Equal(t, first, draws("", fresh))
	require.NotEqual(t, first, draws("seed(1)", fresh))
	require.Len(t, slices.Compact(draws("", "fn() = rand(1, seed=3)")), 1)
	require.Len(t, slices.Compact(draws("fn constant(x) = fn() = x", "constant(rand(1))")), 1)
}

func TestFilesAreConfined(t *testing.T) {
	r := open(t, tdsl.Options{})
	outer := t.TempDir()
	inner, outside := filepath.Join(outer, "inner"), filepath.Join(outer, "outside.csv")
	require.NoError(t, os.Mkdir(inner, 0o700))
	require.NoError(t, os.WriteFile(outside, []byte("1\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(outer, "outside.tdsl"), nil, 0o600))
	t.Chdir(outer)
	run := func(script tdsl.Script, source string) error {
		script.Source, script.Args = source, map[string]string{"outside": outside}
		return r.Run(t.Context(), script)
	}

	for _, source := range []string{`load("outside.csv")`, `save("new.npy", 1)`, `import("outside.tdsl")`} {
		require.ErrorIs(t, run(tdsl.Script{}, source), fs.ErrPermission)
	}
	require.Error(t, run(tdsl.Script{FS: os.DirFS(inner)}, `save("new.npy", 1)`))

	escapes := []string{`load("../outside.csv")`, `load(arg("outside", ""))`, `save("../new.npy", 1)`, `save(arg("outside", ""), [[2]])`, `import("../outside.tdsl")`}
	if os.Symlink(outside, filepath.Join(inner, "link.csv")) == nil {
		escapes = append(escapes, `load("link.csv")`, `save("link.csv", [[2]])`)
	}
	for _, script := range []tdsl.Script{{Folder: inner}, {Folder: inner, FS: fstest.MapFS{}}} {
		for _, source := range escapes {
			require.Error(t, run(script, source), source)
		}
		require.NoError(t, run(script, `save("own.npy", [3]); assert(load("./own.npy") == 3)`))
	}
	require.NoFileExists(t, filepath.Join(outer, "new.npy"))
	require.Equal(t, 1, int(scan[float32](t, r.Load(t.Context(), outside))))

	both := tdsl.Script{Folder: inner, FS: fstest.MapFS{"t.csv": {Data: []byte("4\n")}}}
	require.NoError(t, run(both, `save("t.csv", load("t.csv") + 1); assert(load("t.csv") == 5)`))
	require.ErrorIs(t, run(tdsl.Script{Folder: "absent"}, "x = 1"), fs.ErrNotExist)
	require.ErrorIs(t, run(tdsl.Script{Folder: inner, Name: "absent.tdsl"}, ""), fs.ErrNotExist)
	require.ErrorContains(t, run(tdsl.Script{Name: "outside.tdsl"}, ""), "no Folder or FS")
}

func TestBuiltins(t *testing.T) {
	r := open(t, tdsl.Options{})
	type key struct{}
	errFull, calls, shared, double := errors.New("full"), 0, r.vector(1, 2), r.fn("fn(x) = 2 * x")
	p := r.compile(tdsl.Script{Source: "first = shared()", Builtins: map[string]any{
		"count":  func() int { calls++; return calls },
		"join":   func(separator string, words ...string) string { return strings.Join(words, separator) },
		"ends":   func(x []float64) (float64, []float64, error) { return x[0], x[len(x)-1:], nil },
		"user":   func(ctx context.Context) any { return ctx.Value(key{}) },
		"shared": func() *tdsl.Tensor { return shared },
		"double": func(ctx context.Context, x *tdsl.Tensor) (*tdsl.Tensor, error) { return x, double.Call(ctx, x).Scan(x) },
		"fail":   func() error { return errFull },
		"crash":  func(x []int) int { return x[5] },
	}})
	require.NoError(t, r.vector(9).Read(r.slice(shared, 0, 1)))
	ctx, x := context.WithValue(t.Context(), key{}, "ada"), r.vector(1, 2, 3)
	call := func(body string) *tdsl.Result { return r.funcOf(p, "fn(x) "+body).Call(ctx, x) }
	live := r.Stats().LiveBytes

	require.Equal(t, 210, scan[int](t, call("{ total = 0; for i in range(20) { total += count() }; return total }")))
	require.Equal(t, []string{"a-b", "", "ada"}, scan[[]string](t, call(`= (join("-", "a", "b"), join("-"), user())`)))
	require.Equal(t, 8.0, scan[float64](t, call("{ a, b = ends(2 * x); return a + b }")))
	require.Equal(t, []float32{1, 2, 9, 2}, scan[[]float32](t, call("= concat((first, shared()))")))
	require.Equal(t, []float32{3, 6, 9}, scan[[]float32](t, call("= double(x) + x")))
	require.Empty(t, scan[[]float32](t, call("= double(x[:0])")))

	require.ErrorIs(t, call("= fail()").Scan(), errFull)
	for body, message := range map[string]string{
		"= fail()":                              "<func>:1:9: fail: full",
		"= crash([1])":                          "crash: panic: runtime error: index out of range",
		"= crash(x)":                            "crash: argument 1: cannot scan the array f32(3,) into a Go []int",
		"= count(1)":                            "cannot take 1 arguments",
		"= join()":                              "cannot take 0 arguments",
		"= vmap(double)(x)":                     "vmap",
		"= grad(fn(x) = sum(x * double(x)))(x)": "stop_gradient",
	} {
		require.ErrorContains(t, call(body).Scan(), message)
	}
	require.Equal(t, live, r.Stats().LiveBytes)

	require.ErrorContains(t, r.Run(ctx, tdsl.Script{Builtins: map[string]any{"a b": func() {}}}), "needs a name")
	require.ErrorContains(t, r.Run(ctx, tdsl.Script{Builtins: map[string]any{"f": 1}}), "not a function")
}

func TestErrorsHavePlaces(t *testing.T) {
	r := open(t, tdsl.Options{})
	_, err := r.Compile(t.Context(), tdsl.Script{Name: "m.tdsl", Source: "x = 1\ny = * 2"})
	require.Equal(t, 2, as[*tdsl.Error](t, err).Line)

	p := r.compile(tdsl.Script{Name: "m.tdsl", Source: "fn add(a, b) = a + b\nfn f(a, b) = add(a, b)\nfn pick(x, i) = (x + 1, x[i])"})
	e := as[*tdsl.Error](t, r.funcOf(p, "f").Call(t.Context(), []int{1, 2}, []int{1, 2, 3}).Scan())
	require.EqualError(t, e, "m.tdsl:1:18: shapes (2,) and (3,) do not broadcast")
	require.Contains(t, e.Report, "in add, called at m.tdsl:2:")
	require.EqualError(t, r.funcOf(p, "f").Call(t.Context(), 1).Scan(), "f is missing its argument b")

	pick := r.funcOf(p, "pick")
	thrice(func() {
		require.NoError(t, pick.Call(t.Context(), []float32{1, 2}, []int{1}).Scan())
		e := as[*tdsl.Error](t, pick.Call(t.Context(), []float32{1, 2}, []int{7}).Scan())
		require.Equal(t, []any{3, "index 7 is out of range for an axis of size 2", nil}, []any{e.Line, e.Message, e.Err})
		require.Contains(t, e.Report, "x[i]")
	})
	require.Zero(t, r.Stats().LiveBytes)

	_, err = tdsl.Open(tdsl.Options{Device: "tpu"})
	require.ErrorContains(t, err, `unknown device "tpu"`)
}

func TestUseAfterClose(t *testing.T) {
	r, ctx := open(t, tdsl.Options{}), t.Context()
	p := r.compile(tdsl.Script{})
	f, g, x := r.funcOf(p, "sqrt"), r.fn("sqrt"), r.vector(4)
	scanned, waiting := f.Call(ctx, x), f.Call(ctx, x)
	require.NoError(t, scanned.Scan())
	errs := []error{scanned.Scan()}
	second := func(_ any, err error) error { return err }

	p.Close()
	errs = append(errs, f.Call(ctx, 4).Scan(), second(p.Func(ctx, "sqrt")))
	require.NoError(t, g.Call(ctx, x).Scan())

	require.NoError(t, r.Close())
	errs = append(errs, g.Call(ctx, 4).Scan(), waiting.Scan(new(float32)), r.Run(ctx, tdsl.Script{}), r.Trim(), x.Read(nil),
		r.Load(ctx, "a.npy").Scan(), second(r.Compile(ctx, tdsl.Script{})), second(tdsl.NewTensor(r.Engine, []int{1})),
		second(r.Wrap(nil, tdsl.F32, 0)), second(x.Pointer()), second(x.Slice(0, 1)))
	for i, err := range errs {
		require.ErrorIs(t, err, tdsl.ErrClosed, i)
	}
}

func TestMisuseIsAnError(t *testing.T) {
	var (
		e  *tdsl.Engine
		p  *tdsl.Program
		f  *tdsl.Func
		x  *tdsl.Tensor
		no context.Context
	)
	_, err := p.Func(t.Context(), "sin")
	for _, err := range []error{
		err, e.Run(t.Context(), tdsl.Script{}), e.Close(), f.Call(t.Context()).Scan(), x.Read(nil), new(tdsl.Result).Scan(),
	} {
		require.Error(t, err)
	}
	require.ErrorContains(t, open(t, tdsl.Options{}).fn("sin").Call(no, 1).Scan(), "the context is nil")
	p.Close()
	require.Equal(t, []any{"", tdsl.Stats{}}, []any{e.Device(), e.Stats()})
	require.Equal(t, []any{tdsl.DType(""), []int(nil), "none"}, []any{x.DType(), x.Shape(), x.String()})
}
