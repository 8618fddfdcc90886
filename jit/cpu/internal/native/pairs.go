package native

import "github.com/tdsl/tdsl/jit/cpu/internal/lanes"

// The parts of complex numbers lie in pairs. Compilers can vectorise a load of every second element, and a store of both
// elements of each pair. Neither may run on into the padding, so each is a loop of its own.

func loadsFromPairs(in *lanes.Instr) bool {
	return in.Kind == lanes.Load && in.At.Stride.Is(2) && in.At.Limit == nil
}

// storePairs reports whether two statements store the two elements of the same pairs.
func storePairs(first, second *statement) bool {
	isPart := func(in *lanes.Instr) bool {
		return in != nil && in.Kind == lanes.Store && len(in.Args) == 1 && in.At.Stride.Is(2)
	}
	a, b := first.single, second.single
	return isPart(a) && isPart(b) && a.At.Buffer == b.At.Buffer && b.At.Index.IsOneAfter(a.At.Index)
}

func (p *printer) storeOfPairs(first, second *lanes.Instr) {
	p.block("VECTOR_LANES(1, n)", func() {
		for part, in := range []*lanes.Instr{first, second} {
			p.line("(%s + %s)[2 * i + %d] = %s;", p.buffer(in.At.Buffer), p.name(first.At.Index), part, p.value(in.Args[0]))
		}
	})
}
