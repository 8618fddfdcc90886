package table

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// nameColumns finds the header among the rows above the data, or else in a comment, where NumPy's savetxt puts it.
func (l *layout) nameColumns(above, comments, data []row, columns []Column) {
	comments = filter(comments, func(r row) bool { return len(data) == 0 || r.line < data[0].line })
	if i := findNamedHeader(above, columns); i >= 0 {
		l.adopt(above[i], data)
		return
	}
	if fitting := filter(above, func(r row) bool { return l.isHeader(r) && r.extent() <= l.width }); len(fitting) > 0 {
		l.adopt(fitting[len(fitting)-1], data)
		return
	}
	for _, r := range slices.Backward(comments) {
		if names := uncomment(r, l.width); len(names.cells) == l.width {
			l.adopt(names, data)
			return
		}
	}
	if len(above) == 0 {
		return
	}
	// A last row of another width is a title if it stands apart or is one cell. If not, the data must answer to it.
	last := above[len(above)-1]
	touches := len(data) > 0 && last.next == data[0].line && last.extent() > 1 && l.separator != ' ' && !last.hasNumber()
	if touches || len(data) == 0 || len(last.cells) == l.width && (last.extent() > 1 || l.width == 1) {
		l.adopt(last, data)
	}
}

// uncomment takes the mark off a comment. A mark that is a cell of its own goes, unless it names the first column.
func uncomment(r row, width int) row {
	r.cells = slices.Clone(r.cells)
	if name := strings.TrimLeft(r.cells[0].shown, "# "); name != "" {
		r.cells[0].shown = name
	} else if len(r.cells) > width {
		r.cells = r.cells[1:]
	}
	return r
}

func (l *layout) adopt(header row, data []row) {
	for _, c := range header.cells {
		l.names = append(l.names, c.shown)
	}
	switch {
	case len(l.names) >= l.width || len(data) == 0 || !slices.ContainsFunc(data, func(r row) bool { return r.extent() > len(l.names) }):
		l.width = max(l.width, header.extent())
	case len(l.names) == l.width-1 && (!l.numeric[0] || countsRows(data)):
		l.names = slices.Insert(l.names, 0, "") // R gives the column of row names no header
	default:
		l.width = len(l.names)
	}
}

func countsRows(data []row) bool {
	firsts := make([]cell, len(data))
	for i, r := range data {
		firsts[i] = r.cells[0]
	}
	return len(data) > 2 && countsFrom(firsts, 1)
}

// findNamedHeader gives the first row that holds every name asked for, or -1.
func findNamedHeader(rows []row, columns []Column) int {
	var wanted []string
	for _, column := range columns {
		if column.Name != "" {
			wanted = append(wanted, fold(column.Name))
		}
	}
	holdsAll := func(r row) bool {
		held := map[string]bool{}
		for _, c := range r.cells {
			held[fold(c.shown)] = true
		}
		return !slices.ContainsFunc(wanted, func(name string) bool { return !held[name] })
	}
	// Only the rows down to the first of data can be the header. Past the first few, that one has only numbers.
	for i, r := range rows {
		if len(wanted) == 0 || i > 0 && r.count(isText) == 0 && r.count(cell.isNumber) > 2 {
			break
		}
		if holdsAll(r) && (r.extent() > 1 || !slices.ContainsFunc(rows[i+1:], holdsAll)) {
			return i
		}
	}
	return -1
}

// fold forgets letter case, accents' encoding, and how words are joined, so that "Mean Y" matches "mean_y".
func fold(name string) string {
	words := strings.FieldsFunc(norm.NFKC.String(name), func(r rune) bool { return unicode.IsSpace(r) || r == '_' })
	return strings.ToLower(strings.Join(words, " "))
}

func (l *layout) name(cell int) string {
	if cell < len(l.names) {
		return l.names[cell]
	}
	return ""
}

// describe names a column in a message.
func (l *layout) describe(cell int) string {
	if name := l.name(cell); name != "" {
		return fmt.Sprintf("column %q", name)
	}
	return fmt.Sprintf("the column at position %d", cell-l.margin)
}

// pick gives the cells of a row that hold the columns.
func (l *layout) pick(columns []Column) (cells []int, err error) {
	count := l.width - l.margin
	if columns == nil {
		for i := range count {
			cells = append(cells, l.margin+i)
		}
	}
	for _, column := range columns {
		cell := l.margin + (column.Position+count)%count
		if column.Name != "" {
			if cell, err = l.find(column.Name); err != nil {
				return nil, err
			}
		} else if column.Position < -count || column.Position >= count {
			return nil, fmt.Errorf("there is no column at position %d: the table has %d, counted from 0", column.Position, count)
		}
		cells = append(cells, cell)
	}
	return cells, nil
}

// find looks for a name as it is written, and then for one that folds alike.
func (l *layout) find(name string) (int, error) {
	if l.names == nil {
		return 0, fmt.Errorf("there is no column %q: the table has no header, so pick columns by position", name)
	}
	for _, key := range []func(string) string{strings.TrimSpace, fold} {
		var found []int
		for cell := l.margin; cell < l.width; cell++ {
			if key(l.name(cell)) == key(name) {
				found = append(found, cell)
			}
		}
		if len(found) > 1 {
			return 0, fmt.Errorf("the columns at positions %d and %d are both named %q: pick one by position", found[0]-l.margin, found[1]-l.margin, name)
		}
		if len(found) == 1 {
			return found[0], nil
		}
	}
	shown, more := l.names[l.margin:min(l.width, len(l.names))], ""
	if len(shown) > 20 {
		shown, more = shown[:20], " and more"
	}
	return 0, fmt.Errorf("there is no column %q: the header has %s%s", name, strings.Trim(fmt.Sprintf("%q", shown), "[]"), more)
}
