package elem

import "math"

// CastInt wraps.
func CastInt[From, To integer](x From) To { return To(x) }

// CastFloat rounds to nearest.
func CastFloat[From, To float](x From) To { return To(x) }

// CastIntToFloat rounds to nearest.
func CastIntToFloat[From int8 | uint8 | int32, To float](x From) To { return To(x) }

// CastI64ToFloat rounds to nearest. Few processors can convert a vector of i64, hence its companions.
func CastI64ToFloat[T float](x int64) T { return T(x) }

func usualCastI64ToFloat[T float](x int64) bool { return x == int64(int32(x)) }
func quickCastI64ToFloat[T float](x int64) T    { return T(int32(x)) }

// CastFloatToU8 truncates and saturates, and gives 0 for NaN, as do the other casts to integers.
func CastFloatToU8[T float](x T) uint8 {
	if x > 0 {
		return uint8(int32(atMost(x, math.MaxUint8)))
	}
	return 0
}

// CastFloatToI8 is CastFloatToU8 for i8.
func CastFloatToI8[T float](x T) int8 {
	if x != x {
		return 0
	}
	return int8(int32(atLeast(atMost(x, math.MaxInt8), math.MinInt8)))
}

// CastFloatToI32 is CastFloatToU8 for i32.
func CastFloatToI32[T float](x T) int32 {
	if x >= 0x1p31 {
		return math.MaxInt32
	}
	if x != x {
		return 0
	}
	return int32(atLeast(x, -0x1p31))
}

// CastFloatToI64 is CastFloatToU8 for i64.
func CastFloatToI64[T float](x T) int64 {
	if x >= 0x1p63 {
		return math.MaxInt64
	}
	if x != x {
		return 0
	}
	return int64(atLeast(x, -0x1p63))
}

func usualCastFloatToI64[T float](x T) bool  { return bit(x < 0x1p31)&bit(x > -0x1p31) != 0 }
func quickCastFloatToI64[T float](x T) int64 { return int64(int32(x)) }

// BitcastF32 gives the bits of x.
func BitcastF32(x float32) int32 { return int32(math.Float32bits(x)) }

// BitcastF64 gives the bits of x.
func BitcastF64(x float64) int64 { return int64(math.Float64bits(x)) }

// BitcastI32 undoes BitcastF32.
func BitcastI32(x int32) float32 { return math.Float32frombits(uint32(x)) }

// BitcastI64 undoes BitcastF64.
func BitcastI64(x int64) float64 { return math.Float64frombits(uint64(x)) }

// OddF64 narrows x, and sets the last bit if that was inexact. Rounding the result to 16 bits then gives what rounding
// x directly would.
func OddF64(x float64) float32 {
	near := float32(x)
	above := bit(AbsF64(float64(near)) > AbsF64(x))
	below := bit(AbsF64(float64(near)) < AbsF64(x))
	return math.Float32frombits((math.Float32bits(near) - uint32(above)) | uint32(above|below))
}

// OddI64 is OddF64 for an integer that may have more than 53 bits.
func OddI64(x int64) float64 {
	if x > -1<<53 && x < 1<<53 || x&0x7ff == 0 {
		return float64(x)
	}
	return float64(x&^0x7ff | 0x800)
}

// WidenBF16 is exact.
func WidenBF16(x uint16) float32 { return math.Float32frombits(uint32(x) << 16) }

// PackBF16 undoes WidenBF16.
func PackBF16(x float32) uint16 { return uint16(math.Float32bits(x) >> 16) }

// ShortenBF16 rounds to a bf16, ties to even. It keeps only a NaN whose low half is 0, as in any that comes of
// arithmetic on bf16.
func ShortenBF16(x float32) float32 {
	b := math.Float32bits(x)
	// Rounding ties up and down differs only at a tie, where one of the two is even and clears the last bit.
	return math.Float32frombits((b + 0x8000) & ((b + 0x7fff) | 0xfffe0000) &^ 0xffff)
}

// NarrowBF16 is ShortenBF16 for any x.
func NarrowBF16(x float32) float32 {
	return WhereF32(bit(x != x), math.Float32frombits(nan32), ShortenBF16(x))
}

const (
	rebias        = (127 - 15) << 23 // the difference between the exponent fields of an f32 and an f16
	leastNormal16 = 0x1p-14
)

// WidenF16 is exact.
func WidenF16(x uint16) float32 {
	magnitude := int32(x) & 0x7fff
	normal := BitcastI32(magnitude<<13 + WhereInt[int32](bit(magnitude >= 0x7c00), 2*rebias, rebias))
	wide := WhereF32(bit(magnitude < 0x400), Mul(float32(magnitude), 0x1p-24), normal)
	return signedF32(wide, WidenBF16(x))
}

// PackF16 rounds to an f16, ties to even. Adding a half leaves a subnormal's digits in the last places of an f32.
func PackF16(x float32) uint16 {
	a := AbsF32(x)
	b := BitcastF32(a)
	normal := Minimum((b-rebias+0xfff+b>>13&1)>>13, 0x7c00)
	packed := WhereInt(bit(a < leastNormal16), BitcastF32(a+0.5)-BitcastF32(0.5), normal)
	return uint16(WhereInt(bit(a != a), 0x7c00|b>>13&0x3ff|int32(bit(b>>13&0x3ff == 0)), packed) | BitcastF32(x)>>16&0x8000)
}
