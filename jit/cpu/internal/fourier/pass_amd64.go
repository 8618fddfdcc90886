package fourier

import (
	"math/cmplx"

	"golang.org/x/sys/cpu"
)

const size = 16 // of a complex128

// inVectors runs a pass with two complex numbers in each instruction, and reports whether it could. It gives the same
// bits as the plain code.
func (s *pass) inVectors(radix int) bool {
	if !cpu.X86.HasAVX {
		return false
	}
	if s.width%2 != 0 {
		return radix == 4 && s.singleFour()
	}
	from, to, part := &s.from[0], &s.to[0], size*s.left*s.width
	switch radix {
	case 2:
		twoAVX(from, to, &s.roots[0], size*s.done, s.left, size*s.width, part)
	case 4:
		second, fourth := s.quarters()
		fourAVX(from, to, &s.roots[0], size*s.done, s.left, size*s.width, second*part, 2*part, fourth*part)
	}
	return radix == 2 || radix == 4
}

// singleFour serves the first pass over a single line, whose runs have one element. It takes two runs at a time, after the
// first, which has no roots, and perhaps one more.
func (s *pass) singleFour() bool {
	first := 2 - s.left%2
	if s.width != 1 || s.left <= first {
		return false
	}
	s.firstFours(first)
	second, fourth := s.quarters()
	part := size * s.left
	singleFourAVX(&s.from[first], &s.to[4*first], &s.roots[0], size*first, part, second*part, 2*part, fourth*part)
	return true
}

func (s mirrorPass) inVectors() bool {
	if !cpu.X86.HasAVX || s.width%2 != 0 || s.last < 2 {
		return false
	}
	factors := [3]complex128{cmplx.Conj(0), complex(-s.turn, s.turn), complex(s.scale, s.scale)}
	mirrorAVX(&s.x[s.width], &s.x[(s.last-1)*s.width], &s.roots[1], s.last/2, size*s.width, &factors)
	return true
}

// mirrorAVX takes a width in bytes. The factors are the bit that conjugates, and then what multiplies each part to turn and to scale.
//
//go:noescape
func mirrorAVX(low, high, roots *complex128, count, width int, factors *[3]complex128)

// In these, every argument but the pointers and left counts bytes. The last ones are the offsets of the later operands.

//go:noescape
func twoAVX(from, to, roots *complex128, rootStep, left, width, second int)

//go:noescape
func fourAVX(from, to, roots *complex128, rootStep, left, width, second, third, fourth int)

//go:noescape
func singleFourAVX(from, to, roots *complex128, first, end, second, third, fourth int)
