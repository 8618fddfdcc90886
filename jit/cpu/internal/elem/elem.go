// Package elem defines every operation on single elements, once, for both CPU executors.
//
// The definitions are ordinary Go. From them the derive command generates the portable executor's loops, in Go and
// AVX2, and C for the native one.
// Both then do the same IEEE operations in the same order, so they agree to the bit, except in which NaN
// they give. The files are of three kinds:
//
//   - machine.go wraps single instructions, and machine.h is its twin in C;
//   - host*.go may use all of Go, and native code calls back to run it: for functions that are rare;
//   - the others keep to what derive can flatten into straight-line code, which C compilers vectorise.
//
// Each exported function is an operation, named as package op prints it and followed by its types, if it is not generic.
// Bool is uint8, and uint16 is the bits of either 16-bit float. An operation that is costly only for odd arguments has
// two companions, as SinF32 has: quickSinF32 gives the same result wherever usualSinF32 holds.
//
// Go may fuse a product with a sum unless the product is converted, so floats are multiplied only through Mul, mad
// and fused. The polynomials are minimax or Chebyshev fits over the ranges that their comments give.
package elem

//go:generate go run -tags avo ./derive

import (
	_ "embed"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dtype"
)

var (
	//go:embed machine.h
	machine string
	//go:embed derived.h
	derived string
)

// WithDefinitions puts before some C the operations that it names.
func WithDefinitions(source string) string {
	definitions := []string{fmt.Sprintf("enum { CAN_FUSE = %d };", bit(canFuse)), machine}
	for definition := range strings.SplitSeq(strings.ReplaceAll(derived, "\r", ""), "\n\n") {
		head, _, _ := strings.Cut(definition, "(")
		if name := head[strings.LastIndex(head, " ")+1:]; strings.Contains(source, name) {
			definitions = append(definitions, definition)
		}
	}
	return strings.Join(append(definitions, source), "\n")
}

// A Loop applies an operation to n lanes. It may touch up to Unroll lanes more.
type Loop func(n int, result, a, b, c unsafe.Pointer)

// Unroll is the number of lanes that a Loop may take at once.
const Unroll = 8

// A Function is an operation at one set of types.
type Function struct {
	Op      string
	Operand dtype.DType // of the last operand; F16 stands for either 16-bit float
	Result  dtype.DType
	Name    string // in C
	Host    bool   // it has no C, though its companions do
	Guarded bool   // it has the quick and usual companions
	Size    int    // about how many instructions its C takes
	Loop    Loop
}

// WideLoop gives the quickest loop for many lanes. It may do a block twice, so the result must be none of its operands.
func (f *Function) WideLoop() Loop {
	if loop := vectorLoop(f.Name); loop != nil {
		return loop
	}
	return f.Loop
}

// Find returns an operation at some types, or nil.
func Find(op string, operand, result dtype.DType) *Function {
	for i := range functions {
		if f := &functions[i]; f.Operand == operand && f.Result == result && f.Op == op {
			return f
		}
	}
	return nil
}

// lanes views the array at p from lane i on.
func lanes[T any](p unsafe.Pointer, i int) *[Unroll]T {
	var element T
	return (*[Unroll]T)(unsafe.Add(p, uintptr(i)*unsafe.Sizeof(element)))
}
