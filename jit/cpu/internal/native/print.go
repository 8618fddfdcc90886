package native

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/jit/cpu/internal/elem"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// A printer writes a program as C.
type printer struct {
	*lanes.Program
	text   *strings.Builder
	indent string

	names    map[*lanes.Reg]string // of the registers that are not v and their ID
	arrays   map[*lanes.Reg]bool
	declared map[*lanes.Reg]bool
	lanes    int                     // in each block of the loop in hand, or 0 if that varies
	padding  int                     // of those blocks: see paddingOf
	isCut    bool                    // whether they may be cut short
	run      int                     // and see shortRun
	windows  map[*lanes.Instr]string // of the accesses in the loop over lanes in hand
	stack    int                     // the bytes of all registers' arrays
	copies   int                     // the most bytes that one loop's windows take
	hosts    []*elem.Function        // those that the code calls back for

	outlines         bool     // loops of arithmetic are functions
	outlinesAccesses bool     // so are the loops of lone accesses
	functions        []string // their definitions, from the parameters on
}

func printProgram(program *lanes.Program) *printer {
	p := &printer{Program: program, text: new(strings.Builder), names: map[*lanes.Reg]string{}, arrays: map[*lanes.Reg]bool{}, declared: map[*lanes.Reg]bool{}}
	statements := arrange(p.Body)
	findArrays(statements, p.arrays)
	p.outlines, p.outlinesAccesses = lanes.Size(p.Body) > mostInlined, loneAccesses(p.Body) > mostInlinedAccesses
	var parameters, arguments []string
	for i, b := range p.Buffers {
		parameters = append(parameters, cType(b.DType)+map[bool]string{true: " *restrict ", false: " *"}[b.NoAlias]+p.buffer(i))
		arguments = append(arguments, fmt.Sprintf("launch->buffers[%d].data", i))
	}
	p.block("KERNEL kernel("+strings.Join(append(parameters, "const struct launch *launch", "const i64 *box"), ", ")+")", func() {
		p.inputs()
		p.statements(statements)
	})
	p.line("\nvoid run(const struct launch *launch) { EACH_BOX kernel(%s); }", strings.Join(append(arguments, "launch", "launch->boxes[b]"), ", "))
	return p
}

func (p *printer) width() string { return fmt.Sprintf("enum { WIDTH = %d };\n\n", p.Width) }

func (p *printer) source() string {
	var text strings.Builder
	for i, definition := range p.functions {
		fmt.Fprintf(&text, "OUTLINED loop%d%s\n", i, definition)
	}
	return text.String() + p.text.String()
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintf(p.text, "%s%s\n", p.indent, fmt.Sprintf(format, args...))
}

func (p *printer) block(head string, body func()) {
	p.line("%s", strings.TrimSpace(head+" {"))
	outer := p.indent
	p.indent += "  "
	body()
	p.indent = outer
	p.line("}")
}

func cType(d dtype.DType) string {
	if d == dtype.F16 {
		return "u16"
	}
	return d.String()
}

// buffer ends the names that come from the user's variables with a mark that no other name has.
func (p *printer) buffer(n int) string {
	if p.Buffers[n].PerColumn != 0 {
		return p.Buffers[n].Name
	}
	return p.Buffers[n].Name + "_"
}

func (p *printer) inputs() {
	used := map[*lanes.Reg]bool{}
	lanes.Walk(p.Body, func(in *lanes.Instr) {
		for _, r := range in.Operands() {
			used[r] = true
		}
	})
	for i, name := range lanes.BoxFields {
		if p.names[p.Box[i]] = name; used[p.Box[i]] {
			p.line("const i64 %s = box[%d];", name, i)
		}
	}
	for i, r := range p.Scalars {
		if used[r] {
			p.line("const %s %s = %s;", cType(r.DType), p.name(r), fromBits(r.DType, fmt.Sprintf("launch->scalars[%d]", i)))
		}
	}
}

func fromBits(d dtype.DType, bits string) string {
	if d == dtype.F32 || d == dtype.F64 {
		return fmt.Sprintf("Float%dfrombits(%s)", 8*d.Size(), bits)
	}
	return bits
}

func literal(d dtype.DType, bits dtype.Bits) string {
	if d != dtype.F32 && d != dtype.F64 {
		if d.IsInt() && d.Int(bits) > math.MinInt32 && d.Int(bits) <= math.MaxInt32 {
			return d.Describe(bits)
		}
		return fmt.Sprintf("(%s)%#xull", cType(d), uint64(bits))
	}
	x := d.Float(bits)
	if math.IsInf(x, 0) || x != x {
		return fromBits(d, fmt.Sprintf("%#xull", uint64(bits)))
	}
	text := strconv.FormatFloat(x, 'g', -1, 8*d.Size())
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	if d == dtype.F32 {
		text += "f"
	}
	return text
}

// name spells a scalar, or a whole array.
func (p *printer) name(r *lanes.Reg) string {
	if r.Const {
		return literal(r.DType, r.Bits)
	}
	if name, ok := p.names[r]; ok {
		return name
	}
	return fmt.Sprint("v", r.ID)
}

// value spells a register in lane i.
func (p *printer) value(r *lanes.Reg) string {
	if p.arrays[r] {
		return p.name(r) + "[i]"
	}
	return p.name(r)
}

func (p *printer) values(regs []*lanes.Reg) string {
	texts := make([]string, len(regs))
	for i, r := range regs {
		texts[i] = p.value(r)
	}
	return strings.Join(texts, ", ")
}

func (p *printer) declareArray(r *lanes.Reg) {
	if p.arrays[r] && !p.declared[r] {
		p.declared[r] = true
		p.stack += p.Width * r.DType.Size()
		p.line("BLOCK(%s, %s);", cType(r.DType), p.name(r))
	}
}

// target spells the left side of an assignment, which declares the register if it is new.
func (p *printer) target(r *lanes.Reg) string {
	if p.declared[r] {
		return p.value(r)
	}
	p.declared[r] = true
	return cType(r.DType) + " " + p.name(r)
}

func (p *printer) host(f *elem.Function) int {
	if !slices.Contains(p.hosts, f) {
		p.hosts = append(p.hosts, f)
	}
	return slices.Index(p.hosts, f)
}
