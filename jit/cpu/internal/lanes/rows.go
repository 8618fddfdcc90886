package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
)

// batchCells is the size of a batch of rows, which stays in the first-level cache from one phase to the next.
const batchCells = 2048

// blockOfRows runs the phases with a row in each lane.
func (l *lowering) blockOfRows(first *Reg) {
	l.row = l.counting(first)
	var lists [][]*kernel.Value
	for _, phase := range l.kernel.Phases {
		lists = append(lists, phase.Row, phase.Sweep)
	}
	l.indicesFirst(lists...)
	l.phases(l.row)
}

func (l *lowering) phases(row value) {
	l.row = row
	for _, phase := range l.kernel.Phases {
		l.list(phase.Row)
		if len(phase.Sweep) > 0 {
			l.transposing(phase.Sweep, func() { l.sweep(phase.Sweep) })
		}
	}
}

// rows runs the phases with lanes along the columns.
func (l *lowering) rows() {
	if l.batch = l.batchRows(); l.batch == 0 {
		l.loop(Repeat, l.box.rowFrom, l.box.rowTo, func(row *Reg) { l.phases(l.uniform(row)) })
		return
	}
	l.stretches(l.box.rowFrom, l.box.rowTo, int64(l.batch), l.batchOfRows)
}

// batchRows is 0 unless rows are short, and finish their reductions or work on them. Each is then mostly one chain of
// scalar instructions, in which every step waits for the last.
func (l *lowering) batchRows() int {
	k, cols := l.kernel, l.box.colTo
	gains := func(phase kernel.Phase) bool {
		return slices.ContainsFunc(phase.Row, func(v *kernel.Value) bool { return v.Kind == kernel.Map || v.Kind == kernel.Loop }) ||
			slices.ContainsFunc(phase.Sweep, l.foldsInTwoSteps)
	}
	if !cols.Const || cols.Bits > blockLanes || atMost(k.Rows, 1) || k.Has(kernel.Atomic) || !k.Has(kernel.Reduce) ||
		!slices.ContainsFunc(k.Phases, gains) {
		return 0
	}
	return min(blockLanes, sizes.RoundUp(batchCells/l.pitch(), vectorLanes))
}

// batchOfRows takes all the rows through each list before the next. What a row computes once has a row in each lane.
func (l *lowering) batchOfRows(from, to *Reg) {
	l.batchFrom = from
	for _, phase := range l.kernel.Phases {
		l.loop(Blocks, from, to, func(first *Reg) {
			l.at(l.counting(first), value{}, func() {
				l.indicesFirst(phase.Row)
				l.list(phase.Row)
				l.keep(phase.Row)
			})
		})
		l.loop(Repeat, from, to, func(row *Reg) {
			l.row = l.uniform(row)
			l.sweep(phase.Sweep)
		})
		l.finishFolds(phase.Sweep, from, to)
	}
}
