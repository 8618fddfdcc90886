package table

import (
	"io"
	"math"
	"strconv"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
)

// NewWriter returns a writer that turns little-endian elements into rows of text. Each number has the fewest digits
// that read back to the same bits.
func NewWriter(w io.Writer, d dtype.DType, columns int, separator byte) io.Writer {
	return &writer{w: w, columns: columns, separator: separator, element: array.Array{DType: d}}
}

type writer struct {
	w               io.Writer
	columns, column int
	separator       byte
	element         array.Array // the bytes so far of the next element
	text            []byte
}

func (w *writer) Write(p []byte) (int, error) {
	for i, b := range p {
		if w.element.Data = append(w.element.Data, b); len(w.element.Data) == w.element.DType.Size() {
			w.addCell()
		}
		if len(w.text) >= 1<<16 || i == len(p)-1 {
			if _, err := w.w.Write(w.text); err != nil {
				return i, err
			}
			w.text = w.text[:0]
		}
	}
	return len(p), nil
}

func (w *writer) addCell() {
	w.text = appendNumber(w.text, w.element.DType, w.element.At(0))
	w.element.Data = w.element.Data[:0]
	if w.column = (w.column + 1) % w.columns; w.column == 0 {
		w.text = append(w.text, '\n')
	} else {
		w.text = append(w.text, w.separator)
	}
}

func appendNumber(text []byte, d dtype.DType, bits dtype.Bits) []byte {
	if !d.IsFloat() {
		return strconv.AppendInt(text, d.Int(bits), 10)
	}
	f, notation := d.Float(bits), byte('g')
	switch size := math.Abs(f); {
	case f != f:
		return append(text, "nan"...)
	case math.IsInf(f, 1):
		return append(text, "inf"...)
	case math.IsInf(f, -1):
		return append(text, "-inf"...)
	case size >= 1 && size < 1e16:
		notation = 'f'
	}
	return strconv.AppendFloat(text, f, notation, -1, 8*d.Working().Size())
}
