package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
)

// What belongs to a column, and so is met again by every row, lives in scratch while a box runs. There it is contiguous,
// and has room for whole vectors whatever the length of a row.

// mostCopiedColumns keeps the copy of an operand within the first-level cache.
const mostCopiedColumns = 4096

// copyColumns starts a box by copying the operands that all rows share, unless they lie well enough as they are.
func (l *lowering) copyColumns() {
	k := l.kernel
	if !atMost(k.Cols, mostCopiedColumns) || atMost(k.Rows, 1) || k.Schedule.Split {
		return
	}
	differs := map[*kernel.Value]bool{} // from row to row
	k.Walk(func(v *kernel.Value) {
		isFixed := v.Kind == kernel.Load && k.Buffers[v.N].NoAlias && !k.Buffers[v.N].Written ||
			v.Kind == kernel.Col || v.Kind == kernel.Map || v.Kind.IsNumber() || v.Kind.IsIndexArithmetic()
		differs[v] = !isFixed || slices.ContainsFunc(v.Args, func(arg *kernel.Value) bool { return differs[arg] })
	})
	for _, phase := range k.Phases {
		for _, v := range phase.Sweep {
			if _, done := l.copies[v]; done || v.Kind != kernel.Load || differs[v] {
				continue
			}
			if _, isContiguous := besidesColumn(v.Args[0], phase.Sweep); !isContiguous || k.Cols.Bits%vectorLanes != 0 {
				l.copyColumn(v)
			}
		}
	}
}

func (l *lowering) copyColumn(v *kernel.Value) {
	to := l.allocateKeeping("columns", v.DType, perColumn)
	l.columns(l.box.colFrom, l.box.colTo, func() {
		l.indicesFirst([]*kernel.Value{v})
		l.storeKept(to, l.reg(v))
	})
	l.copies[v] = to
}

// inBand builds the rows of a box, between the start and the end of each Across. The fuser keeps bands short enough for
// sums in f32.
func (l *lowering) inBand(build func()) {
	var acrosses []*kernel.Value
	l.kernel.Walk(func(v *kernel.Value) {
		if v.Kind == kernel.Across {
			acrosses, l.copies[v] = append(acrosses, v), l.allocateKeeping("totals", v.DType, perColumn)
		}
	})
	l.columns(l.box.colFrom, l.box.colTo, func() {
		for _, v := range acrosses {
			l.storeKept(l.copies[v], l.identity(v))
		}
	})
	build()
	l.columns(l.box.colFrom, l.box.colTo, func() {
		start := l.multiply(l.box.band, l.convert(dtype.I64, l.reg(l.kernel.Cols)))
		for _, v := range acrosses {
			l.store(v.DType, l.address(v.N, l.counting(l.add(start, l.col.base))), l.loadKept(l.copies[v]))
		}
	})
}

func (l *lowering) across(v *kernel.Value) {
	l.storeKept(l.copies[v], l.combine(v.Monoid, l.loadKept(l.copies[v]), l.reg(v.Args[0])))
}
