package table

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/tdsl/tdsl/internal/dtype"
)

// words gives, in lower case, the cells that stand for a number. Those that give "" mark a missing one.
var words = map[string]string{
	"": "", "na": "", "n/a": "", "<na>": "", "null": "", "none": "", `\n`: "",
	"#n/a": "", "#na": "", "#nv": "", "#div/0!": "", "#value!": "", "#num!": "", "#ref!": "", "#null!": "",
	"nan": "nan", "-nan": "nan", "+nan": "nan", "true": "1", "false": "0",
	"inf": "inf", "+inf": "inf", "infinity": "inf", "+infinity": "inf", "∞": "inf",
	"-inf": "-inf", "-infinity": "-inf", "-∞": "-inf",
}

// A numeral is a cell that holds a number, or marks a missing one, with its ornaments taken off.
type numeral struct {
	text string // as Go spells it, and empty if missing
	// mark is the decimal mark that the spelling shows: '.' for 2.5 and for 1,234,567; 0 for 12.
	mark byte
	// doubtful is the mark of a numeral like 1,234, which may be a fraction or a grouped integer. Text has the fraction.
	doubtful byte
}

// parseNumeral reads a number as spreadsheets and people write it: 1 234,5  -$1,234.50  (7)  12%  1.5D+03.
func parseNumeral(cell string) (n numeral, ok bool) {
	cell = strings.ReplaceAll(cell, "−", "-")
	if word, ok := words[strings.ToLower(cell)]; ok {
		return numeral{text: word}, true
	}
	sign, cell, percent := stripOrnaments(cell)
	digits, exponent := cell, 0
	if i := strings.IndexAny(cell, "eEdD"); i >= 0 {
		power, err := strconv.ParseInt(cell[i+1:], 10, 32)
		if err != nil {
			return n, false
		}
		digits, exponent = cell[:i], int(power)
	}
	if n, ok = parseDigits(digits); !ok {
		return n, false
	}
	if n.doubtful != 0 && digits != cell { // nobody groups the digits before an exponent
		n.mark, n.doubtful = n.doubtful, 0
	}
	if percent {
		exponent -= 2
	}
	if n.text = sign + n.text; exponent != 0 {
		n.text += "e" + strconv.Itoa(exponent)
	}
	return n, true
}

// stripOrnaments takes off the sign, a currency or percent sign, and the marks that keep a spreadsheet from converting a cell.
func stripOrnaments(cell string) (sign, rest string, percent bool) {
	isCurrency := func(r rune) bool { return unicode.Is(unicode.Sc, r) || unicode.IsSpace(r) }
	if strings.HasPrefix(cell, `="`) || strings.HasPrefix(cell, "'") {
		cell = strings.Trim(cell, `="'`)
	}
	cell = strings.TrimFunc(cell, isCurrency)
	switch {
	case strings.HasPrefix(cell, "(") && strings.HasSuffix(cell, ")"):
		sign, cell = "-", cell[1:len(cell)-1]
	case strings.HasPrefix(cell, "-") || strings.HasPrefix(cell, "+"):
		sign, cell = cell[:1], cell[1:]
	}
	cell, percent = strings.CutSuffix(cell, "%")
	return sign, strings.TrimFunc(cell, isCurrency), percent
}

// parseDigits reads digits with a decimal mark and grouping. The last mark is the decimal one unless it is repeated.
func parseDigits(digits string) (n numeral, ok bool) {
	whole, fraction := digits, ""
	if i := strings.LastIndexAny(digits, ".,"); i >= 0 {
		n.mark = digits[i]
		if strings.IndexByte(digits, n.mark) == i {
			whole, fraction = digits[:i], digits[i+1:]
			if fraction == "" && n.mark == ',' {
				return n, false
			}
		} else {
			n.mark = otherMark(n.mark)
		}
	}
	if len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' {
		n.mark, n.doubtful = 0, n.mark
	}
	if whole, ok = ungroup(whole); !ok || !allDigits(fraction) || whole+fraction == "" {
		return n, false
	}
	if n.text = whole; fraction != "" {
		n.text += "." + fraction
	}
	return n, true
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

