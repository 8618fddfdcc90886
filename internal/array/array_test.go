package array

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tdsl/tdsl/internal/dtype"
)

func TestElementsAreDenseAndLittleEndian(t *testing.T) {
	for _, d := range dtype.All[1:] {
		a, size := New(d, Shape{3}), d.Size()
		b := dtype.Bits(0x0807060504030201) & (1<<(8*size) - 1)
		a.Set(1, b)
		assert.Equal(t, []byte{1, 2, 3, 4, 5, 6, 7, 8}[:size], a.Data[size:2*size], d)
		assert.Equal(t, []dtype.Bits{0, b, 0}, []dtype.Bits{a.At(0), a.At(1), a.At(2)}, d)
	}
}

func TestFits(t *testing.T) {
	for _, s := range []Shape{{}, {0, MaxSize}, {1 << 28, 1 << 28}} {
		assert.True(t, s.Fits(), s)
	}
	for _, s := range []Shape{{-1}, {MaxSize + 1}, {1 << 32, 1 << 32}, {0, 1 << 40, 1 << 40}} {
		assert.False(t, s.Fits(), s)
	}
}

func TestShape(t *testing.T) {
	s := Shape{2, 3, 4}
	assert.Equal(t, []int{12, 4, 1}, s.Strides())
	assert.Equal(t, Shape{2, 7, 4}, s.With(1, 7))
	assert.Equal(t, 24, s.Size())
	assert.Equal(t, []string{"()", "(2,)", "(2, 3, 4)"}, []string{s[:0].String(), s[:1].String(), s.String()})
}
