package table

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/internal/dtype"
)

var errNotNumber = errors.New("is not a number")

// parseCell converts a cell, given the decimal mark of its column, or 0 if that is unknown.
func parseCell(cell []byte, mark byte, d dtype.DType) (dtype.Bits, error) {
	if bits, ok := parseShort(cell, mark, d); ok {
		return bits, nil
	}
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

// parseShort is the fastest path, for a float with few digits and no exponent. The digits and the power of ten are
// both exact in an f64, so their quotient is correctly rounded. So is its cast to f32, unless it falls on a tie.
func parseShort(cell []byte, mark byte, d dtype.DType) (dtype.Bits, bool) {
	digits := cell
	if len(cell) > 0 && cell[0] == '-' {
		digits = cell[1:]
	}
	if len(digits) == 0 || len(digits) > 15 || !d.IsFloat() {
		return 0, false
	}
	whole, places := 0, 0
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			whole = 10*whole + int(c-'0')
		case c == mark && mark != 0 && places == 0 && i < len(digits)-1:
			places = len(digits) - 1 - i
		default:
			return 0, false
		}
	}
	f := float64(whole) / math.Pow10(places)
	if len(digits) < len(cell) {
		f = -f
	}
	const belowF32 = 1<<29 - 1
	return d.FromFloat(f), math.Float64bits(f)&belowF32 != 1<<28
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
		case c == mark && mark != 0:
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
