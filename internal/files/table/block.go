package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/dtype"
)

// A block is one chunk of a table's rows, parsed.
type block struct {
	*layout
	elements    []byte
	row         []dtype.Bits // by cell
	rows, lines int
	totals      int    // rows labelled as one
	sums        *fault // if the last row is
	fault       *fault
	footnote    *fault // text after the last row, which is harmless if the table ends there
}

func (b *block) parse(chunk []byte) {
	// A damaged file may have many more lines than its bytes could fill.
	b.elements = make([]byte, 0, min((countLines(chunk)+1)*len(b.picked), len(chunk))*b.dtype.Size()+8)
	b.row = make([]dtype.Bits, b.width)
	s := scanner{text: chunk, separator: b.separator}
	for afterBlank := false; s.offset < len(chunk) && b.fault == nil; b.lines = s.lines {
		if b.footnote == nil && b.margin == 0 {
			if length := b.addPlainRow(chunk[s.offset:]); length > 0 {
				s.offset, s.lines, afterBlank = s.offset+length, s.lines+1, false
				continue
			}
		}
		start := s.offset
		s.scan()
		switch {
		case b.isBlank(s.cells, chunk[start:s.offset]):
			afterBlank = true
		case s.unclosed:
			b.fault = &fault{b.lines, errors.New("a quote is never closed")}
		default:
			b.takeRow(s.cells, afterBlank)
			afterBlank = afterBlank && b.footnote != nil
		}
	}
}

// takeRow adds a row, skips it, or records why it can do neither.
func (b *block) takeRow(cells [][]byte, afterBlank bool) {
	switch err := b.addRow(cells); {
	case err == nil:
		b.fault = b.footnote
	case b.isAside(cells):
	case !b.isFootnote(cells, afterBlank):
		b.fault = &fault{b.lines, err}
	case b.footnote == nil:
		b.footnote = &fault{b.lines, err}
	}
}

func isFilled(cell []byte) bool {
	return len(cell) > 0 && (cell[0] > ' ' && cell[0] < 0x80 || cellText(cell) != "")
}

// isBlank reports whether a row has no value. In a table of one column, "" is how a missing one is written.
func (b *block) isBlank(cells [][]byte, line []byte) bool {
	return !slices.ContainsFunc(cells, isFilled) && (b.width > 1 || !bytes.HasPrefix(line, []byte(`""`)))
}

// addRow appends a row's elements, or nothing.
func (b *block) addRow(cells [][]byte) error {
	if len(cells) < b.width || slices.ContainsFunc(cells[b.width:], isFilled) {
		return b.widthError(len(cells))
	}
	if slices.ContainsFunc(cells[:b.margin], isFilled) {
		return errors.New("there is a value to the left of the table")
	}
	if len(cells[0]) > 0 && cells[0][0] == '#' && b.isComment(cells) {
		return errNotNumber
	}
	for _, i := range b.picked {
		var err error
		if b.row[i], err = parseCell(cells[i], b.marks[i], b.dtype); err != nil {
			return b.cellError(cells[i], i, err)
		}
	}
	if b.keepRow(); isTotal(cells[b.margin]) {
		b.totals++
		b.sums = &fault{b.lines, fmt.Errorf("the last row is labelled %q: %s, or change the label if it is data", cells[b.margin], dropAdvice)}
	}
	return nil
}

// keepRow appends the picked cells of b.row. Each is written as eight bytes, of which the next overwrites the spare ones.
func (b *block) keepRow() {
	size, end := b.dtype.Size(), len(b.elements)
	elements := slices.Grow(b.elements, len(b.picked)*size+8)
	for _, i := range b.picked {
		binary.LittleEndian.PutUint64(elements[end:end+8], uint64(b.row[i]))
		end += size
	}
	b.elements, b.rows, b.sums = elements[:end], b.rows+1, nil
}

const dropAdvice = `delete a row of sums or start it with "# "`

// isTotal reports whether a cell is the label that a spreadsheet gives its row of sums.
func isTotal(cell []byte) bool {
	label := bytes.TrimSuffix(cell, []byte(":"))
	return slices.ContainsFunc([]string{"total", "totals", "grand total", "summe", "gesamt"}, func(word string) bool {
		return len(label) == len(word) && strings.EqualFold(string(label), word)
	})
}

func (b *block) widthError(cells int) error {
	hint := ""
	if cells > b.width && b.separator == ',' {
		hint = "; a cell that holds a comma needs quotes"
	}
	if cells == 1 {
		return fmt.Errorf("the row has 1 cell, but the table has %d columns", b.width)
	}
	return fmt.Errorf("the row has %d cells, but the table has %d column%s%s", cells, b.width, "s"[:min(1, b.width-1)], hint)
}

func (b *block) cellError(cell []byte, i int, err error) error {
	hint := ""
	if err == errNotNumber && !b.numeric[i] {
		hint = "; pick the numeric columns with columns="
	} else if isTotal(cell) {
		hint = "; " + dropAdvice
	}
	return fmt.Errorf("%.60q in %s %w%s", cellText(cell), b.describe(i), err, hint)
}

// isComment also takes a row that was commented out, if the first column holds numbers.
func (b *block) isComment(cells [][]byte) bool {
	r := row{cells: newCells(cells)}
	return r.isComment() || r.cells[0].isText && r.cells[0].shown[0] == '#' && (b.numeric[0] || len(cells) < b.width)
}

// isAside reports whether a row is a comment, or the header again where files were joined.
func (b *block) isAside(cells [][]byte) bool {
	return b.isComment(cells) || slices.EqualFunc(cells, b.names, func(cell []byte, name string) bool { return cellText(cell) == name })
}

// isFootnote reports whether a row is a lone remark, like "Source: the lab", rather than a damaged row.
func (b *block) isFootnote(cells [][]byte, afterBlank bool) bool {
	r := row{cells: newCells(cells)}
	first := r.cells[max(0, slices.IndexFunc(r.cells, cell.isFilled))]
	if first.shown == "```" { // the end of a table copied from Markdown
		return true
	}
	if !first.isText || !strings.ContainsFunc(first.shown, isWordy) {
		return false
	}
	lone := r.count(cell.isFilled) == 1
	return afterBlank && (lone || !r.hasNumber()) || lone && b.width > 1 && strings.ContainsAny(first.shown, " :")
}
