package lang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/dtype"
)

// firstSections are the headings that come first in the manual. Any others follow, in alphabetical order.
var firstSections = []string{
	"Making arrays", "Elementwise", "Reductions", "Shapes", "Products", "Random numbers", "Derivatives",
	"Numbers, tuples and records", "Printing and testing", "Files and arguments", "Looking inside",
}

const hostSection = "Provided by the host"

// eachSection visits the builtins under each heading, in the order of the manual.
func eachSection(host []Builtin, visit func(heading string, rows []*builtin)) {
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(sections)), func(heading string) bool { return slices.Contains(firstSections, heading) })
	for _, heading := range slices.Concat(firstSections, others) {
		visit(heading, sections[heading])
	}
	if len(host) > 0 {
		visit(hostSection, each(host, func(row Builtin) *builtin { return &builtin{Builtin: row, signature: parseSignature(row.Signature)} }))
	}
}

// about gives the help of a builtin, and its other names.
func (b *builtin) about() string {
	text := b.Help
	for _, alias := range slices.Sorted(maps.Keys(aliases)) {
		if aliases[alias] == b.name() {
			text += " Also named " + alias + "."
		}
	}
	return text
}

// Help describes a builtin, a dtype or a constant.
func Help(name string, host ...Builtin) (string, error) {
	builtins := hostBuiltins(host)
	switch v := findBuiltin(name, builtins).(type) {
	case *builtin:
		return v.Signature + "\n" + wrap("    ", v.about()), nil
	case dtype.DType:
		return fmt.Sprintf("%v(x)\n    A dtype of %s an element, and the cast to it.\n", v, plural(v.Size(), "byte")), nil
	case float64:
		return fmt.Sprintf("%s\n    The constant %s.\n", name, formatAtom(v)), nil
	}
	return "", errors.New("there is no builtin named " + name + advise(foreignNames[name], name, builtinNames(builtins)))
}

// Index lists the names of the builtins, under their headings.
func Index(host ...Builtin) string {
	text := ""
	eachSection(host, func(heading string, rows []*builtin) {
		text += heading + "\n" + wrap("    ", strings.Join(each(rows, (*builtin).name), " "))
	})
	return text
}

// Manual describes every builtin, as a page of Markdown.
func Manual(host ...Builtin) string {
	text := "# Builtins\n\nThis page is generated from the table that `tdsl doc NAME` also reads. " +
		"On an array, `x.f(a)` is `f(x, a)`. Each dtype (`bool u8 i32 i64 f16 bf16 f32 f64`) is also its cast, " +
		"and `pi`, `inf` and `nan` are constants.\n"
	escape := strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`)
	eachSection(host, func(heading string, rows []*builtin) {
		text += "\n## " + heading + "\n\n| builtin | what it gives |\n|---|---|\n"
		for _, b := range rows {
			text += fmt.Sprintf("| `%s` | %s |\n", b.Signature, escape.Replace(b.about()))
		}
	})
	return text
}

// wrap breaks text into indented lines that fit a terminal.
func wrap(indent, text string) string {
	const width = 80
	wrapped, line := "", ""
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(indent+line+word) >= width {
			wrapped, line = wrapped+indent+line+"\n", ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return wrapped + indent + line + "\n"
}
