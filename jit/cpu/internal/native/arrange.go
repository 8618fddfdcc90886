package native

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// These bound the size of a loop, since a compiler's time grows faster than that.
const mostFused, mostInterleaved = 256, 128

// A statement is one C statement: a loop over the lanes that does many instructions, or a single instruction.
//
// One instruction that a compiler cannot vectorise makes its whole loop scalar, so each of those is a statement of its own.
// Values pass between statements through arrays, which stay in the first-level cache.
type statement struct {
	fused  []*lanes.Instr
	single *lanes.Instr // if it is guarded, this statement only redoes a block in which some lane was unusual
	body   []*statement
}

// arrange orders instructions into few statements. While a loop is open, what cannot join it goes before or after it.
func arrange(body []*lanes.Instr) []*statement {
	var statements []*statement
	var open, after []*lanes.Instr
	single := func(in *lanes.Instr) { statements = append(statements, &statement{single: in, body: arrange(in.Body)}) }
	closeLoop := func() {
		if len(open) > 0 {
			statements = append(statements, &statement{fused: open})
		}
		for _, in := range after {
			single(in)
		}
		open, after = nil, nil
	}
	for _, in := range body {
		switch {
		case in.Body != nil, in.Kind == lanes.LoadRows, in.Kind == lanes.StoreRows:
			closeLoop()
			single(in)
		case vectorises(in):
			if follows(in, after) || readsBack(in, open) || lanes.Size(open)+in.Size() > mostFused {
				closeLoop()
			}
			if open = append(open, in); guarded(in) {
				after = append(after, in)
			}
		case follows(in, open) || follows(in, after):
			after = append(after, in)
		default:
			single(in)
		}
	}
	closeLoop()
	return statements
}

func guarded(in *lanes.Instr) bool { return in.Kind == lanes.Apply && in.Func.Guarded }

func vectorises(in *lanes.Instr) bool {
	if !in.Wide {
		return false
	}
	switch in.Kind {
	case lanes.Apply:
		return in.Func.Guarded || !in.Func.Host && !divides(in)
	case lanes.Load:
		return in.At.Stride.Is(1)
	case lanes.Store:
		return len(in.Args) == 1 && in.At.Stride.Is(1)
	case lanes.Move: // A scalar that was spread over the lanes must not be seen through.
		return in.Dst.Mutable || in.Args[0].Wide || in.Args[0].Const
	}
	return in.Kind == lanes.Ramp
}

// divides reports whether an integer operation needs instructions that vectors lack. Dividing 32 bits by a constant
// takes only a product.
func divides(in *lanes.Instr) bool {
	switch in.Func.Op {
	case "quot", "rem", "floordiv", "mod":
		return in.Dst.DType == dtype.I64 || !in.Args[1].Const
	}
	return in.Func.Op == "odd" && in.Func.Operand == dtype.I64
}

func writes(in *lanes.Instr) bool { return in.Kind == lanes.Store || in.Kind == lanes.Update }

// follows reports whether an instruction must stay after any of some earlier ones.
func follows(in *lanes.Instr, earlier []*lanes.Instr) bool {
	operands := in.Operands()
	return slices.ContainsFunc(earlier, func(e *lanes.Instr) bool {
		return slices.Contains(operands, e.Dst) ||
			in.Dst != nil && in.Dst.Mutable && (in.Dst == e.Dst || slices.Contains(e.Operands(), in.Dst)) ||
			writes(in) && e.Kind == lanes.Load || writes(e) && in.Kind == lanes.Load ||
			writes(in) && writes(e) && in.At.Buffer == e.At.Buffer
	})
}

// readsBack reports whether an instruction may load what another lane of the open loop stores.
func readsBack(in *lanes.Instr, open []*lanes.Instr) bool {
	return in.Kind == lanes.Load && slices.ContainsFunc(open, func(e *lanes.Instr) bool {
		return writes(e) && e.At.Buffer == in.At.Buffer
	})
}

// findArrays marks the wide registers that do not live within one loop.
func findArrays(statements []*statement, arrays map[*lanes.Reg]bool) {
	for _, s := range statements {
		local := map[*lanes.Reg]bool{}
		for _, in := range s.fused {
			local[in.Dst] = in.Dst != nil && !in.Dst.Mutable
		}
		instrs := s.fused
		if s.single != nil {
			instrs = []*lanes.Instr{s.single}
		}
		for _, in := range instrs {
			for _, r := range append(in.Operands(), in.Dst) {
				if r != nil && r.Wide && !local[r] {
					arrays[r] = true
				}
			}
		}
		findArrays(s.body, arrays)
	}
}
