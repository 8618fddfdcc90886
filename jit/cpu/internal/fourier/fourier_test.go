package fourier

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The lengths take in every radix, and the convolution with and without small factors beside the large one.
func TestAgainstTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lengths := []int{74, 128, 360, 961, 1009}
	for n := 1; n <= 40; n++ {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		for _, sign := range []float64{-1, 1} {
			p, lines := For(n, sign > 0), 1+n%3
			memory := make([]complex128, p.Room(lines))
			for i := range memory {
				memory[i] = complex(random.NormFloat64(), random.NormFloat64())
			}
			x := slices.Clone(memory)
			for at, got := range p.Transform(memory, lines) {
				var want complex128
				for j := range n {
					want += x[j*lines+at%lines] * cmplx.Rect(1, sign*2*math.Pi*float64(j*(at/lines)%n)/float64(n))
				}
				require.Less(t, cmplx.Abs(got-want), 1e-12, "element %d of length %d", at, n)
			}
		}
	}
}

func TestRealLinesAgainstComplexOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{2, 4, 6, 30, 64, 74} {
		for lines := 1; lines <= 4; lines++ {
			forward, inverse := ForReal(n, false), ForReal(n, true)
			memory, whole := make([]complex128, forward.Room(lines)), make([]complex128, For(n, false).Room(lines))
			for at := range n / 2 * lines {
				memory[at] = complex(random.NormFloat64(), random.NormFloat64())
				even := at + at/lines*lines
				whole[even], whole[even+lines] = complex(real(memory[at]), 0), complex(imag(memory[at]), 0)
			}
			pairs, want := slices.Clone(memory), For(n, false).Transform(whole, lines)
			spectrum := forward.Transform(memory, lines)
			require.Len(t, spectrum, (n/2+1)*lines)
			for at, got := range spectrum {
				require.Less(t, cmplx.Abs(got-want[at]), 1e-12, "element %d of length %d", at, n)
			}
			copy(memory, spectrum)
			for at, got := range inverse.Transform(memory, lines) {
				require.Less(t, cmplx.Abs(got/complex(float64(n), 0)-pairs[at]), 1e-12, "pair %d of length %d", at, n)
			}
		}
	}
}

func TestLinesMoveTheirElementsAndNoOthers(t *testing.T) {
	t.Run("complex64", testLines[complex64])
	t.Run("complex128", testLines[complex128])
}

func testLines[C complex64 | complex128](t *testing.T) {
	const length, size = 5, 60
	data := make([]C, size)
	for i := range data {
		data[i] = C(complex(float64(1+i), -0.5))
	}
	for _, c := range []struct{ count, width, apart, step int }{{1, 1, 0, 3}, {1, 4, 0, 1}, {4, 4, 7, 1}, {5, 8, 1, 9}} {
		tile, back := make([]complex128, length*c.width), make([]C, size)
		wantTile, wantBack := slices.Clone(tile), slices.Clone(back)
		for i := range c.count {
			for k := range length {
				at := i*c.apart + k*c.step
				wantTile[k*c.width+i], wantBack[at] = complex128(data[at]), data[at]
			}
		}
		Lines[C]{data, c.count, length, c.apart, c.step}.Load(tile, c.width)
		Lines[C]{back, c.count, length, c.apart, c.step}.Store(tile, c.width)
		require.Equal(t, wantTile, tile, "%+v", c)
		require.Equal(t, wantBack, back, "%+v", c)
	}
}
