package elem

import "math"

// An exponential is 2^k (1 + expm1(r)), where k is whole and r = x - k ln 2 is at most ln 2 / 2 in magnitude.
// Adding a rounder to x / ln 2 rounds it to k, and leaves k in the last bits of the sum. These rounders also add twice
// the exponent's bias, so that those bits split into the exponent fields of two factors of 2^k, neither of which overflows.
const (
	rounder32, expRounder32 = 0x1.8p23, rounder32 + 2*127
	rounder64, expRounder64 = 0x1.8p52, rounder64 + 2*1023

	// The high parts of ln 2 are short enough for their products with k to be exact.
	ln2High32 = 0x1.62e4p-1
	ln2High64 = 0x1.62e42fefa2p-1
)

// expm1NearF32 is for |r| ≤ 0.347, as is expTailF64.
func expm1NearF32(r float32) float32 {
	p := fused(r, 0.00138827121, 0.00836665053)
	p = fused(p, r, 0.0416672016)
	p = fused(p, r, 0.166665427)
	p = fused(p, r, 0.499999981)
	return fused(Mul(r, r), p, r)
}

// expTailF64 is e^r - 1 - r.
func expTailF64(r float64) float64 {
	return Mul(Mul(r, r), horner(r, 2.08756704179715771e-9, 2.51092015570676346e-8, 2.75574022642390892e-7,
		2.75572437873428819e-6, 2.48015871721207631e-5, 1.9841269886492194e-4, 1.38888888889630247e-3,
		8.33333333332150858e-3, 4.16666666666665066e-2, 0.166666666666666767, 0.5))
}

// lessLn2F32 is x - k ln 2.
func lessLn2F32(x, k float32) float32 { return fused(k, ln2High32-math.Ln2, fused(k, -ln2High32, x)) }

// expOfSum is e^(high + low), for a small low. It keeps what its large sum rounds away, and so rounds almost correctly.
func expOfSum(high, low float64) float64 {
	sum := 1 + high
	return sum + (high - (sum - 1) + (low + expTailF64(high+low)))
}

// expOfRest is e^(x - k ln 2).
func expOfRest(x, k float64) float64 {
	return expOfSum(x-Mul(k, ln2High64), Mul(k, ln2High64-math.Ln2))
}

// scaledExpF32 is 2^k e^r, where rounded is k + expRounder32.
func scaledExpF32(r, rounded float32) float32 {
	fields := math.Float32bits(rounded)
	half := fields >> 1
	scale := math.Float32frombits(half << 23)
	return Mul(fused(expm1NearF32(r), scale, scale), math.Float32frombits((fields-half)<<23))
}

// scaleF64 is y 2^k, where rounded is k + expRounder64.
func scaleF64(y, rounded float64) float64 {
	fields := math.Float64bits(rounded)
	half := fields >> 1
	return Mul(Mul(y, math.Float64frombits(half<<52)), math.Float64frombits((fields-half)<<52))
}

// ExpF32 is e^x. It bounds k rather than x, which takes one instruction: the remainder then overflows, or stays NaN.
func ExpF32(x float32) float32 {
	return expAtF32(x, BitcastI32(Minimum(BitcastF32(fused(x, math.Log2E, expRounder32)), BitcastF32(expRounder32+128))))
}

// expFallingF32 is e^-x, for an x that is not negative.
func expFallingF32(x float32) float32 { return expAtF32(-x, fused(x, -math.Log2E, expRounder32)) }

func expAtF32(x, rounded float32) float32 {
	y := scaledExpF32(lessLn2F32(x, rounded-expRounder32), rounded)
	if x < -104 {
		return 0
	}
	return y
}

// ExpF64 is e^x.
func ExpF64(x float64) float64 {
	x = atLeast(atMost(x, 710), -746)
	rounded := mad(x, math.Log2E, expRounder64)
	return scaleF64(expOfRest(x, rounded-expRounder64), rounded)
}

