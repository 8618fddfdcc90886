package elem

import (
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Sqrt is correctly rounded, since f64 has over twice the digits of f32.
func Sqrt[T float](x T) T { return T(math.Sqrt(float64(x))) }

// Floor rounds down.
func Floor[T float](x T) T { return T(math.Floor(float64(x))) }

// Ceil rounds up.
func Ceil[T float](x T) T { return T(math.Ceil(float64(x))) }

// Round rounds ties to even.
func Round[T float](x T) T { return T(math.RoundToEven(float64(x))) }

// Trunc rounds toward zero.
func Trunc[T float](x T) T { return T(math.Trunc(float64(x))) }

// Maximum propagates NaN, and takes +0 to be greater than -0.
func Maximum[T number](a, b T) T { return max(a, b) }

// Minimum mirrors Maximum.
func Minimum[T number](a, b T) T { return min(a, b) }

// MulAddF64 rounds once.
func MulAddF64(a, b, c float64) float64 { return math.FMA(a, b, c) }

// MulAddF32 rounds once. The product is exact in f64, and a sum rounded to odd can safely be rounded again.
func MulAddF32(a, b, c float32) float32 {
	sum := exactSum(float64(a)*float64(b), float64(c))
	if sum.lo != 0 && !math.IsInf(sum.hi, 0) && math.Float64bits(sum.hi)&1 == 0 {
		return float32(math.Nextafter(sum.hi, math.Copysign(math.Inf(1), sum.lo)))
	}
	return float32(sum.hi)
}

// canFuse says that both executors have an instruction for MulAddF32.
var canFuse = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasFMA

// fused is MulAddF32 where that is one instruction, and mad elsewhere, so a formula that uses it must be accurate either
// way. Random numbers must be the same on every processor, so the functions that they are made with do not use it.
func fused(a, b, c float32) float32 {
	switch {
	case runtime.GOARCH == "arm64":
		return a*b + c // Go makes this the one instruction
	case canFuse:
		return MulAddF32(a, b, c)
	}
	return mad(a, b, c)
}

// WhereF32 chooses between bits, because Go would branch to choose between floats.
func WhereF32(c uint8, a, b float32) float32 {
	return math.Float32frombits(pick(c, math.Float32bits(a), math.Float32bits(b)))
}

// WhereF64 is WhereF32 for f64.
func WhereF64(c uint8, a, b float64) float64 {
	return math.Float64frombits(pick(c, math.Float64bits(a), math.Float64bits(b)))
}

// WhereInt gives a if c, else b.
func WhereInt[T integer](c uint8, a, b T) T { return pick(c, a, b) }

func pick[T integer | uint32 | uint64](c uint8, a, b T) T {
	if c != 0 {
		b = a
	}
	return b
}

// bit gives 1 for true.
func bit(b bool) uint8 { return *(*uint8)(unsafe.Pointer(&b)) }

// horner evaluates a polynomial, given from its highest power down. The derive command writes it out for C.
func horner[T float](x, highest T, coefficients ...T) T {
	for _, c := range coefficients {
		highest = mad(highest, x, c)
	}
	return highest
}

// lastBit is the position of the highest bit in the type of x.
func lastBit[T integer](x T) T { return T(8*unsafe.Sizeof(x) - 1) }
