package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
)

// A scatter of whole rows can run on several cores, and still make each element's updates in order. Every core goes
// through all the rows, and does those whose place in the buffer is in its share. Places are dealt out by stretches
// of so many elements, which keeps cores out of each other's cache lines.
const sharedStretch = 256

// scatterOfRows finds a kernel's only Atomic, if any two rows update either the same elements or none in common. To find
// a row's place must be little work, and must read nothing that another core writes.
func scatterOfRows(k *kernel.Kernel) *kernel.Value {
	var atomics []*kernel.Value
	canRepeat := len(k.Phases) == 1 && k.Schedule.Lanes == kernel.AlongCols && !k.Has(kernel.Loop) && !k.Has(kernel.Across)
	k.Walk(func(v *kernel.Value) {
		if v.Kind == kernel.Atomic {
			atomics = append(atomics, v)
		} else if v.Kind == kernel.Load {
			canRepeat = canRepeat && k.Buffers[v.N].NoAlias && !k.Buffers[v.N].Written
		}
	})
	if !canRepeat || len(atomics) != 1 || !slices.Contains(k.Phases[0].Sweep, atomics[0]) {
		return nil
	}
	others, ok := besidesColumn(atomics[0].Args[0], k.Phases[0].Sweep)
	if !ok || slices.ContainsFunc(others, func(v *kernel.Value) bool { return !isMultiple(v, k.Cols) }) {
		return nil
	}
	return atomics[0]
}

func isMultiple(v, of *kernel.Value) bool {
	return v == of || v.Kind == kernel.Scale && isMultiple(v.Args[1], of) ||
		v.Kind == kernel.Const && of.Kind == kernel.Const && v.DType.Int(v.Bits)%of.DType.Int(of.Bits) == 0
}

// rowsInShare runs those rows of the box that a scatter puts in the box's share.
func (l *lowering) rowsInShare(scatter *kernel.Value) {
	l.Shared = true
	l.loop(Repeat, l.box.rowFrom, l.box.rowTo, func(row *Reg) {
		l.row = l.uniform(row)
		l.list(slices.DeleteFunc(slices.Clone(l.kernel.Phases[0].Row), (*kernel.Value).IsSink))
		var place *Reg
		l.at(l.row, l.uniform(l.integer(0)), func() { place = l.convert(dtype.I64, l.reg(scatter.Args[0])) })
		share := l.apply("and", dtype.I64, l.apply("quot", dtype.I64, place, l.integer(sharedStretch)), l.box.lastShare)
		times := l.convert(dtype.I64, l.apply("eq", dtype.U8, share, l.box.share))
		l.loop(Repeat, l.integer(0), times, func(*Reg) { l.phases(l.row) })
	})
}
