package native

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// mostInlined is the size beyond which a program's loops over lanes become functions. A compiler's time grows faster
// than the size of a function, but only in step with their number. And a long program is mostly a short one unrolled,
// so its loops are alike but for their names, and can share a few functions.
const mostInlined = 2 * mostFused

// mostInlinedAccesses is the same for lone accesses, each of which takes as long to compile as dozens of other instructions.
const mostInlinedAccesses = 8

// isLoneAccess reports whether an instruction is a load or a store with a loop to itself, as a strided one has.
func isLoneAccess(in *lanes.Instr) bool {
	return in.Wide && (in.Kind == lanes.Load || in.Kind == lanes.Store) && !vectorises(in)
}

func loneAccesses(body []*lanes.Instr) (count int) {
	lanes.Walk(body, func(in *lanes.Instr) {
		if isLoneAccess(in) {
			count++
		}
	})
	return count
}

var identifier = regexp.MustCompile(`\b[A-Za-z_]\w*`)

// outline prints a call of a function that does a loop, and defines that function unless there is one already.
func (p *printer) outline(instrs []*lanes.Instr, loop func()) {
	types, body := p.namesIn(instrs), p.capture(loop)
	parameters, arguments, renamed := []string{"i64 n"}, []string{"n"}, map[string]string{}
	body = identifier.ReplaceAllStringFunc(body, func(name string) string {
		cType, ok := types[name]
		if !ok {
			return name
		}
		if renamed[name] == "" {
			if renamed[name] = fmt.Sprint("t", len(renamed)); cType != "" {
				parameters, arguments = append(parameters, cType+renamed[name]), append(arguments, name)
			}
		}
		return renamed[name]
	})
	definition := fmt.Sprintf("(%s) {\n  i32 unusual = 0;\n%s  return unusual;\n}\n", strings.Join(parameters, ", "), body)
	number := slices.Index(p.functions, definition)
	if number < 0 {
		number, p.functions = len(p.functions), append(p.functions, definition)
	}
	// One unusual lane makes the caller redo all the loop's guarded operations, which gives the same for the usual ones.
	call := fmt.Sprintf("loop%d(%s);", number, strings.Join(arguments, ", "))
	for _, in := range instrs {
		if guarded(in) {
			call = unusualFlag(in) + " = " + call
		}
	}
	p.line("%s", call)
}

// namesIn gives the variables that a loop names, each with its type as a parameter, or "" if it is the loop's own.
func (p *printer) namesIn(instrs []*lanes.Instr) map[string]string {
	types := map[string]string{}
	for _, in := range instrs {
		for _, r := range append(in.Operands(), in.Dst) {
			switch {
			case r == nil || r.Const:
			case p.arrays[r]:
				types[p.name(r)] = cType(r.DType) + " *"
			case r.Wide:
				types[p.name(r)] = ""
			default:
				types[p.name(r)] = cType(r.DType) + " "
			}
		}
		switch {
		case p.windows[in] != "":
			types[p.windows[in]] = cType(p.Buffers[in.At.Buffer].DType) + " *"
		case in.Kind == lanes.Load || in.Kind == lanes.Store:
			types[p.buffer(in.At.Buffer)] = cType(p.Buffers[in.At.Buffer].DType) + " *"
		}
	}
	return types
}

// capture returns what print prints, as the body of a function.
func (p *printer) capture(print func()) string {
	text, indent := p.text, p.indent
	defer func() { p.text, p.indent = text, indent }()
	p.text, p.indent = new(strings.Builder), "  "
	print()
	return p.text.String()
}
