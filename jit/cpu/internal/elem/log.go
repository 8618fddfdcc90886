package elem

import "math"

// A logarithm splits x into 2^k (1 + f), with 1 + f between √½ and √2. Adding the distance from the bits of √½ to those
// of 1 carries into the exponent at just the right place.
const (
	rootHalf32, one32 = 0x3f3504f3, 0x3f800000
	rootHalf64, one64 = 0x3fe6a09e667f3bcd, 0x3ff0000000000000

	log10Of2High = 0x1.34413509f6p-2 // short enough for its product with k to be exact
)

// exponentF32 gives k, and fractionF32 gives f, for a positive normal x.
func exponentF32(x float32) float32 { return float32((BitcastF32(x) - rootHalf32) >> 23) }
func fractionF32(x float32) float32 {
	return BitcastI32((BitcastF32(x)-rootHalf32)&(1<<23-1)+rootHalf32) - 1
}

// normalF64 scales a subnormal up, which exponentF64 allows for.
func normalF64(x float64) uint64 {
	return math.Float64bits(Mul(x, WhereF64(bit(x < 0x1p-1022), 0x1p54, 1))) + (one64 - rootHalf64)
}

// exponentF64 turns the exponent field into a float by making it the last bits of 2^52.
func exponentF64(x float64) float64 {
	biased := math.Float64frombits(normalF64(x)>>52 | math.Float64bits(0x1p52))
	return biased - WhereF64(bit(x < 0x1p-1022), 0x1p52+1023+54, 0x1p52+1023)
}

func fractionF64(x float64) float64 {
	return math.Float64frombits(normalF64(x)&(1<<52-1)+rootHalf64) - 1
}

// shortfallF32 is f - log(1 + f), through the series of 2 atanh s, where s = f / (2 + f) and |s| < 0.1716.
func shortfallF32(f float32) float32 {
	s := f / (2 + f)
	z := Mul(s, s)
	return Mul(s, f-Mul(z, mad(mad(z, 0.298718363, 0.399775379), z, 0.666667764)))
}

func shortfallF64(f float64) float64 {
	s := f / (2 + f)
	z := Mul(s, s)
	return Mul(s, f-Mul(z, horner(z, 0.147960748202418909, 0.153140387368310359, 0.181835647597851783,
		0.222221985654079873, 0.285714287424575822, 0.399999999994143914, 0.666666666666673445)))
}

// logSplitF32 is log(2^k (1 + f)) + extra, where extra is small.
func logSplitF32(k, f, extra float32) float32 {
	return mad(k, ln2High32, f-(shortfallF32(f)-mad(k, math.Ln2-ln2High32, extra)))
}

func logPlusF64(x, extra float64) float64 {
	k := exponentF64(x)
	f := fractionF64(x)
	return logEdgesF64(x, mad(k, ln2High64, f-(shortfallF64(f)-mad(k, math.Ln2-ln2High64, extra))))
}

// logEdgesF32 gives y, the logarithm of x, unless x is not positive and finite.
func logEdgesF32(x, y float32) float32 {
	if !(x <= math.MaxFloat32) {
		y = x
	}
	if x <= 0 {
		y = math.Float32frombits(sign32 | infinity32)
	}
	if x < 0 {
		y = math.Float32frombits(nan32)
	}
	return y
}

func logEdgesF64(x, y float64) float64 {
	if !(x <= math.MaxFloat64) {
		y = x
	}
	if x <= 0 {
		y = math.Float64frombits(sign64 | infinity64)
	}
	if x < 0 {
		y = math.Float64frombits(nan64)
	}
	return y
}

// LogF32 is the natural logarithm.
func LogF32(x float32) float32 {
	normal := x
	scaled := float32(0)
	if x < 0x1p-126 {
		normal = Mul(x, 0x1p25)
		scaled = 25
	}
	return logEdgesF32(x, logSplitF32(exponentF32(normal)-scaled, fractionF32(normal), 0))
}

// LogF64 is the natural logarithm.
func LogF64(x float64) float64 { return logPlusF64(x, 0) }

// Log2F64 is exact at powers of two.
func Log2F64(x float64) float64 {
	f := fractionF64(x)
	return logEdgesF64(x, mad(f-shortfallF64(f), math.Log2E, exponentF64(x)))
}

// Log10F64 is exact at powers of ten.
func Log10F64(x float64) float64 {
	k := exponentF64(x)
	f := fractionF64(x)
	low := mad(f-shortfallF64(f), math.Log10E, Mul(k, math.Ln2/math.Ln10-log10Of2High))
	return logEdgesF64(x, mad(k, log10Of2High, low))
}

// log1pNormalF32 is for a finite x above -1. It takes the logarithm of 1 + x, and adds what rounding that sum lost.
func log1pNormalF32(x float32) float32 {
	sum := 1 + x
	return logSplitF32(exponentF32(sum), fractionF32(sum), (x-(sum-1))/sum)
}

// Log1pF32 is log(1 + x).
func Log1pF32(x float32) float32 {
	return WhereF32(bit(x == 0), x, logEdgesF32(1+x, log1pNormalF32(x)))
}

// Log1pF64 is Log1pF32 for f64.
func Log1pF64(x float64) float64 {
	sum := 1 + x
	return WhereF64(bit(x == 0), x, logPlusF64(sum, (x-(sum-1))/sum))
}

// From hyperbolicFar on, x + √(x² ± 1) is 2x, and the square could overflow.
const hyperbolicFar = 0x1p28

// logOfHyperbolic is log(1 + near), or log 2x if x is far.
func logOfHyperbolic(x, near float64) float64 {
	far := bit(x > hyperbolicFar)
	return Log1pF64(WhereF64(far, x-1, near)) + WhereF64(far, math.Ln2, 0)
}

// AsinhF64 is the inverse hyperbolic sine.
func AsinhF64(x float64) float64 {
	a := AbsF64(x)
	square := Mul(a, a)
	return signedF64(logOfHyperbolic(a, a+square/(1+Sqrt(1+square))), x)
}

// AcoshF64 is the inverse hyperbolic cosine.
func AcoshF64(x float64) float64 {
	t := x - 1
	return WhereF64(bit(x < 1), math.Float64frombits(nan64), logOfHyperbolic(x, t+Sqrt(mad(t, t, t+t))))
}

// AtanhF64 is the inverse hyperbolic tangent.
func AtanhF64(x float64) float64 {
	a := AbsF64(x)
	return signedF64(Mul(0.5, Log1pF64((a+a)/(1-a))), x)
}
