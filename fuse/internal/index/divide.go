package index

import "slices"

// Div is e / d, rounded down, for a positive d.
func (a *Algebra) Div(e *Expr, d int) *Expr {
	whole, rest := a.split(e, d)
	if rest.Max < d {
		return whole
	}
	return a.Add(whole, a.quotient(rest, d), 1)
}

// Mod is e - d*(e / d), for a positive d.
func (a *Algebra) Mod(e *Expr, d int) *Expr {
	_, rest := a.split(e, d)
	if rest.Max < d {
		return rest
	}
	if x := rest.only(); x != nil && x.IsRem && x.By%d == 0 {
		return a.Mod(x.Of, d)
	}
	if unit, high, low := a.digits(rest, d); unit > 1 {
		return a.Add(low, a.Mod(high, d/unit), unit)
	}
	return a.atom(Atom{Of: rest, By: d, IsRem: true, max: d - 1})
}

// quotient divides an expression that has no multiple of d in it.
func (a *Algebra) quotient(e *Expr, d int) *Expr {
	switch x := e.only(); {
	case x == nil || x.Of == nil:
	case !x.IsRem:
		return a.Div(x.Of, x.By*d)
	case x.By%d == 0:
		return a.Mod(a.Div(x.Of, d), x.By/d)
	}
	if unit, high, _ := a.digits(e, d); unit > 1 {
		return a.Div(high, d/unit)
	}
	return a.atom(Atom{Of: e, By: d, max: e.Max / d})
}

// split writes e as d*whole + rest, where the least value of rest is in [0, d).
func (a *Algebra) split(e *Expr, d int) (whole, rest *Expr) {
	var multiples, others []Term
	for _, t := range e.Terms {
		if t.Times%d == 0 {
			multiples = append(multiples, Term{t.Times / d, t.Atom})
		} else {
			others = append(others, t)
		}
	}
	rest = a.intern(others, e.Const)
	carry := rest.Min / d
	if rest.Min%d < 0 {
		carry--
	}
	return a.intern(multiples, carry), a.Linear(rest, 1, -carry*d)
}

// digits looks for the largest unit that divides d and for which e is unit*high + low, with low below unit.
func (a *Algebra) digits(e *Expr, d int) (unit int, high, low *Expr) {
	unit = 1
	for _, t := range e.Terms {
		if u := GCD(t.Times, d); u > unit {
			if h, l := a.split(e, u); l.Max < u {
				unit, high, low = u, h, l
			}
		}
	}
	return unit, high, low
}

// recombine undoes what Unflatten did: d*(x/d) + x%d is x, and d*(x/d%n) + x%d is x%(d*n).
func (a *Algebra) recombine(e *Expr) *Expr {
	for _, low := range e.Terms {
		if !low.IsRem {
			continue
		}
		at := slices.IndexFunc(e.Terms, func(t Term) bool { return t.Of != nil && t.Times == low.Times*low.By && a.above(t.Atom, low.Atom) })
		if at < 0 {
			continue
		}
		high, joined := e.Terms[at], low.Of
		if high.IsRem {
			joined = a.Mod(joined, low.By*high.By)
		}
		return a.Add(a.intern(merge(e.Terms, []Term{low, high}, -1), e.Const), joined, low.Times)
	}
	return e
}

// above reports whether high is the digit, or all the digits, just above the remainder low.
func (a *Algebra) above(high, low *Atom) bool {
	quotient := a.Div(low.Of, low.By)
	if high.IsRem {
		return a.Mod(quotient, high.By).only() == high
	}
	return quotient.only() == high
}

// GCD is the greatest common divisor of the magnitudes of a and b.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}
