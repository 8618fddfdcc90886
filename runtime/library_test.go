package runtime

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/tests/emulator"
)

func floats(d dtype.DType, values ...float64) *array.Array {
	a := array.New(d, array.Shape{len(values)})
	for i, v := range values {
		a.Set(i, d.FromFloat(v))
	}
	return a
}

// operand lays out a batch of matrices with gaps and at an odd offset. Its small integers multiply exactly in any dtype.
func operand(b *builder, d dtype.DType, batch, rows, cols int, transposed, shared bool) (plan.Matrix, *array.Array) {
	m := plan.Matrix{Offset: 3, RowStride: cols + 1, ColStride: 1, BatchStride: (rows + 1) * (cols + 1)}
	if transposed {
		m.RowStride, m.ColStride = 1, rows+1
	}
	values := make([]float64, m.Offset+batch*m.BatchStride)
	for i := range values {
		values[i] = float64((i*i+rows)%7 - 3)
	}
	if shared {
		m.BatchStride = 0
	}
	data := floats(d, values...)
	m.Buffer = b.buffer(plan.Input, len(data.Data))
	return m, data
}

func multiplied(p *plan.Product, a, b *array.Array) []byte {
	at := func(m plan.Matrix, data *array.Array, batch, row, col int) float64 {
		return data.Float(m.Offset + batch*m.BatchStride + row*m.RowStride + col*m.ColStride)
	}
	values := make([]float64, p.Batch*p.M*p.N)
	for i := range values {
		for k := range p.K {
			values[i] += at(p.A, a, i/(p.M*p.N), i/p.N%p.M, k) * at(p.B, b, i/(p.M*p.N), k, i%p.N)
		}
	}
	return floats(p.Result, values...).Data
}

func testProducts(t *testing.T) {
	checkProducts(t, open(t, Options{}), dtype.F16, dtype.BF16, dtype.F32, dtype.F64)
	checkProducts(t, open(t, Options{TF32: true}), dtype.F32)
	checkPrecision(t, open(t, Options{}))
	checkWideProducts(t, open(t, Options{}))
}

// checkWideProducts takes sums that the operands' dtype cannot hold, in a layout that cuBLAS takes for integers too.
func checkWideProducts(t *testing.T, d *Device) {
	for _, element := range []dtype.DType{dtype.F16, dtype.BF16, dtype.I8, dtype.U8} {
		b := build(d)
		p := &plan.Product{DType: element, Result: element.Accumulator(), Batch: 1, M: 16, N: 16, K: 16}
		x := array.New(element, array.Shape{p.M * p.K})
		for i := range p.M * p.K {
			x.Set(i, element.FromInt(int64(i*37%255-127)))
		}
		p.A = plan.Matrix{Buffer: b.buffer(plan.Input, len(x.Data)), RowStride: p.K, ColStride: 1}
		p.B = plan.Matrix{Buffer: b.buffer(plan.Input, len(x.Data)), RowStride: 1, ColStride: p.K}
		p.C = b.buffer(plan.Output, p.M*p.N*p.Result.Size())
		c := call(t, load(t, d, b.with(p)), nil, uploadBytes(t, d, x.Data), uploadBytes(t, d, x.Data))
		require.Equal(t, multiplied(p, x, x), consumeBytes(t, d, c), "%v", element)
	}
}

func checkProducts(t *testing.T, d *Device, dtypes ...dtype.DType) {
	for _, element := range dtypes {
		for layout := range 4 {
			b := build(d)
			p := &plan.Product{DType: element, Result: element, Batch: 1 + layout%3, M: 5, N: 3, K: 7}
			var left, right *array.Array
			p.A, left = operand(b, element, p.Batch, p.M, p.K, layout&1 != 0, false)
			p.B, right = operand(b, element, p.Batch, p.K, p.N, layout&2 != 0, layout == 2)
			p.C = b.buffer(plan.Output, p.Batch*p.M*p.N*element.Size())
			c := call(t, load(t, d, b.with(p)), nil, uploadBytes(t, d, left.Data), uploadBytes(t, d, right.Data))
			require.Equal(t, multiplied(p, left, right), consumeBytes(t, d, c), "%+v", p)
		}
	}
}

