package scalar

import (
	"math"
	"math/big"

	"github.com/tdsl/tdsl/internal/op"
)

// The float functions, each within about two units in the last place of an f64. Package math is used where it is that
// good. It is not for logarithms and inverse sines near 1, for exponentials near overflow, for powers with a large
// exponent, or for trigonometry near a zero.
var unary = [op.Count]func(float64) float64{
	op.Neg:      func(x float64) float64 { return -x },
	op.Abs:      math.Abs,
	op.Sign:     sign,
	op.Floor:    math.Floor,
	op.Ceil:     math.Ceil,
	op.Round:    math.RoundToEven,
	op.Trunc:    math.Trunc,
	op.Sqrt:     math.Sqrt,
	op.Rsqrt:    func(x float64) float64 { return 1 / math.Sqrt(x) },
	op.Exp:      exp,
	op.Exp2:     func(x float64) float64 { return pow(2, x) },
	op.Expm1:    math.Expm1,
	op.Log:      log,
	op.Log2:     func(x float64) float64 { return logarithm(x, ln2) },
	op.Log10:    func(x float64) float64 { return logarithm(x, ln10) },
	op.Log1p:    math.Log1p,
	op.Sin:      func(x float64) float64 { sin, _ := sinCos(x); return sin },
	op.Cos:      func(x float64) float64 { _, cos := sinCos(x); return cos },
	op.Tan:      func(x float64) float64 { sin, cos := sinCos(x); return sin / cos },
	op.Asin:     func(x float64) float64 { return math.Atan2(x, math.Sqrt(math.FMA(-x, x, 1))) },
	op.Acos:     func(x float64) float64 { return math.Atan2(math.Sqrt(math.FMA(-x, x, 1)), x) },
	op.Atan:     math.Atan,
	op.Sinh:     sinh,
	op.Cosh:     cosh,
	op.Tanh:     math.Tanh,
	op.Asinh:    math.Asinh,
	op.Acosh:    math.Acosh,
	op.Atanh:    math.Atanh,
	op.Erf:      math.Erf,
	op.Erfc:     math.Erfc,
	op.Lgamma:   lgamma,
	op.Sigmoid:  func(x float64) float64 { return exp(min(x, 0)) / (1 + exp(-math.Abs(x))) },
	op.Softplus: func(x float64) float64 { return logAddExp(x, 0) },
}

var binary = [op.Count]func(a, b float64) float64{
	op.Add:       func(a, b float64) float64 { return a + b },
	op.Sub:       func(a, b float64) float64 { return a - b },
	op.Mul:       func(a, b float64) float64 { return a * b },
	op.MulZero:   func(a, b float64) float64 { return pick(a == 0, 0, a*b) },
	op.Div:       func(a, b float64) float64 { return a / b },
	op.Mod:       modulo,
	op.Pow:       pow,
	op.Atan2:     func(y, x float64) float64 { return math.Copysign(math.Atan2(math.Abs(y), x), y) },
	op.Hypot:     math.Hypot,
	op.LogAddExp: logAddExp,
	op.Maximum:   func(a, b float64) float64 { return max(a, b) },
	op.Minimum:   func(a, b float64) float64 { return min(a, b) },
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func sign(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return pick(x == 0, 0, math.Copysign(1, x))
}

func exp(x float64) float64 {
	if !(math.Abs(x) > 700 && math.Abs(x) < 800) {
		return math.Exp(x)
	}
	return wide{hi: x}.exp()
}

func log(x float64) float64 { return logarithm(x, wide{hi: 1}) }

// logarithm takes the base as its natural logarithm.
func logarithm(x float64, base wide) float64 {
	if !(x > 0 && finite(x)) {
		return math.Log(x)
	}
	return wideLog(x).div(base).hi
}

func pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if x == 0 || !finite(x) || !finite(y) || math.IsNaN(rough) || math.Abs(x) == 1 {
		return rough
	}
	logX := wideLog(math.Abs(x))
	odd := x < 0 && math.Abs(math.Mod(y, 2)) == 1
	if estimate := y * logX.hi; math.Abs(estimate) > 800 {
		return pick(odd, -1.0, 1) * math.Exp(estimate)
	}
	return pick(odd, -1.0, 1) * logX.mul(wide{hi: y}).exp()
}

func cosh(x float64) float64 {
	if x = math.Abs(x); x > 700 && x < 800 {
		return wide{hi: x}.add(ln2.neg()).exp()
	}
	return (math.Exp(x) + math.Exp(-x)) / 2
}

func sinh(x float64) float64 {
	if math.Abs(x) > 40 {
		return math.Copysign(cosh(x), x)
	}
	return math.Copysign(math.Expm1(x)-math.Expm1(-x), x) / 2
}

func lgamma(x float64) float64 {
	switch size := math.Abs(x); {
	case size < 0x1p-70:
		return -log(size)
	case x > 0.19 && x < 0.24, x > 1.19 && x < 1.24:
		// Package math stretches a polynomial too far here, and is 300 units out. Γ(x) is Γ(x+1) / x.
		next := exactSum(x, 1)
		slope := pick(x < 1, -0.27, 0.55) // near enough, for the bit that x+1 loses
		return wide{lgamma(next.hi), next.lo * slope}.add(wideLog(x).neg()).hi
	}
	magnitude, _ := math.Lgamma(x)
	return pick(math.IsInf(x, 0), math.Inf(1), magnitude)
}

func logAddExp(a, b float64) float64 {
	if a == b {
		return a + math.Ln2
	}
	return max(a, b) + math.Log1p(exp(-math.Abs(a-b)))
}

func sinCos(x float64) (sin, cos float64) {
	if math.Abs(x) <= math.Pi/4 || !finite(x) {
		return math.Sin(x), math.Cos(x)
	}
	quarter, r := quarterTurns(x)
	sin, cos = math.Sin(r.hi), math.Cos(r.hi)
	sin, cos = sin+r.lo*cos, cos-r.lo*sin
	for range quarter & 3 {
		sin, cos = cos, -sin
	}
	return sin, cos
}

// quarterTurns writes x as a number of quarter turns, right modulo 4, and a remainder of at most an eighth of a turn.
func quarterTurns(x float64) (int64, wide) {
	if math.Abs(x) < 1<<40 {
		k := math.Round(x / (math.Pi / 2))
		r := wide{hi: x}
		for _, part := range halfPiParts() {
			r = r.add(exactProduct(-k, part))
		}
		return int64(k), r
	}
	turns := new(big.Float).Quo(precise(x), halfPi())
	k, _ := turns.Add(turns, precise(math.Copysign(0.5, x))).Int(nil)
	r := new(big.Float).Sub(precise(x), turns.Mul(turns.SetInt(k), halfPi()))
	parts := split(r)
	return k.And(k, big.NewInt(3)).Int64(), wide{parts[0], parts[1]}
}
