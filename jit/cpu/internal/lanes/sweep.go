package lanes

import (
	"fmt"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
)

// shortSum is the longest chain of f32 additions whose error is sure to be within 1e-5 of the sum of magnitudes, with
// room to spare. Longer chains add up in f64.
const shortSum = 128

func (l *lowering) sweep(values []*kernel.Value) {
	l.totals, l.local = map[*kernel.Value]*Reg{}, map[*kernel.Value]bool{}
	for _, v := range values {
		if v.Kind == kernel.Reduce || v.Kind == kernel.Scan {
			l.totals[v] = l.variable(l.identity(v, l.kernel.PartCols), l.AlongRows)
		}
	}
	l.columns(func() {
		for _, total := range l.totals {
			total.scope = l.current
		}
		if !l.AlongRows {
			l.indicesFirst(values)
		}
		l.list(values)
		l.keep(values)
	})
	for v := range l.local {
		l.values[v.ID] = value{}
	}
	l.local = nil
	for _, v := range values {
		if total := l.totals[v]; v.Kind == kernel.Reduce {
			l.set(v, value{reg: l.convert(held(v.DType), l.copy(total, total.Wide))})
		}
	}
}

// columns makes a loop over the columns of the box.
func (l *lowering) columns(build func()) {
	kind, index := Blocks, l.counting
	if l.AlongRows {
		kind, index = Repeat, l.uniform
	}
	l.loop(kind, l.box.colFrom, l.box.colTo, func(col *Reg) {
		l.col = index(col)
		build()
		l.col = value{}
	})
}

// totalType is the type in which v adds up so many terms.
func totalType(v *kernel.Value, terms *kernel.Value) dtype.DType {
	if v.DType == dtype.F32 && v.Monoid == op.Sum && !atMost(terms, shortSum) {
		return dtype.F64
	}
	return held(v.DType)
}

func (l *lowering) identity(v *kernel.Value, terms *kernel.Value) *Reg {
	return l.convert(totalType(v, terms), l.literal(v.DType, v.Monoid.Identity(v.DType)))
}

func (b *builder) combine(m op.Monoid, total, term *Reg) *Reg {
	return b.apply(m.Op().String(), total.DType, total, b.convert(total.DType, term))
}

// overLanes makes a Fold or Scan.
func (l *lowering) overLanes(kind Kind, m op.Monoid, total *Reg, args ...*Reg) *Reg {
	args[0] = l.widen(args[0])
	f := function(m.Op().String(), total.DType, total.DType)
	return l.emit(&Instr{Kind: kind, Wide: true, Monoid: m, Func: f, Args: args}, args[0].DType, kind == Scan)
}

func (l *lowering) reduce(v *kernel.Value) {
	total, term := l.totals[v], l.reg(v.Args[0])
	if !l.AlongRows {
		term = l.overLanes(Fold, v.Monoid, term, term)
	}
	l.assign(total, l.combine(v.Monoid, total, term))
}

func (l *lowering) scan(v *kernel.Value) *Reg {
	total, term := l.totals[v], l.reg(v.Args[0])
	if !l.AlongRows {
		return l.overLanes(Scan, v.Monoid, total, term, total)
	}
	next := l.combine(v.Monoid, total, term)
	l.assign(total, next)
	return l.convert(term.DType, next)
}

// cheap reports whether a later sweep should compute v again rather than keep it: v is an index, or reads on through a
// buffer that does not change.
func (l *lowering) cheap(v *kernel.Value) bool {
	for _, arg := range v.Args {
		if cheap, local := l.local[arg]; local && !cheap {
			return false
		}
	}
	if v.Kind == kernel.Load {
		buffer, index := l.kernel.Buffers[v.N], l.values[v.Args[0].ID]
		return buffer.NoAlias && !buffer.Written && (index.stride.Is(1) || !index.varies())
	}
	return v.Kind <= kernel.Rem
}

// keep stores the values of a sweep that a later one needs.
func (l *lowering) keep(values []*kernel.Value) {
	for _, v := range values {
		if cheap, local := l.local[v]; !local || cheap || !slices.Contains(l.kept, v) {
			continue
		}
		if _, ok := l.scratch[v]; !ok {
			l.allocate(v, "kept", stored(v.DType))
		}
		l.store(v.DType, l.keptAt(l.scratch[v]), l.reg(v))
	}
}

func (l *lowering) allocate(v *kernel.Value, name string, d dtype.DType) {
	buffer := Buffer{Name: fmt.Sprint(name, len(l.scratch)), DType: d, PerColumn: 1}
	if l.AlongRows {
		buffer.PerColumn = l.Width
	}
	l.scratch[v], l.Buffers = len(l.Buffers), append(l.Buffers, buffer)
}

// keptAt is the place in a scratch buffer for the block in hand.
func (l *lowering) keptAt(buffer int) Address {
	column := l.subtract(l.col.base, l.box.colFrom)
	return l.address(buffer, l.counting(l.multiply(column, l.integer(int64(l.Buffers[buffer].PerColumn)))))
}

// acrossBand wraps the loop over rows in what each Across needs: a total for every column, started and written out.
func (l *lowering) acrossBand(rows func()) {
	var sinks []*kernel.Value
	l.kernel.Walk(func(v *kernel.Value) {
		if v.Kind == kernel.Across {
			sinks = append(sinks, v)
			l.allocate(v, "totals", totalType(v, l.kernel.BandRows))
		}
	})
	eachSink := func(build func(v *kernel.Value, d dtype.DType, totals Address)) {
		l.columns(func() {
			for _, v := range sinks {
				build(v, l.Buffers[l.scratch[v]].DType, l.keptAt(l.scratch[v]))
			}
		})
	}
	eachSink(func(v *kernel.Value, d dtype.DType, totals Address) {
		l.store(d, totals, l.identity(v, l.kernel.BandRows))
	})
	rows()
	eachSink(func(v *kernel.Value, d dtype.DType, totals Address) {
		start := l.multiply(l.box.band, l.convert(dtype.I64, l.reg(l.kernel.Cols)))
		l.store(v.DType, l.address(v.N, l.counting(l.add(start, l.col.base))), l.convert(held(v.DType), l.load(d, totals)))
	})
}

func (l *lowering) across(v *kernel.Value) {
	d, totals := l.Buffers[l.scratch[v]].DType, l.keptAt(l.scratch[v])
	l.store(d, totals, l.combine(v.Monoid, l.load(d, totals), l.reg(v.Args[0])))
}
