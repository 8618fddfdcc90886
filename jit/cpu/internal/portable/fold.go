package portable

import (
	"unsafe"

	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

type partials[T number] = [lanes.Partials]T

func identityOf[T number](in *lanes.Instr) T {
	bits := in.Monoid.Identity(in.Args[0].DType)
	return *(*T)(unsafe.Pointer(&bits))
}

func fold[T number](in *lanes.Instr, o operands) func(*machine) {
	monoid, identity, start := in.Monoid, identityOf[T](in), starter[T](in, o)
	return func(m *machine) {
		total := identity
		if m.lanes >= lanes.Partials {
			p := at[partials[T]](m, o.spare)
			start(m, p)
			total = finish(monoid, p)
		} else {
			for _, x := range first[T](m, o.args[0], m.lanes) {
				total = combine(monoid, total, x)
			}
		}
		*at[T](m, o.dst) = total
	}
}

func startFold(in *lanes.Instr, o operands) func(*machine) {
	start := starter[float32](in, o)
	return func(m *machine) {
		start(m, (*partials[float32])(buffer[float32](m, in.At.Buffer)[m.integer(o.index):]))
	}
}

func finishFold(in *lanes.Instr, o operands) func(*machine) {
	return func(m *machine) {
		totals, rows := first[float32](m, o.dst, m.lanes), buffer[float32](m, in.At.Buffer)[m.integer(o.index):]
		for lane := range totals {
			totals[lane] = finish(in.Monoid, (*partials[float32])(rows[lane*lanes.Partials:]))
		}
	}
}

// wholeGroups gives the terms of a fold, having filled their last group with the identity, in lanes that mean nothing.
func wholeGroups[T number](m *machine, p place, identity T) []T {
	terms := first[T](m, p, sizes.RoundUp(m.lanes, lanes.FoldLanes))
	for i := m.lanes; i < len(terms); i++ {
		terms[i] = identity
	}
	return terms
}

// starter gives the function that takes the terms of a fold to partial results.
func starter[T number](in *lanes.Instr, o operands) func(*machine, *partials[T]) {
	switch identity := identityOf[T](in); in.Monoid {
	case op.Sum:
		return func(m *machine, p *partials[T]) { sums(wholeGroups(m, o.args[0], identity), p) }
	case op.Prod:
		return func(m *machine, p *partials[T]) { products(wholeGroups(m, o.args[0], identity), p) }
	}
	// Extremes are halved in the spare register. Neither the order nor a lane that is taken twice can change the result.
	loop, size := in.Func.WideLoop(), place(in.Args[0].DType.Size())
	return func(m *machine, p *partials[T]) {
		n, from, to := m.lanes, o.args[0], o.spare
		for n > lanes.Partials {
			half := sizes.RoundUp((n+1)/2, lanes.Partials)
			loop(half, m.pointer(to), m.pointer(from), m.pointer(from+size*place(n-half)), nil)
			n, from, to = half, to, to+size*place(half)
		}
		*p = *at[partials[T]](m, from)
	}
}

// sums takes half of a group's partial sums at a time, as registers can hold no more.
func sums[T number](terms []T, p *partials[T]) {
	*p = partials[T]{}
	for start := 0; start < lanes.FoldLanes; start += lanes.Partials {
		var s0, s1, s2, s3, s4, s5, s6, s7 T
		for i := start; i < len(terms); i += lanes.FoldLanes {
			x := (*partials[T])(terms[i:])
			s0, s1, s2, s3, s4, s5, s6, s7 = s0+x[0], s1+x[1], s2+x[2], s3+x[3], s4+x[4], s5+x[5], s6+x[6], s7+x[7]
		}
		p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = p[0]+s0, p[1]+s1, p[2]+s2, p[3]+s3, p[4]+s4, p[5]+s5, p[6]+s6, p[7]+s7
	}
}

func products[T number](terms []T, p *partials[T]) {
	group := [lanes.FoldLanes]T(terms)
	for i, x := range terms[lanes.FoldLanes:] {
		group[i%lanes.FoldLanes] *= x
	}
	for i := range p {
		p[i] = group[i] * group[i+lanes.Partials]
	}
}

func finish[T number](m op.Monoid, p *partials[T]) T {
	switch m {
	case op.Sum:
		return ((p[0] + p[4]) + (p[2] + p[6])) + ((p[1] + p[5]) + (p[3] + p[7]))
	case op.Prod:
		return ((p[0] * p[4]) * (p[2] * p[6])) * ((p[1] * p[5]) * (p[3] * p[7]))
	case op.Max:
		return max(max(p[0], p[1]), max(p[2], p[3]), max(p[4], p[5]), max(p[6], p[7]))
	}
	return min(min(p[0], p[1]), min(p[2], p[3]), min(p[4], p[5]), min(p[6], p[7]))
}
