package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
)

// Combining the lanes of one vector takes longer than all the rest of a short row's reduction. So each row of a batch
// leaves a vector of partial results in scratch, and those of many rows are then combined at once. The row must be one block.

func (l *lowering) foldsInTwoSteps(v *kernel.Value) bool {
	return v.Kind == kernel.Reduce && held(v.DType) == dtype.F32 && l.box.colTo.Bits >= Partials
}

func (l *lowering) isUnfinished(v *kernel.Value) bool {
	_, ok := l.partials[v]
	return ok
}

func (l *lowering) startFold(v *kernel.Value, terms *Reg) {
	l.partials[v] = l.allocate("partials", dtype.F32, sizes.CeilDiv(Partials*l.batch, int(l.box.colTo.Bits)))
	l.effect(l.onPartials(StartFold, v, l.widen(terms)))
}

// finishFolds completes the reductions that a sweep has started for a batch, and keeps their results.
func (l *lowering) finishFolds(sweep []*kernel.Value, from, to *Reg) {
	unfinished := slices.DeleteFunc(slices.Clone(sweep), func(v *kernel.Value) bool { return !l.isUnfinished(v) })
	l.loop(Blocks, from, to, func(first *Reg) {
		l.at(l.counting(first), value{}, func() {
			for _, v := range unfinished {
				total := l.emit(l.onPartials(FinishFold, v), dtype.F32, true)
				l.set(v, value{reg: l.combine(v.Monoid, l.identity(v), total)})
			}
			l.keep(unfinished)
		})
	})
}

// onPartials makes an instruction on the partial results of the row, or rows, in hand.
func (l *lowering) onPartials(kind Kind, v *kernel.Value, args ...*Reg) *Instr {
	in, step := overLanes(kind, v.Monoid, dtype.F32, args...), l.integer(Partials)
	in.At = l.address(l.partials[v], value{base: l.multiply(l.subtract(l.row.base, l.batchFrom), step), stride: l.multiply(l.row.stride, step)})
	return in
}