// checkPrecision shows that f32 is not rounded to TF32 unasked, and that 16-bit floats are summed in f32.
func checkPrecision(t *testing.T, d *Device) {
	const n, k = 16, 4096
	for element, x := range map[dtype.DType]float64{dtype.F32: 1 + 1./2048, dtype.F16: 1, dtype.BF16: 1} {
		fill := func(size int, v float64) []byte {
			a := array.New(element, array.Shape{size})
			for i := range size {
				a.Set(i, element.FromFloat(v))
			}
			return a.Data
		}
		if emulator.Active() && element != dtype.F32 {
			continue // that would test only the stand-in, and slowly
		}
		b := build(d)
		p := &plan.Product{DType: element, Result: element, Batch: 1, M: n, N: n, K: k}
		p.A = plan.Matrix{Buffer: b.buffer(plan.Input, n*k*element.Size()), RowStride: k, ColStride: 1}
		p.B = plan.Matrix{Buffer: b.buffer(plan.Input, n*k*element.Size()), RowStride: n, ColStride: 1}
		p.C = b.buffer(plan.Output, n*n*element.Size())
		c := call(t, load(t, d, b.with(p)), nil, uploadBytes(t, d, fill(n*k, x)), uploadBytes(t, d, fill(n*k, 1)))
		require.Equal(t, fill(n*n, k*x), consumeBytes(t, d, c), "%v", element)
	}
}

// rotation is a plan that multiplies one 3×3 matrix by another on each iteration.
func rotation(d *Device, iterations int) *plan.Plan {
	b := build(d)
	by, start := b.buffer(plan.Input, 36), b.buffer(plan.Input, 36)
	out, next := b.buffer(plan.Output, 36), b.buffer(plan.Temp, 36)
	dense := func(id plan.BufferID) plan.Matrix { return plan.Matrix{Buffer: id, RowStride: 3, ColStride: 1} }
	product := &plan.Product{DType: dtype.F32, Result: dtype.F32, Batch: 1, M: 3, N: 3, K: 3, A: dense(by), B: dense(out), C: next}
	return b.with(&plan.Copy{To: out, From: start}, &plan.Loop{Count: iterations, Steps: []plan.Step{product, &plan.Copy{To: out, From: next}}})
}

var (
	rotateRows = floats(dtype.F32, 0, 1, 0, 0, 0, 1, 1, 0, 0).Data
	unrotated  = floats(dtype.F32, 1, 2, 3, 4, 5, 6, 7, 8, 9).Data
	rotated    = floats(dtype.F32, 4, 5, 6, 7, 8, 9, 1, 2, 3).Data
)

func testProductLoop(t *testing.T) {
	d := open(t, Options{})
	p := load(t, d, rotation(d, 3*100+1))
	inputs := []backend.Buffer{uploadBytes(t, d, rotateRows), uploadBytes(t, d, unrotated)}
	for range 3 {
		require.Equal(t, rotated, consumeBytes(t, d, call(t, p, nil, inputs...)))
	}
}

func testRoutines(t *testing.T) {
	d := open(t, Options{})
	for _, c := range []struct {
		call plan.Call
		args [][]float64
		want []float64
	}{
		{plan.Call{Routine: op.Sort, Batch: 2, N: 3}, [][]float64{{3, 1, 2, 0, -1, 5}}, []float64{1, 2, 3, -1, 0, 5}},
		{plan.Call{Routine: op.Solve, Batch: 1, N: 2, K: 1}, [][]float64{{2, 0, 0, 4}, {6, 2}}, []float64{3, 0.5}},
	} {
		b, step := build(d), c.call
		var inputs []backend.Buffer
		for _, arg := range c.args {
			step.Args = append(step.Args, b.buffer(plan.Input, 4*len(arg)))
			inputs = append(inputs, uploadBytes(t, d, floats(dtype.F32, arg...).Data))
		}
		step.DType, step.Result = dtype.F32, b.buffer(plan.Output, 4*len(c.want))
		p := load(t, d, b.with(&plan.Loop{Count: 3, Steps: []plan.Step{&step}}))
		for range 2 { // the second run makes a graph, if the routine can be in one
			require.Equal(t, floats(dtype.F32, c.want...).Data, consumeBytes(t, d, call(t, p, nil, inputs...)), "%v", step.Routine)
		}
	}
}