// expPlusF64 is e^(x + extra), where extra is what rounding took from x.
func expPlusF64(x, extra float64) float64 {
	bounded := atLeast(atMost(x, 710), -746)
	rounded := mad(bounded, math.Log2E, expRounder64)
	k := rounded - expRounder64
	return scaleF64(expOfSum(bounded-Mul(k, ln2High64), mad(k, ln2High64-math.Ln2, WhereF64(bit(x == bounded), extra, 0))), rounded)
}

// Exp2F32 is 2^x.
func Exp2F32(x float32) float32 {
	x = atLeast(atMost(x, 129), -151)
	rounded := x + expRounder32
	return scaledExpF32(Mul(x-(rounded-expRounder32), math.Ln2), rounded)
}

// Exp2F64 is 2^x.
func Exp2F64(x float64) float64 {
	x = atLeast(atMost(x, 1025), -1076)
	rounded := x + expRounder64
	return scaleF64(expOfSum(Mul(x-(rounded-expRounder64), math.Ln2), 0), rounded)
}

// Expm1F64 is e^x - 1, as 2^k expm1(r) + (2^k - 1). It works with halves of those terms, since 2^k may overflow.
func Expm1F64(x float64) float64 {
	x = atLeast(atMost(x, 710), -40)
	rounded := mad(x, math.Log2E, expRounder64)
	k := rounded - expRounder64
	high := x - Mul(k, ln2High64)
	low := Mul(k, ln2High64-math.Ln2)
	half := scaleF64(0.5, rounded)
	y := Mul(2, mad(half, low+expTailF64(high+low), mad(half, high, half-0.5)))
	return WhereF64(bit(AbsF64(x) < 0x1p-54), x, y)
}

// TanhF32 is t / (t + 2), where t = expm1(2x).
func TanhF32(x float32) float32 {
	twice := Mul(2, atMost(AbsF32(x), 10))
	rounded := fused(twice, math.Log2E, rounder32+127)
	scale := math.Float32frombits(math.Float32bits(rounded) << 23)
	t := fused(scale, expm1NearF32(lessLn2F32(twice, rounded-(rounder32+127))), scale-1)
	return signedF32(t/(t+2), x)
}

// TanhF64 is TanhF32 for f64.
func TanhF64(x float64) float64 {
	t := Expm1F64(Mul(2, atMost(AbsF64(x), 22)))
	return signedF64(t/(t+2), x)
}

// halfExp is e^x / 2, which may be finite where e^x is not.
func halfExp(x float64) float64 {
	x = atMost(x, 711)
	rounded := mad(x, math.Log2E, expRounder64)
	return scaleF64(expOfRest(x, rounded-expRounder64), rounded-1)
}

// SinhF64 is the hyperbolic sine.
func SinhF64(x float64) float64 {
	a := AbsF64(x)
	if a > 22 {
		return signedF64(halfExp(a), x)
	}
	t := Expm1F64(a)
	return signedF64(Mul(0.5, t+t/(t+1)), x)
}

// CoshF64 is the hyperbolic cosine.
func CoshF64(x float64) float64 {
	half := halfExp(AbsF64(x))
	return half + 0.25/half
}

// SigmoidF32 exponentiates only negative numbers, so nothing overflows.
func SigmoidF32(x float32) float32 {
	e := expFallingF32(AbsF32(x))
	return WhereF32(bit(x < 0), e, 1) / (1 + e)
}

// SigmoidF64 is SigmoidF32 for f64.
func SigmoidF64(x float64) float64 {
	e := ExpF64(-AbsF64(x))
	return WhereF64(bit(x < 0), e, 1) / (1 + e)
}

// SoftplusF32 is log(1 + e^x).
func SoftplusF32(x float32) float32 {
	return WhereF32(bit(x > 0), x, 0) + log1pNormalF32(expFallingF32(AbsF32(x)))
}

// SoftplusF64 is SoftplusF32 for f64.
func SoftplusF64(x float64) float64 { return LogAddExpF64(x, 0) }

// LogAddExpF64 is log(e^a + e^b). Equal infinities have no difference.
func LogAddExpF64(a, b float64) float64 {
	return Maximum(a, b) + Log1pF64(ExpF64(WhereF64(bit(a == b), 0, -AbsF64(a-b))))
}
