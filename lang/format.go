package lang

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/syntax"
)

const (
	lineWidth  = 100
	maxShown   = 1000 // an array with more elements is abridged
	edgeItems  = 3    // to this many at each end of a long axis
	mostDigits = 8    // of an element of an array whose rank is not 0
)

// format spells a value, which must be held. A string is in quotes if quoted is set, or inside another value.
func (s *Session) format(v Value, quoted bool) string {
	if text, ok := v.(string); ok && !quoted {
		return text
	}
	s.settleShown(v)
	return s.spell(v, s.spellArray)
}

// display is format for a person at a prompt: each array shows its type.
func (s *Session) display(v Value) string {
	s.settleShown(v)
	return s.spell(v, func(n *graph.Node) string {
		text := s.spellArray(n)
		switch {
		case n.Rank() == 0:
			return fmt.Sprintf("%v(%s)", n.DType, text)
		case strings.Contains(text, "\n"):
			return Describe(n) + "\n" + text
		}
		return Describe(n) + " " + text
	})
}

// settleShown computes the arrays that will print in full, all in one job, so that they share their work.
func (s *Session) settleShown(v Value) {
	walkable(v)
	var shown []*graph.Node
	for _, n := range arraysIn(v) {
		if n.Size() <= maxShown {
			shown = append(shown, n)
		}
	}
	s.settle(shown)
}

func (s *Session) spell(v Value, spellArray func(*graph.Node) string) string {
	part := func(v Value) string { return s.spell(v, spellArray) }
	switch v := v.(type) {
	case *graph.Node:
		return spellArray(v)
	case *varying:
		failf("this needs the value of a number that changes")
	case zipped:
		return enclose("zip(", each(v, part), ")")
	case Tuple:
		if len(v) == 1 {
			return enclose("(", each(v, part), ",)")
		}
		return enclose("(", each(v, part), ")")
	case *Record:
		fields := each(v.values, part)
		for i, key := range v.keys {
			if !syntax.IsName(key) {
				key = strconv.Quote(key)
			}
			fields[i] = hang(key+"=", fields[i])
		}
		return enclose("record(", fields, ")")
	}
	return formatAtom(v)
}

// enclose joins parts on one line if they fit, and else gives each a line of its own.
func enclose(open string, parts []string, close string) string {
	text := strings.Join(parts, ", ")
	if strings.Contains(text, "\n") || len(text) > lineWidth && len(text) > 20*len(parts) {
		text = strings.Join(parts, ",\n")
	}
	return hang(open, text) + close
}

// hang puts a prefix before text, and indents the later lines to match.
func hang(prefix, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines[1:] {
		if line != "" {
			lines[1+i] = strings.Repeat(" ", len([]rune(prefix))) + line
		}
	}
	return prefix + strings.Join(lines, "\n")
}

// formatAtom spells a value that needs nothing computed.
func formatAtom(v Value) string {
	switch v := v.(type) {
	case float64:
		return formatElement(dtype.F64, dtype.F64.FromFloat(v), 17)
	case string:
		return strconv.Quote(v)
	case None:
		return "none"
	case syntax.Ellipsis:
		return "..."
	case progression:
		if stop := v.start + v.step*int64(v.count); v.step != 1 {
			return fmt.Sprintf("range(%d, %d, %d)", v.start, stop, v.step)
		}
		return fmt.Sprintf("range(%d, %d)", v.start, v.start+int64(v.count))
	case *closure:
		return strings.TrimSpace("fn "+v.Name) + "(" + strings.Join(v.Params, ", ") + ")"
	case *builtin:
		return "fn " + v.Signature
	case *derived:
		return "fn " + v.title
	case *varying:
		return "a number that changes"
	case zipped:
		return "a zip"
	case slice:
		return "a slice"
	}
	return fmt.Sprint(v)
}

// formatElement gives the shortest form that reads back as the same element, or else rounds it to some digits.
func formatElement(d dtype.DType, b dtype.Bits, digits int) string {
	f := d.Float(b)
	switch {
	case !d.IsFloat():
		return fmt.Sprint(number(d, b))
	case math.IsNaN(f) || math.IsInf(f, 0):
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(f)), "+")
	}
	var short float64
	for precision := range digits {
		if short, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', precision, 64), 64); d.FromFloat(short) == b {
			break
		}
	}
	if size := math.Abs(short); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(short, 'e', -1, 64)
	}
	text := strconv.FormatFloat(short, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// spellArray reads only the part of an array that it shows.
func (s *Session) spellArray(n *graph.Node) string {
	switch {
	case n.Rank() == 0:
		return formatElement(n.DType, s.peek(n).At(0), 17)
	case n.Size() == 0:
		return "[]"
	}
	shown, gaps := n, make([]bool, n.Rank())
	for axis, extent := range n.Shape {
		edge := edgeItems
		if n.Rank()-axis > 3 {
			edge = 1
		}
		if gaps[axis] = n.Size() > maxShown && extent > 2*edge; gaps[axis] {
			shown = s.ops.Concat([]*graph.Node{s.ops.Range(shown, axis, 0, edge), s.ops.Range(shown, axis, extent-edge, edge)}, axis)
		}
	}
	a := s.peek(shown)
	cells := make([]string, shown.Size())
	for i := range cells {
		cells[i] = formatElement(a.DType, a.At(i), mostDigits)
	}
	if n.Rank() > 1 || len(strings.Join(cells, ", ")) > lineWidth {
		align(cells)
	}
	return bracket(cells, a.Shape, gaps)
}

// align pads cells to one width, with their decimal points in line.
func align(cells []string) {
	fraction := func(cell string) int { return len(cell) - strings.IndexAny(cell+".", ".e") }
	isWord := func(cell string) bool { return !strings.ContainsAny(cell, "0123456789") }
	longest, width := 0, 0
	for _, cell := range cells {
		if !isWord(cell) {
			longest = max(longest, fraction(cell))
		}
	}
	for i, cell := range cells {
		if !isWord(cell) {
			cells[i] += strings.Repeat(" ", longest-fraction(cell))
		}
		width = max(width, len(cells[i]))
	}
	for i, cell := range cells {
		cells[i] = fmt.Sprintf("%*s", width, cell)
	}
}

// bracket lays out the cells of an array. An axis with a gap shows ... in its middle.
func bracket(cells []string, shape array.Shape, gaps []bool) string {
	if len(shape) == 0 {
		return cells[0]
	}
	var parts []string
	for i, size := 0, shape[1:].Size(); i < shape[0]; i++ {
		if gaps[0] && i == shape[0]/2 {
			parts = append(parts, "...")
		}
		parts = append(parts, bracket(cells[i*size:][:size], shape[1:], gaps[1:]))
	}
	var text strings.Builder
	column := 0
	for i, part := range parts {
		switch {
		case i == 0:
		case len(shape) > 1:
			text.WriteString("," + strings.Repeat("\n", min(len(shape)-1, 2)))
		case column+len(part) > lineWidth:
			text.WriteString(",\n")
			column = 0
		default:
			text.WriteString(", ")
		}
		text.WriteString(part)
		column += len(part) + 2
	}
	return hang("[", text.String()) + "]"
}
