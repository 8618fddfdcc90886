package fourier

import "math/cmplx"

// A RealPlan transforms real lines of even length n into half spectra of n/2 + 1 elements, or back, and does not scale them.
// It takes the even and the odd samples of a line as the parts of a complex line of half the length. Two lines never share
// one, since a NaN would spread from one to the other.
type RealPlan struct {
	half    *Plan
	roots   []complex128 // of unity, for the whole length
	inverse bool
}

// ForReal gives the plan for an even length.
func ForReal(n int, inverse bool) RealPlan {
	return RealPlan{For(n/2, inverse), For(n, inverse).roots, inverse}
}

// Room is the number of elements that Transform needs for some lines.
func (p RealPlan) Room(lines int) int { return p.half.Room(lines) + lines }

// Transform takes and gives interleaved lines, as a Plan's does. Two neighbouring real samples make one element.
func (p RealPlan) Transform(memory []complex128, lines int) []complex128 {
	last := p.half.n * lines
	if p.inverse {
		for i := range lines {
			mean, nyquist := real(memory[i]), real(memory[last+i])
			memory[i] = complex(mean+nyquist, mean-nyquist)
		}
		p.mirrorPass(memory, lines).run()
		return p.half.Transform(memory, lines)
	}
	x := p.half.Transform(memory, lines)[:last+lines]
	for i, z := range x[:lines] {
		x[i], x[last+i] = complex(real(z)+imag(z), 0), complex(real(z)-imag(z), 0)
	}
	p.mirrorPass(x, lines).run()
	return x
}

// A mirrorPass turns the spectrum of a line's pairs into that of its samples, or back, in place. It mixes elements k and
// last - k, for each k above 0.
type mirrorPass struct {
	x, roots    []complex128
	last, width int
	turn, scale float64 // turn is the imaginary part of a quarter turn in the transform's direction
}

func (p RealPlan) mirrorPass(x []complex128, lines int) mirrorPass {
	s := mirrorPass{x: x, roots: p.roots, last: p.half.n, width: lines, turn: -1, scale: 0.5}
	if p.inverse {
		s.turn, s.scale = 1, 1
	}
	return s
}

func (s mirrorPass) run() {
	if !s.inVectors() {
		s.plain()
	}
}

func (s mirrorPass) plain() {
	scaled := func(z complex128) complex128 { return complex(s.scale*real(z), s.scale*imag(z)) }
	for k := 1; 2*k <= s.last; k++ {
		low, high := s.x[k*s.width:][:s.width], s.x[(s.last-k)*s.width:][:s.width]
		for i, z := range low {
			mirror := cmplx.Conj(high[i])
			even, odd := z+mirror, (z-mirror)*s.roots[k]
			odd = complex(-s.turn*imag(odd), s.turn*real(odd))
			high[i] = scaled(cmplx.Conj(even) - cmplx.Conj(odd))
			low[i] = scaled(even + odd)
		}
	}
}
