package routine

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/plan"
)

var lapack gonum.Implementation

// A factorer serves Solve, Cholesky and LogDet. It works in f64 whatever the operands are.
type factorer struct {
	*plan.Call
	in     []*array.Array
	out    *array.Array
	a, b   []float64
	pivots []int
}

func newFactorer(c *plan.Call, in []*array.Array, out *array.Array) worker {
	f := &factorer{Call: c, in: in, out: out, a: make([]float64, c.N*c.N), pivots: make([]int, c.N)}
	if c.Routine == op.Solve {
		f.b = make([]float64, c.N*c.K)
	}
	return f
}

func (f *factorer) compute(member int) {
	read(f.a, f.in[0], member)
	var result []float64
	switch f.Routine {
	case op.Solve:
		read(f.b, f.in[1], member)
		result = f.solve()
	case op.Cholesky:
		result = f.cholesky()
	default:
		sign, log := f.logDet()
		result = []float64{sign, log}
	}
	for i, x := range result {
		f.out.Set(member*len(result)+i, f.DType.FromFloat(x))
	}
}

func read(matrix []float64, from *array.Array, member int) {
	for i := range matrix {
		matrix[i] = from.Float(member*len(matrix) + i)
	}
}

// hasNaN is asked before each factorisation, because LAPACK skips products with 0 and so can lose a NaN.
func (f *factorer) hasNaN() bool { return slices.ContainsFunc(f.a, math.IsNaN) }

func (f *factorer) factorLU() (regular bool) {
	return lapack.Dgetrf(f.N, f.N, f.a, max(f.N, 1), f.pivots)
}

func (f *factorer) solve() []float64 {
	if f.hasNaN() || !f.factorLU() {
		fillNaN(f.b)
	} else if len(f.b) > 0 {
		lapack.Dgetrs(blas.NoTrans, f.N, f.K, f.a, f.N, f.pivots, f.b, f.K)
	}
	return f.b
}

func (f *factorer) cholesky() []float64 {
	n := f.N
	for i := range n {
		clear(f.a[i*n+i+1 : (i+1)*n])
	}
	if f.hasNaN() || !lapack.Dpotrf(blas.Lower, n, f.a, max(n, 1)) {
		for i := range n {
			fillNaN(f.a[i*n : i*n+i+1])
		}
	}
	return f.a
}

func (f *factorer) logDet() (sign, log float64) {
	if f.hasNaN() {
		return math.NaN(), math.NaN()
	}
	if !f.factorLU() {
		return 0, math.Inf(-1)
	}
	sign = 1
	for i, pivot := range f.pivots {
		diagonal := f.a[i*f.N+i]
		if (pivot != i) != (diagonal < 0) {
			sign = -sign
		}
		// Through Frexp, since math.Log is wrong for subnormals on amd64.
		fraction, exponent := math.Frexp(math.Abs(diagonal))
		log += math.Log(2*fraction) + float64(exponent-1)*math.Ln2
	}
	return sign, log
}

func fillNaN(x []float64) {
	for i := range x {
		x[i] = math.NaN()
	}
}
