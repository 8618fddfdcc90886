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

// parseCell converts a cell, given the decimal mark of its column.
func parseCell(cell []byte, mark decimalMark, d dtype.DType) (dtype.Bits, error) {
	if bits, length := parsePlain(cell, mark.char, d); length > 0 && length == len(cell) {
		return bits, nil
	}
	n, ok := parseNumeral(cellText(cell))
	switch {
	case !ok:
		return 0, errNotNumber
	case n.doubtful == 0 || n.doubtful == mark.char:
	case !mark.known:
		return 0, fmt.Errorf(`is ambiguous: pass decimal="%c" if it is a fraction, or decimal="%c" if its thousands are grouped`, n.doubtful, otherMark(n.doubtful))
	default:
		n.text = strings.Replace(n.text, ".", "", 1)
	}
	if d.IsFloat() {
		return toFloat(n.text, d), nil
	}
	return toInteger(n.text, d)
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
