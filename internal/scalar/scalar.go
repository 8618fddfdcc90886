// Package scalar carries out the elementwise operations on single elements, accurately and slowly. It is not API.
//
// It is the meaning of package op: the language uses it for arithmetic on numbers, and the reference evaluator for
// arrays. No executor may use it, since they are tested against it.
package scalar

import (
	"math"
	"math/bits"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
)

// Op gives operation o on single elements, for a last operand of type d and a result of type to.
// The function ignores the operands that o does not take.
func Op(o op.Op, d, to dtype.DType) func(a, b, c dtype.Bits) dtype.Bits {
	switch {
	case o == op.Cast:
		return func(a, _, _ dtype.Bits) dtype.Bits { return to.Convert(d, a) }
	case o == op.Bitcast:
		return func(a, _, _ dtype.Bits) dtype.Bits { return a }
	case o == op.Select:
		return func(a, b, c dtype.Bits) dtype.Bits { return pick(a != 0, b, c) }
	case o == op.Random:
		return philox
	case o.Compares() && d.IsFloat():
		return func(a, b, _ dtype.Bits) dtype.Bits { return dtype.FromBool(holds(o, d.Float(a), d.Float(b))) }
	case o.Compares():
		return func(a, b, _ dtype.Bits) dtype.Bits { return dtype.FromBool(holds(o, d.Int(a), d.Int(b))) }
	case d.IsFloat():
		f, working := floatOp(o, d.Working()), d.Working()
		return func(a, b, c dtype.Bits) dtype.Bits {
			return d.Convert(working, working.FromFloat(f(d.Float(a), d.Float(b), d.Float(c))))
		}
	case o == op.Not && d == dtype.Bool:
		return func(a, _, _ dtype.Bits) dtype.Bits { return dtype.FromBool(a == 0) }
	}
	return func(a, b, _ dtype.Bits) dtype.Bits { return d.FromInt(onInts[o](d.Int(a), d.Int(b))) }
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func holds[T int64 | float64](o op.Op, a, b T) bool {
	return o == op.Eq && a == b || o == op.Ne && a != b || o == op.Lt && a < b || o == op.Le && a <= b
}

// onInts works in 64 bits. Wrapping the result gives what a narrower type would, for shifts past its width too.
var onInts = [op.Count]func(a, b int64) int64{
	op.Neg:      func(a, _ int64) int64 { return -a },
	op.Abs:      func(a, _ int64) int64 { return max(a, -a) },
	op.Sign:     func(a, _ int64) int64 { return min(max(a, -1), 1) },
	op.Not:      func(a, _ int64) int64 { return ^a },
	op.Add:      func(a, b int64) int64 { return a + b },
	op.Sub:      func(a, b int64) int64 { return a - b },
	op.Mul:      func(a, b int64) int64 { return a * b },
	op.FloorDiv: func(a, b int64) int64 { quotient, _ := divideInts(a, b); return quotient },
	op.Mod:      func(a, b int64) int64 { _, remainder := divideInts(a, b); return remainder },
	op.Pow:      powInts,
	op.Maximum:  func(a, b int64) int64 { return max(a, b) },
	op.Minimum:  func(a, b int64) int64 { return min(a, b) },
	op.And:      func(a, b int64) int64 { return a & b },
	op.Or:       func(a, b int64) int64 { return a | b },
	op.Xor:      func(a, b int64) int64 { return a ^ b },
	op.Shl:      func(a, b int64) int64 { return a << uint64(b) },
	op.Shr:      func(a, b int64) int64 { return a >> uint64(b) },
}

func divideInts(a, b int64) (quotient, remainder int64) {
	switch {
	case b == 0:
		return 0, 0
	case a%b != 0 && (a < 0) != (b < 0):
		return a/b - 1, a%b + b
	}
	return a / b, a % b
}

func powInts(base, exponent int64) int64 {
	if exponent <= 0 {
		return pick[int64](exponent == 0, 1, 0)
	}
	return powInts(base*base, exponent/2) * pick(exponent%2 == 1, base, 1)
}

// floatOp gives o in f64. Rounding that to f32 is correct for + - * / and sqrt, since f64 has over twice the digits.
func floatOp(o op.Op, working dtype.DType) func(a, b, c float64) float64 {
	switch {
	case o == op.MulAdd && working == dtype.F64:
		return math.FMA
	case o == op.MulAdd:
		return func(a, b, c float64) float64 { return exactSum(a*b, c).odd() }
	case o == op.FloorDiv:
		return func(a, b, _ float64) float64 { return floorDivide(working, a, b) }
	case o.Arity() == 1:
		return func(a, _, _ float64) float64 { return unary[o](a) }
	}
	return func(a, b, _ float64) float64 { return binary[o](a, b) }
}

// floorDivide takes NumPy's steps, each rounded to d: the quotient of what is left once the remainder is taken away
// is nearly whole, and is snapped to the nearest whole number.
func floorDivide(d dtype.DType, a, b float64) float64 {
	if b == 0 {
		return a / b
	}
	round := func(x float64) float64 { return d.Float(d.FromFloat(x)) }
	remainder := math.Mod(a, b)
	quotient := round(round(a-remainder) / b)
	if remainder != 0 && (remainder < 0) != (b < 0) {
		quotient = round(quotient - 1)
	}
	if quotient == 0 {
		return math.Copysign(0, a/b)
	}
	whole := math.Floor(quotient)
	return pick(quotient-whole > 0.5, whole+1, whole)
}

func modulo(a, b float64) float64 {
	remainder := math.Mod(a, b)
	if remainder == 0 {
		return math.Copysign(0, b)
	}
	return pick((remainder < 0) != (b < 0), remainder+b, remainder)
}

// philox is Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
func philox(seed, draw, position dtype.Bits) dtype.Bits {
	key := [2]uint32{uint32(seed), uint32(seed >> 32)}
	c := [4]uint32{uint32(position), uint32(position >> 32), uint32(draw), uint32(draw >> 32)}
	for range 10 {
		high0, low0 := bits.Mul32(0xd2511f53, c[0])
		high2, low2 := bits.Mul32(0xcd9e8d57, c[2])
		c = [4]uint32{high2 ^ c[1] ^ key[0], low2, high0 ^ c[3] ^ key[1], low0}
		key = [2]uint32{key[0] + 0x9e3779b9, key[1] + 0xbb67ae85}
	}
	return dtype.Bits(c[0]) | dtype.Bits(c[1])<<32
}
