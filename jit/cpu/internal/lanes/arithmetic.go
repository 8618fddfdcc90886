package lanes

import (
	"math"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
)

// stored is the type of a register that holds an element of type d as memory does.
func stored(d dtype.DType) dtype.DType {
	switch d {
	case dtype.Bool:
		return dtype.U8
	case dtype.BF16:
		return dtype.F16
	}
	return d
}

// held is the type of a register that holds a value of type d.
func held(d dtype.DType) dtype.DType { return stored(d.Working()) }

func (b *builder) literal(d dtype.DType, bits dtype.Bits) *Reg {
	return b.constant(held(d), d.Working().Convert(d, bits))
}

// unpack turns an element of type d, as memory holds it, into a value.
func (b *builder) unpack(d dtype.DType, r *Reg) *Reg {
	if !d.IsHalf() {
		return r
	}
	return b.apply("widen"+d.String(), dtype.F32, r)
}

// isWidened reports whether unpack made r from an element of type d.
func (r *Reg) isWidened(d dtype.DType) bool {
	return r.from != nil && r.from.Func != nil && r.from.Func.Op == "widen"+d.String()
}

// pack undoes unpack.
func (b *builder) pack(d dtype.DType, r *Reg) *Reg {
	switch {
	case !d.IsHalf():
		return r
	case r.isWidened(d):
		return r.from.Args[0]
	}
	return b.apply("pack"+d.String(), dtype.F16, r)
}

// round rounds the f32 result of an operation on 16-bit floats.
func (b *builder) round(d dtype.DType, r *Reg) *Reg {
	if d == dtype.BF16 {
		return b.apply("shortenbf16", dtype.F32, r)
	}
	return b.unpack(d, b.pack(d, r))
}

// exact lists the operations whose results on 16-bit floats need no rounding.
var exact = [op.Count]bool{
	op.Select: true, op.Neg: true, op.Abs: true, op.Sign: true, op.Floor: true, op.Ceil: true, op.Round: true,
	op.Trunc: true, op.Maximum: true, op.Minimum: true,
}

// operate applies o, to a last operand of type d, for a result of type to.
func (b *builder) operate(o op.Op, d, to dtype.DType, args ...*Reg) *Reg {
	switch {
	case o == op.Cast:
		return b.cast(d, to, args[0])
	case o == op.Not && d == dtype.Bool:
		return b.apply("xor", dtype.U8, args[0], b.constant(dtype.U8, 1))
	case o == op.Div && args[1].Const:
		if inverse, ok := exactInverse(args[1]); ok {
			o, args = op.Mul, []*Reg{args[0], b.constant(args[1].DType, inverse)}
		}
	}
	var r *Reg
	if held(d) == dtype.F32 && elem.Find(o.String(), dtype.F32, held(to)) == nil {
		r = b.throughF64(o, args)
	} else {
		r = b.apply(o.String(), held(to), args...)
	}
	if to.IsHalf() && !exact[o] {
		return b.round(to, r)
	}
	return r
}

// exactInverse inverts a power of two that is not near the ends of its range.
func exactInverse(r *Reg) (dtype.Bits, bool) {
	x := r.DType.Float(r.Bits)
	fraction, exponent := math.Frexp(x)
	return r.DType.FromFloat(1 / x), fraction == 0.5 && -100 < exponent && exponent < 100
}

// throughF64 serves the functions that are too rare to have a version for f32.
func (b *builder) throughF64(o op.Op, args []*Reg) *Reg {
	wider := make([]*Reg, len(args))
	for i, arg := range args {
		wider[i] = b.convert(dtype.F64, arg)
	}
	return b.convert(dtype.F32, b.apply(o.String(), dtype.F64, wider...))
}

func (b *builder) cast(from, to dtype.DType, r *Reg) *Reg {
	switch {
	case from == to:
		return r
	case to == dtype.Bool:
		return b.apply("ne", dtype.U8, r, b.constant(r.DType, 0))
	case from == dtype.Bool && to != dtype.U8:
		// A vector of conditions is a mask, and never has to become bytes.
		return b.apply("where", held(to), r, b.literal(to, to.FromInt(1)), b.literal(to, 0))
	case !to.IsHalf():
		return b.convert(to, r)
	}
	// Rounding to odd on the way leaves the one rounding that counts to the end.
	if r.DType == dtype.I64 {
		r = b.apply("odd", dtype.F64, r)
	}
	if r.DType == dtype.I32 || r.DType == dtype.F64 {
		r = b.apply("odd", dtype.F32, b.convert(dtype.F64, r))
	}
	if r = b.convert(dtype.F32, r); to == dtype.BF16 {
		return b.apply("narrowbf16", dtype.F32, r)
	}
	return b.round(to, r)
}

// convert casts between the types of registers.
func (b *builder) convert(to dtype.DType, r *Reg) *Reg {
	switch {
	case r.DType == to:
		return r
	case r.Const:
		return b.constant(to, to.Convert(r.DType, r.Bits))
	}
	return b.apply("cast", to, r)
}

// around lists the steps that apply f to an element of type d, from memory back to memory.
func around(d dtype.DType, f *elem.Function) []*elem.Function {
	if !d.IsHalf() {
		return []*elem.Function{f}
	}
	steps := []*elem.Function{function("widen"+d.String(), dtype.F16, dtype.F32), f}
	if d == dtype.BF16 {
		steps = append(steps, function("shortenbf16", dtype.F32, dtype.F32))
	}
	return append(steps, function("pack"+d.String(), dtype.F32, dtype.F16))
}
