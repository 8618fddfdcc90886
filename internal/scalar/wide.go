package scalar

import (
	"math"
	"math/big"
	"sync"
)

// A wide number is the sum of two floats, of which lo holds what hi rounded away. It has about 106 bits.
type wide struct{ hi, lo float64 }

var (
	ln2         = wide{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1} // constants are exact, so this is what rounding left
	ln10        = wideLog(10)
	oddInverses = []wide{wide{hi: 1}.div(wide{hi: 5}), wide{hi: 1}.div(wide{hi: 3}), {hi: 1}}

	// halfPi is 2 atan(1/2) + 2 atan(1/3), to enough bits to reduce the largest float.
	halfPi = sync.OnceValue(func() *big.Float {
		return new(big.Float).Mul(precise(2), new(big.Float).Add(atanOfInverse(2), atanOfInverse(3)))
	})
	halfPiParts = sync.OnceValue(func() [3]float64 { return split(halfPi()) })
)

func exactSum(a, b float64) wide {
	hi := a + b
	fromB := hi - a
	return wide{hi, (a - (hi - fromB)) + (b - fromB)}
}

func exactProduct(a, b float64) wide {
	hi := float64(a * b) // the conversion forbids contraction
	return wide{hi, math.FMA(a, b, -hi)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

func (a wide) add(b wide) wide {
	sum := exactSum(a.hi, b.hi)
	return exactSum(sum.hi, sum.lo+a.lo+b.lo)
}

func (a wide) mul(b wide) wide {
	product := exactProduct(a.hi, b.hi)
	return exactSum(product.hi, product.lo+a.hi*b.lo+a.lo*b.hi)
}

func (a wide) div(b wide) wide {
	quotient := a.hi / b.hi
	return exactSum(quotient, a.add(b.mul(wide{hi: -quotient})).hi/b.hi)
}

// odd rounds a to the neighbouring f64 whose last bit is set, so that rounding it again, to f32, is correct.
func (a wide) odd() float64 {
	if a.lo == 0 || !finite(a.hi) || math.Float64bits(a.hi)&1 == 1 {
		return a.hi
	}
	return math.Nextafter(a.hi, math.Copysign(math.Inf(1), a.lo))
}

// exp takes whole powers of two out first, so that exact powers come out exact and nothing overflows early.
func (a wide) exp() float64 {
	k := math.Round(a.hi / ln2.hi)
	r := a.add(ln2.mul(wide{hi: -k}))
	// The series 1 + r(1 + r/2(1 + r/3(…))) needs the wide format only for its first terms.
	tail := 1.0
	for n := 16.0; n > 3; n-- {
		tail = 1 + r.hi/n*tail
	}
	sum := wide{hi: tail}
	for n := 3.0; n > 0; n-- {
		sum = wide{hi: 1}.add(r.mul(sum).div(wide{hi: n}))
	}
	return math.Ldexp(sum.hi, int(k))
}

// wideLog takes a positive finite x.
func wideLog(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = 2*fraction, exponent-1
	}
	// log f is 2 atanh s, which is 2s(1 + s²/3 + s⁴/5 + …), for s = (f-1)/(f+1).
	s := wide{hi: fraction - 1}.div(exactSum(fraction, 1))
	square, tail := s.mul(s), 0.0
	for n := 29.0; n > 5; n -= 2 {
		tail = 1/n + square.hi*tail
	}
	sum := wide{hi: tail}
	for _, inverse := range oddInverses {
		sum = inverse.add(square.mul(sum))
	}
	return sum.mul(s.add(s)).add(ln2.mul(wide{hi: float64(exponent)}))
}

func precise(x float64) *big.Float { return new(big.Float).SetPrec(1280).SetFloat64(x) }

func atanOfInverse(n float64) *big.Float {
	sum, power := precise(0), new(big.Float).Quo(precise(1), precise(n))
	for k := 1.0; power.MantExp(nil) > -1300; k += 2 {
		sum.Add(sum, new(big.Float).Quo(power, precise(k)))
		power.Quo(power, precise(-n*n))
	}
	return sum
}

// split gives the leading floats that add up to x.
func split(x *big.Float) (parts [3]float64) {
	for i := range parts {
		parts[i], _ = x.Float64()
		x = new(big.Float).Sub(x, precise(parts[i]))
	}
	return parts
}
