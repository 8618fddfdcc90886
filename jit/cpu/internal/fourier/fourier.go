// Package fourier computes discrete Fourier transforms of any length n, in time proportional to n log n.
//
// It uses Stockham's algorithm: one pass for each factor of n, from one buffer to another, which leaves the result in
// order. A pass treats interleaved lines as one wider line, so its inner loop is long even where n is small. A length
// with a large prime factor becomes a convolution of a convenient length, by Bluestein's identity.
//
// Gonum has transforms too, but they take time n² at a prime, and only one line at a time.
package fourier

import (
	"math"
	"math/bits"
	"math/cmplx"
	"sync"
)

// maxRadix is the largest prime factor that gets a pass, whose cost grows with its square.
const maxRadix = 31

// A Plan transforms lines of one length, in one direction, and does not scale them. It is safe for concurrent use.
type Plan struct {
	n       int
	roots   []complex128 // of unity, in the direction of the transform
	radices []int

	// For Bluestein's algorithm:
	forward, inverse *Plan
	chirp, filter    []complex128
}

type planKey struct {
	n       int
	inverse bool
}

// plans holds the recent plans. It is emptied when their lengths add up to more than maxKept.
var plans struct {
	sync.Mutex
	byKey map[planKey]*Plan
	kept  int
}

const maxKept = 1 << 23

// For gives the plan for a length. The exponent's sign is negative, or for an inverse transform positive.
func For(n int, inverse bool) *Plan {
	key := planKey{n, inverse}
	plans.Lock()
	p := plans.byKey[key]
	plans.Unlock()
	if p != nil {
		return p
	}
	p = newPlan(n, inverse)
	plans.Lock()
	defer plans.Unlock()
	if plans.kept += n; plans.byKey == nil || plans.kept > maxKept {
		plans.byKey, plans.kept = map[planKey]*Plan{}, n
	}
	plans.byKey[key] = p
	return p
}

func newPlan(n int, inverse bool) *Plan {
	p := &Plan{n: n, roots: make([]complex128, n)}
	for k := range n {
		p.roots[k] = root(k, n, inverse)
	}
	rest := n
	for _, radix := range []int{4, 2, 3, 5, 7, 11, 13, 17, 19, 23, 29, maxRadix} {
		for ; rest%radix == 0; rest /= radix {
			p.radices = append(p.radices, radix)
		}
	}
	if rest > 1 {
		p.planConvolution(inverse)
	}
	return p
}

// root is exp(∓2πik/n). Whole quarter turns are taken off first, so that they are exact.
func root(k, n int, inverse bool) complex128 {
	quarters := (4*k + n/2) / n
	sin, cos := math.Sincos(math.Pi / 2 * float64(4*k-quarters*n) / float64(n))
	z := complex(cos, sin) * [4]complex128{1, 1i, -1, -1i}[quarters%4]
	if inverse {
		return z
	}
	return cmplx.Conj(z)
}

// planConvolution uses jk = (j² + k² - (k - j)²) / 2: the transform is a product with a chirp, a convolution with its
// conjugate, and another product.
func (p *Plan) planConvolution(inverse bool) {
	m := 1 << bits.Len(uint(2*p.n-2))
	p.forward, p.inverse, p.chirp = For(m, false), For(m, true), make([]complex128, p.n)
	memory := make([]complex128, 2*m)
	for k := range p.n {
		high, low := bits.Mul64(uint64(k), uint64(k))
		p.chirp[k] = root(int(bits.Rem64(high, low, uint64(2*p.n))), 2*p.n, inverse)
		memory[k] = cmplx.Conj(p.chirp[k]) * complex(1/float64(m), 0)
		memory[(m-k)%m] = memory[k]
	}
	p.filter = p.forward.Transform(memory, 1)
}

// Room is the number of elements that Transform needs for some lines.
func (p *Plan) Room(lines int) int { return 2 * max(p.n, len(p.filter)) * lines }

// Transform takes interleaved lines from the start of memory: element k of line i is memory[k*lines+i]. It gives the
// part of memory that holds their transforms, and spoils the rest.
func (p *Plan) Transform(memory []complex128, lines int) []complex128 {
	half := p.Room(lines) / 2
	x, y := memory[:half], memory[half:2*half]
	if p.chirp == nil {
		x, _ = p.passes(x, y, lines)
		return x
	}
	weigh(x, p.chirp, lines)
	clear(x[p.n*lines:])
	x, y = p.forward.passes(x, y, lines)
	weigh(x, p.filter, lines)
	x, _ = p.inverse.passes(x, y, lines)
	weigh(x, p.chirp, lines)
	return x[:p.n*lines]
}

// weigh multiplies each line by some weights.
func weigh(x, weights []complex128, lines int) {
	for k, w := range weights {
		for i := k * lines; i < (k+1)*lines; i++ {
			x[i] *= w
		}
	}
}

// passes transforms x, and gives whichever of the two buffers holds the result, and then the other.
func (p *Plan) passes(x, y []complex128, lines int) (result, spare []complex128) {
	done := 1
	for _, radix := range p.radices {
		s := pass{from: x, to: y, roots: p.roots, done: done, left: p.n / done / radix, width: done * lines}
		switch {
		case s.inVectors(radix):
		case radix == 2:
			s.two()
		case radix == 4:
			s.four()
		default:
			s.odd(radix)
		}
		x, y, done = y, x, done*radix
	}
	return x, y
}