func TestProductsWithoutCuBLAS(t *testing.T) {
	onGPU(t, func(t *testing.T) {
		t.Setenv("TDSL_CUBLAS", "none")
		d := open(t, Options{})
		checkProducts(t, d, dtype.F32)
		require.NotZero(t, d.Stats().Compiles)
		testProductLoop(t)
	})
}

// longProduct is a plan that repeats a product whose inner axis tdsl's own kernel cuts up, which takes scratch memory.
func longProduct(t *testing.T, d *Device, iterations int) (run func()) {
	b := build(d)
	p := &plan.Product{DType: dtype.F32, Result: dtype.F32, Batch: 1, M: 2, N: 2, K: 300}
	var left, right *array.Array
	p.A, left = operand(b, p.DType, 1, p.M, p.K, false, false)
	p.B, right = operand(b, p.DType, 1, p.K, p.N, false, false)
	p.C = b.buffer(plan.Output, 16)
	program := load(t, d, b.with(&plan.Loop{Count: iterations, Steps: []plan.Step{p}}))
	inputs := []backend.Buffer{uploadBytes(t, d, left.Data), uploadBytes(t, d, right.Data)}
	return func() {
		require.Equal(t, multiplied(p, left, right), consumeBytes(t, d, call(t, program, nil, inputs...)))
	}
}

func TestProductsThatCuBLASRefuses(t *testing.T) {
	const gemm = "cublasGemmStridedBatchedEx"
	for name, c := range map[string]struct {
		function      string
		status, after int
	}{
		"not supported":  {gemm, 15, 0},
		"failed launch":  {gemm, 13, 0},
		"no workspace":   {"cublasSetWorkspace_v2", 7, 0},
		"no handle":      {"cublasCreate_v2", 1, 0},
		"from a capture": {gemm, 15, 8}, // the second run may time two iterations, and then it captures
	} {
		t.Run(name, func(t *testing.T) {
			emulate(t, emulator.Config{}, func(t *testing.T) {
				var warnings []string
				d := open(t, Options{Warn: func(text string) { warnings = append(warnings, text) }})
				emulator.Fail(c.function, c.status, c.after, -1)
				run := longProduct(t, d, 6)
				run()
				run()
				graphs := emulator.Calls("cuGraphLaunch")
				for range 3 { // they time the loop, capture it and replay it
					run()
				}
				require.Greater(t, emulator.Calls("cuGraphLaunch"), graphs)
				checkProducts(t, d, dtype.F32)
				require.Len(t, warnings, 1)
				require.Contains(t, warnings[0], fmt.Sprintf("cuBLAS status %d", c.status))
			})
		})
	}
}

// A failure of cuBLAS or of a capture is hidden by a slower way, so on a real GPU it must be looked for.
func TestRealGPUTakesTheFastPaths(t *testing.T) {
	if !onRealGPU() {
		t.Skip("needs a GPU, and TDSL_DEVICE=cuda")
	}
	for _, finding := range Diagnose() {
		t.Log(finding.Name+":", finding.Detail)
	}
	d := open(t, Options{Warn: func(text string) { t.Error(text) }})
	g := d.machine.(*gpu)
	if g.device.Clusters && g.compiler.(*jit.Compiler).Clusters() && g.device.Multiprocessors >= 96 {
		require.Equal(t, 8, d.Target().ClusterBlocks)
	}
	if _, err := g.toolkit.findBLAS(); err != nil {
		t.Skip(err)
	}
	_, err := g.toolkit.blas.get()
	require.NoError(t, err)
	checkProducts(t, d, dtype.F16, dtype.BF16, dtype.F32, dtype.F64)
	for name, p := range map[string]*plan.Plan{"kernels": counting(d, 1000), "products": rotation(d, 1000)} {
		program, inputs := load(t, d, p), []backend.Buffer{uploadBytes(t, d, rotateRows), uploadBytes(t, d, unrotated)}
		for range 2 {
			call(t, program, numbers(1), inputs[:len(p.Inputs)]...).Release()
		}
		require.NotNil(t, program.idle[0].queue.loops[0].replays[0].graph, "a loop of %s", name)
	}
}
