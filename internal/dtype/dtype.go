// Package dtype names the element types of arrays and converts single elements between them.
package dtype

// A DType is an element type. The constants are in promotion order, except that F16 and BF16 are level.
type DType uint8

// The element types.
const (
	Bool DType = iota // one byte, 0 or 1
	U8
	I32
	I64
	F16
	BF16
	F32
	F64
)

// All lists every element type.
var All = []DType{Bool, U8, I32, I64, F16, BF16, F32, F64}

var table = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1}, U8: {"u8", 1}, I32: {"i32", 4}, I64: {"i64", 8},
	F16: {"f16", 2}, BF16: {"bf16", 2}, F32: {"f32", 4}, F64: {"f64", 8},
}

func (d DType) String() string { return table[d].name }

// Size is the width of one element in bytes.
func (d DType) Size() int { return table[d].size }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d >= F16 }

// IsInt reports whether d is an integer type. Bool is not one.
func (d DType) IsInt() bool { return d >= U8 && d <= I64 }

// IsHalf reports whether d is a 16-bit float.
func (d DType) IsHalf() bool { return d == F16 || d == BF16 }

// Working is the type in which arithmetic on d is carried out: F32 for the 16-bit floats, else d.
func (d DType) Working() DType {
	if d.IsHalf() {
		return F32
	}
	return d
}

// Promote gives the type of an operation on arrays of types a and b.
func Promote(a, b DType) DType {
	if a != b && a.IsHalf() && b.IsHalf() {
		return F32
	}
	return max(a, b)
}
