package lanes

import (
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
)

// shortSum is the longest chain of f32 additions whose error is sure to be within 1e-5 of the sum of magnitudes, with
// room to spare. Longer chains add up in f64.
const shortSum = 128

func (l *lowering) sweep(values []*kernel.Value) {
	l.totals, l.partials = map[*kernel.Value]*Reg{}, map[*kernel.Value]int{}
	var reductions, long []*kernel.Value
	for _, v := range values {
		if v.Kind != kernel.Reduce && v.Kind != kernel.Scan {
			continue
		}
		start := l.identity(v)
		isLong := v.DType == dtype.F32 && v.Monoid == op.Sum && !atMost(l.kernel.Cols, shortSum)
		if isLong {
			start = l.convert(dtype.F64, start)
		}
		if l.totals[v] = l.variable(start, l.AlongRows); v.Kind == kernel.Reduce {
			if reductions = append(reductions, v); isLong && l.AlongRows {
				long = append(long, v)
			}
		}
	}
	if len(long) > 0 {
		l.inStretches(values, long)
	} else {
		l.visit(values, l.box.colFrom, l.box.colTo)
	}
	reductions = slices.DeleteFunc(reductions, l.isUnfinished)
	results := func() {
		for _, v := range reductions {
			l.set(v, value{reg: l.convert(held(v.DType), l.copy(l.totals[v], l.AlongRows))})
		}
		l.keep(reductions)
	}
	if l.batch > 0 {
		l.at(l.row, value{}, results)
	} else {
		results()
	}
}

// visit runs a sweep over some columns.
func (l *lowering) visit(values []*kernel.Value, from, to *Reg) {
	l.columns(from, to, func() {
		for _, total := range l.totals {
			total.scope = l.current
		}
		if !l.AlongRows {
			l.indicesFirst(values)
		}
		l.fetchAhead(values)
		l.list(values)
		l.keep(values)
	})
}

// inStretches runs a sweep in which each lane has long sums of its own. They add up in f32 over each short stretch.
func (l *lowering) inStretches(values, sums []*kernel.Value) {
	l.stretches(l.box.colFrom, l.box.colTo, shortSum, func(from, to *Reg) {
		totals := maps.Clone(l.totals)
		for _, v := range sums {
			l.totals[v] = l.variable(l.identity(v), true)
		}
		l.visit(values, from, to)
		for _, v := range sums {
			l.assign(totals[v], l.combine(op.Sum, totals[v], l.copy(l.totals[v], true)))
		}
		l.totals = totals
	})
}

// columns makes a loop over columns.
func (l *lowering) columns(from, to *Reg, build func()) {
	kind, index := Blocks, l.counting
	if l.AlongRows {
		kind, index = Repeat, l.uniform
	}
	l.loop(kind, from, to, func(col *Reg) { l.at(l.row, index(col), build) })
}

func (l *lowering) identity(v *kernel.Value) *Reg {
	return l.literal(v.DType, v.Monoid.Identity(v.DType))
}

func (b *builder) combine(m op.Monoid, total, term *Reg) *Reg {
	return b.apply(m.Op().String(), total.DType, total, b.convert(total.DType, term))
}

// overLanes makes an instruction that combines lanes in some type.
func overLanes(kind Kind, m op.Monoid, d dtype.DType, args ...*Reg) *Instr {
	return &Instr{Kind: kind, Wide: true, Monoid: m, Func: function(m.Op().String(), d, d), Args: args}
}

func (l *lowering) fold(m op.Monoid, terms *Reg) *Reg {
	in := overLanes(Fold, m, terms.DType, l.widen(terms))
	for _, half := range []dtype.DType{dtype.F16, dtype.BF16} {
		if (m == op.Max || m == op.Min) && terms.Wide && terms.isWidened(half) {
			in.Half, in.Args = half, append(in.Args, l.pack(half, terms))
		}
	}
	return l.emit(in, terms.DType, false)
}

func (l *lowering) reduce(v *kernel.Value) {
	total, term := l.totals[v], l.reg(v.Args[0])
	if l.batch > 0 && len(l.cuts) == 0 && l.foldsInTwoSteps(v) {
		l.startFold(v, term)
		return
	}
	if !l.AlongRows {
		term = l.fold(v.Monoid, term)
	}
	l.assign(total, l.combine(v.Monoid, total, term))
}

func (l *lowering) scan(v *kernel.Value) *Reg {
	total, term := l.totals[v], l.reg(v.Args[0])
	if !l.AlongRows {
		return l.emit(overLanes(Scan, v.Monoid, total.DType, l.widen(term), total), term.DType, true)
	}
	next := l.combine(v.Monoid, total, term)
	l.assign(total, next)
	return l.convert(term.DType, next)
}
