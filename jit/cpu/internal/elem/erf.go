package elem

import "math"

// ErfF32 is an odd polynomial up to 0.875. From there to 4, where it reaches 1, the eighth root of erfc is a polynomial.
func ErfF32(x float32) float32 {
	a := atMost(AbsF32(x), 4)
	z := Mul(a, a)
	p := fused(z, -0.000620325516, 0.00503218125)
	p = fused(p, z, -0.0267914629)
	p = fused(p, z, 0.112824553)
	p = fused(p, z, -0.376125505)
	p = fused(p, z, 0.128379157)

	u := a - 0.875
	q := fused(u, 0.000133956107, -0.00160393053)
	q = fused(q, u, 0.00369549774)
	q = fused(q, u, 0.0170920594)
	q = fused(q, u, -0.0471839253)
	q = fused(q, u, -0.250810759)
	q = fused(q, u, 0.825634552)
	q = Mul(q, q)
	q = Mul(q, q)
	return signedF32(WhereF32(bit(u < 0), fused(p, a, a), 1-Mul(q, q)), x)
}

// ErfcF32 is e^(-x²) times a polynomial in x / (x + 2), for x up to 10.1, where it reaches 0.
func ErfcF32(x float32) float32 {
	a := atMost(AbsF32(x), 10.1)
	t := 2 / (a + 2)
	u := Mul(Mul(a, 0.5), t)
	p := horner(u, -0.0585056416, 0.1859347, -0.146052098, -0.0255096344, -0.117887867, 0.214594637, 0.486266151,
		-1.25675268, 1)
	// The exponential would magnify the rounding of a², so find what that lost, from a half of a whose square is exact.
	square := Mul(a, a)
	high := math.Float32frombits(math.Float32bits(a) &^ 0xfff)
	lost := mad(a-high, a+high, Mul(high, high)-square)
	y := Mul(Mul(t, p-Mul(p, lost)), expFallingF32(square))
	return WhereF32(bit(x < 0), 2-y, y)
}

// erfNearF64 is an odd polynomial, for |x| ≤ 1.
func erfNearF64(x float64) float64 {
	return mad(x, horner(Mul(x, x),
		5.957176147748911e-11, -1.1372848856791674e-09, 1.4659775274047436e-08, -1.6350312701054695e-07,
		1.6461000484121368e-06, -1.4925595266831182e-05, 0.0001205533111164271, -0.000854832698083379,
		0.0052239776248180145, -0.026866170645076792, 0.11283791670954879, -0.3761263890318375,
		0.1283791670955126), x)
}

// erfcFarF64 is for a ≥ ½. Up to 27.3, where erfc reaches 0, (1 + 2a) e^(a²) erfc a is a polynomial in (a - 4) / (a + 4).
func erfcFarF64(a float64) float64 {
	a = atMost(a, 27.3)
	p := horner((a-4)/(a+4),
		-1.0611894900828448e-08, -1.2329572222914267e-08, 1.0604418377330958e-07, 6.730619152730292e-08,
		-8.229763976738698e-07, 2.992391503597826e-07, 5.7089076752289205e-06, -1.122453306571137e-05,
		-2.4399085911944196e-05, 0.0001506224201357554, -0.00019925668892138262, -0.0007577734312635522,
		0.005031969971981133, -0.0161977340407179, 0.03716751553850536, -0.0663303658134097,
		0.0937328349982728, -0.10103906603626178, 0.0680970542546951, 0.015379652102619152,
		-0.13962111684056253, 0.2329951186255525)
	square := Mul(a, a)
	return Mul((1+p)/mad(2, a, 1), expPlusF64(-square, -productError(a, a)))
}

// ErfF64 is the error function.
func ErfF64(x float64) float64 {
	a := AbsF64(x)
	return signedF64(WhereF64(bit(a < 1), erfNearF64(a), 1-erfcFarF64(a)), x)
}

// ErfcF64 is 1 - erf x.
func ErfcF64(x float64) float64 {
	far := erfcFarF64(AbsF64(x))
	return WhereF64(bit(AbsF64(x) < 0.5), 1-erfNearF64(x), WhereF64(bit(x < 0), 2-far, far))
}
