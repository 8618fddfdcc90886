package native

import (
	"fmt"
	"math"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

func (p *printer) statements(statements []*statement) {
	for i := 0; i < len(statements); i++ {
		s := statements[i]
		switch in := s.single; {
		case i+1 < len(statements) && storePairs(s, statements[i+1]):
			i++
			p.storeOfPairs(in, statements[i].single)
		case in == nil:
			p.fused(s.fused)
		case in.Body != nil:
			p.control(in, s.body)
		case p.outlinesAccesses && isLoneAccess(in):
			p.declareArray(in.Dst)
			p.outline([]*lanes.Instr{in}, func() { p.wide(in) })
		case in.Wide:
			p.declareArray(in.Dst)
			p.wide(in)
		default:
			p.scalar(in)
		}
	}
}

func (p *printer) control(in *lanes.Instr, body []*statement) {
	p.declareArray(in.Dst)
	head, first := "else", ""
	switch in.Kind {
	case lanes.When:
		head = "if (" + p.name(in.Args[0]) + ")"
	case lanes.Repeat:
		head = fmt.Sprintf("for (i64 %[1]s = %s; %[1]s < %[3]s; %[1]s++)", p.name(in.Dst), p.name(in.Args[0]), p.name(in.Args[1]))
		if len(in.Args) > 2 {
			going := p.name(in.Args[2])
			if in.Args[2].Wide {
				going = "any(" + going + ", n)"
			}
			first = "if (!" + going + ") break;"
		}
	case lanes.Blocks:
		head = fmt.Sprintf("for (i64 %[1]s = %s, n; %[1]s < %[3]s; %[1]s += n)", p.name(in.Dst), p.name(in.Args[0]), p.name(in.Args[1]))
		first = fmt.Sprintf("n = Minimum_i64(%s - %s, WIDTH);", p.name(in.Args[1]), p.name(in.Dst))
		p.isCut = slices.ContainsFunc(in.Body, func(in *lanes.Instr) bool { return in.Kind == lanes.Cut })
		if p.lanes = p.fixedLanes(in); p.lanes > 0 {
			first = fmt.Sprintf("n = %d;", p.lanes)
		}
		p.padding, p.run = p.paddingOf(body), shortRun(in)
	}
	p.block(head, func() {
		if first != "" {
			p.line("%s", first)
		}
		p.statements(body)
	})
}

// fixedLanes is the length of every block, or 0 if they differ. Knowing it spares each loop its code for a remainder.
func (p *printer) fixedLanes(blocks *lanes.Instr) int {
	from, to := blocks.Args[0], blocks.Args[1]
	if extent := int(to.Bits); !p.isCut && from.Is(0) && to.Const && (extent < p.Width || extent%p.Width == 0) {
		return min(extent, p.Width)
	}
	return 0
}

func (p *printer) fused(instrs []*lanes.Instr) {
	for _, in := range instrs {
		p.declareArray(in.Dst)
		if guarded(in) {
			p.line("i32 %s = 0;", unusualFlag(in))
		}
	}
	p.throughWindows(instrs, func() {
		if p.outlines {
			p.outline(instrs, func() { p.loop(instrs, func(*lanes.Instr) string { return "unusual" }) })
		} else {
			p.loop(instrs, unusualFlag)
		}
	})
}

func unusualFlag(in *lanes.Instr) string { return fmt.Sprint("unusual", in.Dst.ID) }

// loop prints a loop over the lanes, in which each guarded instruction raises a flag if some lane is unusual.
func (p *printer) loop(instrs []*lanes.Instr, flag func(*lanes.Instr) string) {
	p.block(fmt.Sprintf("VECTOR_LANES(%d, %s)", p.interleave(instrs), p.extent()), func() {
		for _, in := range instrs {
			switch {
			case guarded(in):
				counts := ""
				if p.padding > 0 {
					counts = " & -((i32)i < (i32)n)"
				}
				p.line("%s |= -!usual%s(%s)%s;", flag(in), in.Func.Name, p.values(in.Args), counts)
				p.line("%s = quick%s(%s);", p.target(in.Dst), in.Func.Name, p.values(in.Args))
			case in.Kind == lanes.Load && p.windows[in] != "":
				p.line("%s = %s[i];", p.target(in.Dst), p.windows[in])
			case in.Kind == lanes.Store && p.windows[in] != "":
				p.line("%s[i] = %s;", p.windows[in], p.value(in.Args[0]))
			default:
				p.line("%s", p.instruction(in))
			}
		}
	})
}

// interleave is how many vectors a loop takes at once. A large loop has enough to do within one, and so does a loop
// of mixed widths, whose wider values already fill several. A small loop over a short row goes altogether, so
// that its values can stay in registers.
func (p *printer) interleave(instrs []*lanes.Instr) int {
	mixed := slices.ContainsFunc(instrs, func(in *lanes.Instr) bool { return in.Dst != nil && in.Dst.DType.Size() != 4 && !isCondition(in) })
	if mixed || lanes.Size(instrs) > mostInterleaved {
		return 1
	}
	if vectors := sizes.CeilDiv(max(p.lanes, p.run), 8); vectors > 2 && vectors <= 16 && vectors*lanes.Size(instrs) <= mostInterleaved {
		return vectors
	}
	return 2
}

func isCondition(in *lanes.Instr) bool { return in.Kind == lanes.Apply && in.Dst.DType == dtype.U8 }

// wide prints a wide instruction that is a statement by itself.
func (p *printer) wide(in *lanes.Instr) {
	p.clearPadding(in)
	condition := ""
	if guarded(in) {
		condition = "if (" + unusualFlag(in) + ") "
	} else if in.Kind == lanes.Store && len(in.Args) > 1 && in.Args[1].Wide {
		condition = fmt.Sprintf("if (any(%s, n)) ", p.name(in.Args[1]))
	}
	switch {
	case in.Kind == lanes.Fetch:
		p.line("FETCH(%s + %s);", p.buffer(in.At.Buffer), p.name(in.At.Index))
	case in.Kind == lanes.LoadRows:
		p.line("transpose(%s, WIDTH, %s + %s, %s, n, %d);", p.buffer(in.Scratch), p.buffer(in.At.Buffer), p.name(in.At.Index), p.name(in.At.Stride), in.Run)
	case in.Kind == lanes.StoreRows:
		p.line("transpose(%s + %s, %s, %s, WIDTH, %d, n);", p.buffer(in.At.Buffer), p.name(in.At.Index), p.name(in.At.Stride), p.buffer(in.Scratch), in.Run)
	case in.Kind == lanes.Fold:
		p.line("%s = %s;", p.target(in.Dst), p.fold(in))
	case in.Kind == lanes.StartFold:
		p.line("START_FOLD(%s, %s + %s);", p.foldArguments(in), p.buffer(in.At.Buffer), p.name(in.At.Index))
	case in.Kind == lanes.FinishFold:
		p.line("FINISH_FOLD(%s, %s + %s, %s);", in.Func.Name, p.buffer(in.At.Buffer), p.name(in.At.Index), p.name(in.Dst))
	case in.Kind == lanes.Apply && in.Func.Host:
		p.line("%sHOST(%d, n, %s, %s, %s);", condition, p.host(in.Func), p.name(in.Dst), p.name(in.Args[0]), p.name(in.Args[len(in.Args)-1]))
	case loadsFromPairs(in):
		p.line("VECTOR_LANES(1, n) %s = (%s + %s)[2 * i];", p.value(in.Dst), p.buffer(in.At.Buffer), p.name(in.At.Index))
	case condition != "":
		p.line("%s{ EACH_LANE %s }", condition, p.instruction(in))
	default:
		p.line("EACH_LANE %s", p.instruction(in))
	}
}

// fold spells a Fold, by one of the ways in folds.h.
func (p *printer) fold(in *lanes.Instr) string {
	d, isGreatest := in.Dst.DType, dtype.FromBool(in.Monoid == op.Max)
	switch isExtreme := in.Monoid == op.Max || in.Monoid == op.Min; {
	case isExtreme && len(in.Args) > 1:
		widen := elem.Find("widen"+in.Half.String(), dtype.F16, dtype.F32)
		return fmt.Sprintf("%s(extreme16(%d, %#x, %s, n))", widen.Name, isGreatest, uint64(in.Half.FromFloat(math.Inf(1))), p.name(in.Args[1]))
	case isExtreme && d == dtype.F32:
		return fmt.Sprintf("extreme32(%d, 0x7f800000, %s, n)", isGreatest, p.name(in.Args[0]))
	case in.Monoid == op.Sum && d.IsFloat():
		return fmt.Sprintf("SUM(%s, %s)", cType(d), p.name(in.Args[0]))
	}
	return "FOLD(" + p.foldArguments(in) + ")"
}

func (p *printer) foldArguments(in *lanes.Instr) string {
	d := in.Args[0].DType
	return fmt.Sprintf("%s, %s, %s, %s", cType(d), in.Func.Name, literal(d, in.Monoid.Identity(d)), p.name(in.Args[0]))
}

func (p *printer) scalar(in *lanes.Instr) {
	if in.Kind != lanes.Apply || !in.Func.Host {
		if p.line("%s", p.instruction(in)); isCondition(in) && in.Func.Operand == dtype.U8 {
			p.line("OPAQUE(%s);", p.name(in.Dst))
		}
		return
	}
	condition := ""
	if in.Func.Guarded {
		p.line("%s = quick%s(%s);", p.target(in.Dst), in.Func.Name, p.values(in.Args))
		condition = fmt.Sprintf("if (!usual%s(%s)) ", in.Func.Name, p.values(in.Args))
	} else {
		p.line("%s;", p.target(in.Dst))
	}
	pointer := func(r *lanes.Reg) string { return fmt.Sprintf("&(%s){%s}", cType(r.DType), p.name(r)) }
	p.line("%sHOST(%d, 1, &%s, %s, %s);", condition, p.host(in.Func), p.name(in.Dst), pointer(in.Args[0]), pointer(in.Args[len(in.Args)-1]))
}

// instruction spells an instruction for a scalar, or for lane i.
func (p *printer) instruction(in *lanes.Instr) string {
	switch in.Kind {
	case lanes.Cut:
		return fmt.Sprintf("n = Minimum_i64(n, %s);", p.name(in.Args[0]))
	case lanes.Store:
		store := fmt.Sprintf("%s = %s;", p.element(in.At), p.value(in.Args[0]))
		if len(in.Args) > 1 {
			return fmt.Sprintf("if (%s) %s", p.value(in.Args[1]), store)
		}
		return store
	case lanes.Update:
		text := p.element(in.At)
		for _, f := range in.Chain {
			if f == in.Func {
				text += ", " + p.value(in.Args[0])
			}
			text = f.Name + "(" + text + ")"
		}
		return fmt.Sprintf("%s = %s;", p.element(in.At), text)
	}
	expression := p.expression(in)
	return fmt.Sprintf("%s = %s;", p.target(in.Dst), expression)
}

// infix lists the operations that read better, and mean the same, as C's own.
var infix = map[string]string{"add": "+", "sub": "-", "mul": "*", "div": "/", "eq": "==", "ne": "!=", "lt": "<", "le": "<="}

func (p *printer) expression(in *lanes.Instr) string {
	switch in.Kind {
	case lanes.Move:
		return p.value(in.Args[0])
	case lanes.Ramp:
		return fmt.Sprintf("(%[1]s)%s + (%[1]s)i * (%[1]s)%[3]s", cType(in.Dst.DType), p.name(in.Args[0]), p.name(in.Args[1]))
	case lanes.Scan:
		return fmt.Sprintf("%[1]s = %s(%[1]s, %[3]s)", p.name(in.Args[1]), in.Func.Name, p.value(in.Args[0]))
	case lanes.Load:
		if in.At.Limit != nil {
			return fmt.Sprintf("(u64)(%s) < (u64)%s ? %s : 0", p.index(in.At), p.name(in.At.Limit), p.element(in.At))
		}
		return p.element(in.At)
	}
	// Two constants would be multiplied as ints.
	if sign, ok := infix[in.Func.Op]; ok && slices.ContainsFunc(in.Args, func(r *lanes.Reg) bool { return !r.Const }) {
		return fmt.Sprintf("%s %s %s", p.value(in.Args[0]), sign, p.value(in.Args[1]))
	}
	return fmt.Sprintf("%s(%s)", in.Func.Name, p.values(in.Args))
}

func (p *printer) index(at lanes.Address) string {
	switch {
	case at.Stride == nil || at.Stride.Is(0):
		return p.value(at.Index)
	case at.Stride.Is(1):
		return p.name(at.Index) + " + i"
	}
	return fmt.Sprintf("%s + i * %s", p.name(at.Index), p.name(at.Stride))
}

func (p *printer) element(at lanes.Address) string {
	return p.buffer(at.Buffer) + "[" + p.index(at) + "]"
}
