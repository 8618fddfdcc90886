package elem

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
)

// draw gives lanes that are small numbers in the first half, and in the second any bits or some special number.
func draw(d dtype.DType, n int, random *rand.Rand) *array.Array {
	a := array.New(d, array.Shape{n + Unroll})
	special := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 0x1p31, math.Inf(1), math.Inf(-1), math.NaN()}
	for i := range n {
		switch {
		case i < n/2:
			a.Set(i, d.FromFloat(math.Ldexp(random.NormFloat64(), random.IntN(8))))
		case random.IntN(2) == 0:
			a.Set(i, dtype.Bits(random.Uint64()))
		default:
			a.Set(i, d.FromFloat(special[random.IntN(len(special))]))
		}
	}
	return a
}

func TestWideLoopsAgreeWithGo(t *testing.T) {
	const n, block = 2000, 100
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range functions {
		if f.Op == "quot" || f.Op == "rem" {
			continue // they may not divide by 0
		}
		in := []*array.Array{draw(f.Operand, n, random), draw(f.Operand, n, random), draw(f.Operand, n, random)}
		if f.Op == "where" {
			in[0] = draw(dtype.U8, n, random)
		}
		run := func(loop Loop) *array.Array {
			out := array.New(f.Result, array.Shape{n + Unroll})
			for i := 0; i < n; i += block {
				at := func(a *array.Array) unsafe.Pointer { return unsafe.Pointer(&a.Data[i*a.DType.Size()]) }
				loop(block, at(out), at(in[0]), at(in[1]), at(in[2]))
			}
			return out
		}
		want, got := run(f.Loop), run(f.WideLoop())
		for i := range n {
			if want.At(i) != got.At(i) && !(math.IsNaN(want.Float(i)) && math.IsNaN(got.Float(i))) {
				require.Failf(t, "the loops differ", "%s of %v, %v, %v: want %v, got %v", f.Name, in[0].Float(i), in[1].Float(i), in[2].Float(i), want.Float(i), got.Float(i))
			}
		}
	}
}

// The product has a last digit that only a fused sum keeps.
func TestFusedRoundsOnceWhereItCan(t *testing.T) {
	x := []float32{1 + 0x1p-12, -1}
	want := map[bool]float32{true: 0x1p-11 + 0x1p-24, false: 0x1p-11}[canFuse]
	require.Equal(t, want, fused(x[0], x[0], x[1]))
}

func TestBF16RoundsToNearestAndTiesToEven(t *testing.T) {
	for high := range uint32(1 << 16) {
		for _, low := range []uint32{0, 1, 0x7fff, 0x8000, 0x8001, 0xffff} {
			if x := math.Float32frombits(high<<16 | low); x == x {
				require.EqualValues(t, dtype.BF16.FromFloat(float64(x)), PackBF16(ShortenBF16(x)))
			}
		}
	}
}

func TestPowersThatAFloatHoldsAreExact(t *testing.T) {
	for base := int64(2); base < 60; base++ {
		for n, power := 1, base; power < 1<<53; n, power = n+1, power*base {
			require.Equal(t, float64(power), PowF64(float64(base), float64(n)), "%d ** %d", base, n)
			require.Equal(t, float64(power), PowF64(float64(base*base), float64(n)/2), "%d ** %v", base*base, float64(n)/2)
		}
	}
}
