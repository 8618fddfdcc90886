package portable

import (
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

type number interface {
	uint8 | int8 | int32 | int64 | float32 | float64
}

// combiners makes the steps that combine lanes with each other or with memory, by the type of their first operand.
var combiners = [...]func(*lanes.Instr, operands) func(*machine){
	dtype.U8: combiner[uint8], dtype.I8: combiner[int8], dtype.I32: combiner[int32], dtype.I64: combiner[int64],
	dtype.F32: combiner[float32], dtype.F64: combiner[float64],
}

func combiner[T number](in *lanes.Instr, o operands) func(*machine) {
	switch {
	case in.Kind == lanes.Fold:
		return fold[T](in, o)
	case in.Kind == lanes.Scan && in.Args[1].DType != in.Dst.DType:
		return scan[T, float64](in.Monoid, o)
	case in.Kind == lanes.Scan:
		return scan[T, T](in.Monoid, o)
	case in.At.Index.DType == dtype.I32:
		return update[T, int32](in, o)
	}
	return update[T, int64](in, o)
}

func combine[T number](m op.Monoid, a, b T) T {
	switch m {
	case op.Sum:
		return a + b
	case op.Prod:
		return T(a * b)
	case op.Max:
		return max(a, b)
	}
	return min(a, b)
}

func scan[T, Total number](monoid op.Monoid, o operands) func(*machine) {
	return func(m *machine) {
		dst, total := first[T](m, o.dst, m.lanes), *at[Total](m, o.args[1])
		for lane, x := range first[T](m, o.args[0], len(dst)) {
			if monoid == op.Sum { // the usual case, without a call
				total += Total(x)
			} else {
				total = combine(monoid, total, Total(x))
			}
			dst[lane] = T(total)
		}
		*at[Total](m, o.args[1]) = total
	}
}

func update[T number, I index](in *lanes.Instr, o operands) func(*machine) {
	if len(in.Chain) > 1 {
		return updateHalves[I](in, o)
	}
	n, monoid := in.At.Buffer, in.Monoid
	return func(m *machine) {
		dst, terms := buffer[T](m, n), first[T](m, o.args[0], m.lanes)
		for lane, i := range first[I](m, o.index, len(terms)) {
			if monoid == op.Sum {
				dst[i] += terms[lane]
			} else {
				dst[i] = max(dst[i], terms[lane])
			}
		}
	}
}

// updateHalves takes each element through the chain, at the start of the register file.
func updateHalves[I index](in *lanes.Instr, o operands) func(*machine) {
	return func(m *machine) {
		dst := buffer[uint16](m, in.At.Buffer)
		for lane, i := range first[I](m, o.index, m.lanes) {
			*at[uint16](m, 0) = dst[i]
			for _, f := range in.Chain {
				f.Loop(1, m.registers, m.registers, m.pointer(o.args[0]+place(4*lane)), nil)
			}
			dst[i] = *at[uint16](m, 0)
		}
	}
}
