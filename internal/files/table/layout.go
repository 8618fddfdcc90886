package table

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tdsl/tdsl/internal/dtype"
)

// A layout is what the sample says about the whole table.
type layout struct {
	separator    byte
	offset, line int           // where the data starts
	margin       int           // empty, unnamed columns on the left
	width        int           // cells in a row, with the margin but without the empty, unnamed columns on the right
	names        []string      // by cell, or nil
	numeric      []bool        // by cell: whether the column is mostly numbers
	marks        []decimalMark // by cell
	picked       []int         // the cells to load
	dtype        dtype.DType
}

func findLayout(text []byte, options Options) (*layout, error) {
	s, err := splitSample(text, options)
	if err != nil {
		return nil, err
	}
	if len(s.rows) == 0 {
		if len(s.comments) == 0 {
			return nil, errors.New("the file has no rows")
		}
		s.rows, s.width = s.comments[len(s.comments)-1:], len(s.comments[len(s.comments)-1].cells)
	}
	l := &layout{separator: s.separator, line: 1, width: s.width, numeric: s.numericColumns(), dtype: options.DType}
	start := l.findData(s.rows, options.Columns)
	above, data := s.rows[:start], s.rows[start:]
	if start > 0 {
		l.offset, l.line = above[start-1].end, above[start-1].next
	} else if declaredSeparator(text) != "" {
		l.offset, l.line = data[0].offset, data[0].line
	}
	l.nameColumns(above, s.comments, data, options.Columns)
	l.trimMargins(data)
	l.numeric = append(l.numeric, make([]bool, l.width)...)[:l.width]
	l.marks = decimalMarks(data, l.width, s.separator, options.Decimal)
	l.picked, err = l.pick(options.Columns)
	return l, err
}

// numericColumns judges by the later half of the rows, which is past any titles.
func (s *sample) numericColumns() []bool {
	rows := filter(s.rows, func(r row) bool { return r.hasNumber() && len(r.cells) >= s.width })
	numeric := make([]bool, s.width)
	for i := range numeric {
		numbers, texts := 0, 0
		for _, r := range rows[len(rows)/2:] {
			if r.cells[i].isText {
				texts++
			} else if r.cells[i].isNumber() {
				numbers++
			}
		}
		numeric[i] = numbers >= texts
	}
	return numeric
}

// findData gives the number of rows above the data: titles, notes, the header, and units.
func (l *layout) findData(rows []row, columns []Column) (start int) {
	if !slices.ContainsFunc(rows, row.hasNumber) {
		return min(1, rows[0].count(isText))
	}
	named := findNamedHeader(rows, columns)
	if named >= 0 && !slices.ContainsFunc(rows[:named], func(r row) bool { return r.count(isText) == 0 && l.isFull(r) }) {
		start = named + 1
	}
	headed := start > 0
	for i := start; i < len(rows); i++ {
		r := rows[i]
		switch {
		case headed && r.hasNumber() && l.isLabel(r, false): // a note if another header follows, and otherwise data
		case l.isLabel(r, headed && r.line == rows[i-1].next) || !headed && isNumberedHeader(rows[i:]):
			start, headed = i+1, headed || (l.isHeader(r) || l.width == 1) && (!r.hasNumber() || r.extent() > 2)
		case r.hasNumber() && l.isFull(r):
			return start
		case i == start && !headed && !r.hasNumber() && r.count(isText) > 0:
			start++ // a title above a column of text
		}
	}
	return start
}

// isFull reports whether a row has more in it than a title or a note like "Year,2024" would.
func (l *layout) isFull(r row) bool { return r.count(cell.isFilled) >= min(l.width, 3) }

// isHeader reports whether a row of labels is wide enough to name the columns.
func (l *layout) isHeader(r row) bool {
	return r.count(cell.isFilled) >= max(2, l.width-1) && len(r.cells) >= l.width-1
}

// isLabel reports whether a row has words where the data has numbers. Right under a header that must be a row of
// units or a second header; anything that looks more like a damaged row of data is left to be refused as one.
func (l *layout) isLabel(r row, underHeader bool) bool {
	wordy, likeData := false, r.hasNumber()
	for i, c := range r.cells {
		if i >= len(l.numeric) || l.numeric[i] {
			wordy = wordy || c.isText && (strings.ContainsFunc(c.shown, isWordy) || underHeader && strings.Trim(c.shown, "-=[]()") == "")
			likeData = likeData || c.isText && l.width == 1 && holdsNumber(c.shown)
		} else if c.isFilled() {
			likeData = true
		}
	}
	first := r.cells[slices.IndexFunc(r.cells, cell.isFilled)]
	return wordy && !(underHeader && likeData) && !(r.hasNumber() && !first.isText && len(r.cells) == l.width)
}

// holdsNumber tells a spoilt value, like "about 5" or "5x", from a name, like "x5".
func holdsNumber(text string) bool {
	return slices.ContainsFunc(strings.Fields(text), func(word string) bool { return unicode.IsDigit(rune(word[0])) })
}

func isWordy(r rune) bool {
	return unicode.IsLetter(r) || r == '%' || r == '°' || unicode.Is(unicode.Sc, r)
}

// isNumberedHeader recognises two headers made of numbers: pandas's ",0,1,2", and years, as in "city,2023,2024".
func isNumberedHeader(rows []row) bool {
	if len(rows) < 2 || len(rows[0].cells) < 2 || rows[0].cells[0].isNumber() {
		return false
	}
	if !rows[0].cells[0].isFilled() && rows[1].cells[0].shown == "0" && countsFrom(rows[0].cells[1:], 0) {
		return true
	}
	return rows[0].cells[0].isText && holdsYears(rows[0]) && !slices.ContainsFunc(rows[1:], holdsYears)
}

func holdsYears(r row) bool {
	i := slices.IndexFunc(r.cells, cell.isNumber)
	if i < 0 || r.extent()-i < 2 {
		return false
	}
	year, _ := strconv.Atoi(r.cells[i].shown)
	return year >= 1800 && year <= 2100 && countsFrom(r.cells[i:r.extent()], year)
}

func countsFrom(cells []cell, first int) bool {
	for i, c := range cells {
		if c.shown != strconv.Itoa(first+i) {
			return false
		}
	}
	return true
}

// trimMargins leaves out the columns at either side that have no name and no value: a separator at the end of
// each line, or a table that starts in a spreadsheet's second column.
func (l *layout) trimMargins(data []row) {
	unused := func(i int) bool {
		return l.name(i) == "" && !slices.ContainsFunc(data, func(r row) bool { return i < len(r.cells) && r.cells[i].isFilled() })
	}
	for l.width > 1 && unused(l.width-1) {
		l.width--
	}
	for l.names != nil && l.margin < l.width-1 && unused(l.margin) {
		l.margin++
	}
}
