package fourier

// A pass splits each of width interleaved transforms into radix of them, of length left. It reads an array of shape
// (radix, left, width), transforms its first axis, multiplies by roots of unity, and writes one of shape (left, radix, width).
type pass struct {
	from, to, roots   []complex128
	done, left, width int // done is the product of the radices before this one
}

func (s *pass) in(j, k int) []complex128 { return s.from[(j*s.left+k)*s.width:][:s.width] }

func (s *pass) out(k, j, radix int) []complex128 { return s.to[(k*radix+j)*s.width:][:s.width] }

func (s *pass) two() {
	for k := range s.left {
		a, b, even, odd, w := s.in(0, k), s.in(1, k), s.out(k, 0, 2), s.out(k, 1, 2), s.roots[k*s.done]
		for i := range a {
			even[i], odd[i] = a[i]+b[i], (a[i]-b[i])*w
		}
	}
}

// quarters gives the places of two operands of a butterfly. Between the two directions, the quarter turn changes sign,
// and exchanging those does the same.
func (s *pass) quarters() (second, fourth int) {
	if imag(s.roots[len(s.roots)/4]) > 0 {
		return 3, 1
	}
	return 1, 3
}

func (s *pass) four() { s.firstFours(s.left) }

// firstFours does the first runs of a pass of radix 4.
func (s *pass) firstFours(runs int) {
	second, fourth := s.quarters()
	for k := range runs {
		a, b, c, d := s.in(0, k), s.in(second, k), s.in(2, k), s.in(fourth, k)
		y0, y1, y2, y3 := s.out(k, 0, 4), s.out(k, 1, 4), s.out(k, 2, 4), s.out(k, 3, 4)
		if k == 0 { // Its roots are all 1.
			for i := range a {
				y0[i], y1[i], y2[i], y3[i] = butterfly(a[i], b[i], c[i], d[i])
			}
			continue
		}
		w1, w2, w3 := s.roots[k*s.done], s.roots[2*k*s.done], s.roots[3*k*s.done]
		for i := range a {
			z0, z1, z2, z3 := butterfly(a[i], b[i], c[i], d[i])
			y0[i], y1[i], y2[i], y3[i] = z0, z1*w1, z2*w2, z3*w3
		}
	}
}

// butterfly is the forward transform of length 4.
func butterfly(a, b, c, d complex128) (_, _, _, _ complex128) {
	even, odd, near, far := a+c, b+d, a-c, complex(imag(b)-imag(d), real(d)-real(b))
	return even + odd, near + far, even - odd, near - far
}

// odd pairs each operand with its mirror image, whose roots are the conjugates of its own. That halves the products.
func (s *pass) odd(radix int) {
	var sums, differences [maxRadix/2 + 1]complex128
	var turns [maxRadix]complex128
	for j := range radix {
		turns[j] = s.roots[j*s.done*s.left]
	}
	step := s.left * s.width
	for k := range s.left {
		for i := range s.width {
			x, y := s.from[k*s.width+i:], s.to[k*radix*s.width+i:]
			y[0] = x[0]
			for j := 1; 2*j < radix; j++ {
				sums[j], differences[j] = x[j*step]+x[(radix-j)*step], x[j*step]-x[(radix-j)*step]
				y[0] += sums[j]
			}
			for m := 1; 2*m < radix; m++ {
				even, odd := x[0], complex128(0)
				for j, turn := 1, m; 2*j < radix; j++ {
					cos, sin := real(turns[turn]), imag(turns[turn])
					even += complex(cos*real(sums[j]), cos*imag(sums[j]))
					odd += complex(-sin*imag(differences[j]), sin*real(differences[j]))
					if turn += m; turn >= radix {
						turn -= radix
					}
				}
				y[m*s.width], y[(radix-m)*s.width] = (even+odd)*s.roots[m*k*s.done], (even-odd)*s.roots[(radix-m)*k*s.done]
			}
		}
	}
}
