//go:build !amd64.v3

package fourier

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"
)

// From level 3 of amd64 on, Go fuses the products of the plain code with its sums.
func TestVectorsGiveTheSameBits(t *testing.T) {
	const n, done, width = 48, 2, 6
	random, from := rand.New(rand.NewPCG(1, 2)), make([]complex128, n/done*width)
	for i := range from {
		from[i] = complex(random.NormFloat64(), random.NormFloat64())
	}
	for radix, plain := range map[int]func(*pass){2: (*pass).two, 4: (*pass).four} {
		for _, inverse := range []bool{false, true} {
			want, got := make([]complex128, len(from)), make([]complex128, len(from))
			s := pass{from: from, to: want, roots: For(n, inverse).roots, done: done, left: n / done / radix, width: width}
			plain(&s)
			s.to = got
			if require.Equal(t, cpu.X86.HasAVX, s.inVectors(radix)); cpu.X86.HasAVX {
				require.Equal(t, want, got)
			}
		}
	}
}

func TestVectorsMirrorToTheSameBits(t *testing.T) {
	const width = 6
	random := rand.New(rand.NewPCG(1, 2))
	for _, p := range []RealPlan{ForReal(20, false), ForReal(20, true), ForReal(14, false)} {
		want := make([]complex128, p.Room(width))
		for i := range want {
			want[i] = complex(random.NormFloat64(), random.NormFloat64())
		}
		got := slices.Clone(want)
		p.mirrorPass(want, width).plain()
		if require.Equal(t, cpu.X86.HasAVX, p.mirrorPass(got, width).inVectors()); cpu.X86.HasAVX {
			require.Equal(t, want, got)
		}
	}
}

func TestASingleLineGivesTheSameBitsAsOneOfTwo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{4, 8, 12, 20, 64} {
		for _, p := range []*Plan{For(n, false), For(n, true)} {
			one, two := make([]complex128, p.Room(1)), make([]complex128, p.Room(2))
			for k := range n {
				one[k] = complex(random.NormFloat64(), random.NormFloat64())
				two[2*k] = one[k]
			}
			both := p.Transform(two, 2)
			for k, got := range p.Transform(one, 1) {
				require.Equal(t, both[2*k], got, "element %d of length %d", k, n)
			}
		}
	}
}
