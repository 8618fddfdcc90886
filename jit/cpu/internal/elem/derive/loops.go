package main

import (
	"fmt"
	"go/format"
	"regexp"
	"strings"
)

const (
	unroll    = 8 // elem.Unroll
	cheapCost = 4 // up to this, counting lanes would cost as much as the operation, so its loop is unrolled
)

// typeWords matches the part of a function's name that tells it from the same operation at other types.
var typeWords = regexp.MustCompile(`(F32|F64|I32|I64|Int|Float).*`)

// loops writes the table of functions and the loop of each, and translates them as it goes.
func (c *translator) loops(all []instance) ([]byte, error) {
	var table, loops strings.Builder
	for _, in := range all {
		name, operands := in.decl.Name.Name, in.operands()
		host, size := c.in(in.decl, "host"), 1
		if !host {
			size = c.define(in)
		}
		cheap := !host && size <= cheapCost
		quick, guarded := c.funcs["quick"+name]
		if guarded {
			size = c.define(c.instance(quick, in.types)) + c.define(c.instance(c.funcs["usual"+name], in.types))
		}
		loop := "loop" + strings.ReplaceAll(in.name(), "_", "")
		fmt.Fprintf(&table, "{%q, dtype.%s, dtype.%s, %q, %t, %t, %d, %s},\n", strings.ToLower(typeWords.ReplaceAllString(name, "")),
			operands[len(operands)-1].dtype, in.result().dtype, in.name(), host, guarded, size, loop)
		fmt.Fprintf(&loops, "\nfunc %s(n int, r, a, b, c unsafe.Pointer) {\n%s}\n", loop, loopBody(in, cheap))
	}
	return format.Source(fmt.Appendf(nil, "%spackage elem\n\nimport (\n%q\n\n%q\n)\n\nvar functions = [...]Function{\n%s}\n%s",
		banner, "unsafe", "github.com/tdsl/tdsl/internal/dtype", &table, &loops))
}

// loopBody views each operand's lanes as a short array, which needs no bounds checks.
func loopBody(in instance, unrolled bool) string {
	step, function := 1, in.decl.Name.Name
	if unrolled {
		step = unroll
	}
	var typeArguments []string
	for _, t := range in.types {
		typeArguments = append(typeArguments, t.String())
	}
	if len(typeArguments) > 0 {
		function += "[" + strings.Join(typeArguments, ", ") + "]"
	}
	view := func(pointer byte, e element) string { return fmt.Sprintf("lanes[%s](%c, i)", e.goName, pointer) }
	names, views, arguments := []string{"r"}, []string{view('r', in.result())}, []string{}
	for i, operand := range in.operands() {
		pointer := "abc"[i]
		names, views, arguments = append(names, string(pointer)), append(views, view(pointer, operand)), append(arguments, string(pointer)+"[#]")
	}
	body := fmt.Sprintf("for i := 0; i < n; i += %d {\n%s := %s\n", step, strings.Join(names, ", "), strings.Join(views, ", "))
	statement := fmt.Sprintf("r[#] = %s(%s)\n", function, strings.Join(arguments, ", "))
	for lane := range step {
		body += strings.ReplaceAll(statement, "#", fmt.Sprint(lane))
		if unrolled && lane == 0 {
			body += "if n == 1 {\nreturn\n}\n"
		}
	}
	return body + "}\n"
}