// ungroup joins the groups of 1,234,567, or of 12,34,567 as it is written in India.
func ungroup(whole string) (string, bool) {
	i := strings.IndexAny(whole, ".,'’ \u00a0\u202f\u2009")
	if i < 0 {
		return whole, allDigits(whole)
	}
	mark := string([]rune(whole[i:])[0])
	groups := strings.Split(whole, mark)
	for i, group := range groups[1:] {
		if indian := mark == "," && len(group) == 2 && i < len(groups)-2; len(group) != 3 && !indian {
			return "", false
		}
	}
	whole = strings.Join(groups, "")
	return whole, i >= 1 && i <= 3 && whole[0] != '0' && allDigits(whole)
}

func allDigits(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

var errNotNumber = errors.New("is not a number")

// parseCell converts a cell, given the decimal mark of its column, or 0 if that is unknown.
func parseCell(cell []byte, mark byte, d dtype.DType) (dtype.Bits, error) {
	if bits, ok := parsePlain(cell, mark, d); ok {
		return bits, nil
	}
	n, ok := parseNumeral(cellText(cell))
	switch {
	case !ok:
		return 0, errNotNumber
	case n.doubtful != 0 && mark == 0:
		return 0, fmt.Errorf(`is ambiguous: pass decimal="%c" if it is a fraction, or decimal="%c" if its thousands are grouped`, n.doubtful, otherMark(n.doubtful))
	case n.doubtful != 0 && n.doubtful != mark:
		n.text = strings.Replace(n.text, ".", "", 1)
	}
	if d.IsFloat() {
		return toFloat(n.text, d), nil
	}
	return toInteger(n.text, d)
}

// parsePlain is the fast path, for a cell that needs at most its decimal comma changed.
func parsePlain(cell []byte, mark byte, d dtype.DType) (dtype.Bits, bool) {
	var plain [32]byte
	if len(cell) == 0 || len(cell) > len(plain) {
		return 0, false
	}
	for i, c := range cell {
		switch {
		case c >= '0' && c <= '9' || c == '-' || c == '+' || c == 'e' || c == 'E':
			plain[i] = c
		case c == mark:
			plain[i] = '.'
		default:
			return 0, false
		}
	}
	text := string(plain[:len(cell)])
	if d.IsFloat() {
		f, err := strconv.ParseFloat(text, precision(d))
		return d.FromFloat(f), err == nil
	}
	i, err := strconv.ParseInt(text, 10, 64)
	lowest, highest := d.Limits()
	return d.FromInt(i), err == nil && i >= lowest && i <= highest
}

// precision is the width to parse at. An f32 is parsed directly, because rounding twice can be off by a bit.
func precision(d dtype.DType) int {
	if d == dtype.F32 {
		return 32
	}
	return 64
}

func toFloat(text string, d dtype.DType) dtype.Bits {
	if text == "" {
		return d.FromFloat(math.NaN())
	}
	f, _ := strconv.ParseFloat(text, precision(d)) // past the range it gives infinity, as a cast does
	return d.FromFloat(f)
}

// toInteger accepts any spelling of a whole number, such as 3.0 or 1e3, and keeps all its digits.
func toInteger(text string, d dtype.DType) (dtype.Bits, error) {
	if text == "" {
		return 0, fmt.Errorf("is a missing value, which %v cannot hold: load the table as floats", d)
	}
	rough, _ := strconv.ParseFloat(text, 64)
	if rough == 0 {
		return 0, nil
	}
	if rough != math.Trunc(rough) {
		return 0, fmt.Errorf("is not a whole number, as %v needs", d)
	}
	if math.Abs(rough) < 1e19 { // which bounds the work of big.Rat
		lowest, highest := d.Limits()
		if exact, ok := new(big.Rat).SetString(text); ok && exact.IsInt() && exact.Num().IsInt64() {
			if i := exact.Num().Int64(); i >= lowest && i <= highest {
				return d.FromInt(i), nil
			}
		}
	}
	return 0, fmt.Errorf("does not fit in %v", d)
}
