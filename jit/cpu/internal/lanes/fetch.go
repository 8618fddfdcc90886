package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
)

func sweepCost(sweep []*kernel.Value) (cost int) {
	kernel.Walk(sweep, func(v *kernel.Value) {
		if v.Kind == kernel.Map {
			cost += v.Op.Cost()
		}
	})
	return cost
}

// fetchAhead prefetches during the costliest sweep, in which memory would stand idle. A softmax waits for memory as it
// finds a maximum, and again as it stores; between the two it can fetch this row's results and the operands of the next
// row, or batch.
func (l *lowering) fetchAhead(sweep []*kernel.Value) {
	k := l.kernel
	isThis := func(phase kernel.Phase) bool { return slices.Equal(phase.Sweep, sweep) }
	costliest := slices.MaxFunc(k.Phases, func(a, b kernel.Phase) int { return sweepCost(a.Sweep) - sweepCost(b.Sweep) })
	if !isThis(costliest) || k.Schedule.Split {
		return
	}
	here, met := slices.IndexFunc(k.Phases, isThis), map[int]bool{}
	for i, phase := range k.Phases {
		for _, v := range phase.Sweep {
			if streams(v) && !met[v.N] {
				met[v.N] = true
				l.fetch(v, i-here)
			}
		}
	}
}

// fetch prefetches for an access in another sweep, which may come later or earlier than this one.
func (l *lowering) fetch(v *kernel.Value, later int) {
	index, _ := l.linear(l.get(v.Args[0]))
	cols := l.convert(dtype.I64, l.reg(l.kernel.Cols))
	switch width := l.integer(int64(l.Width)); {
	case l.AlongRows && l.Width == narrowLanes && index.stride == cols:
		// The block's rows are one run of memory. Each column fetches its share of the next block's.
		index.base = l.add(l.subtract(index.base, l.col.base), l.multiply(l.add(cols, l.col.base), width))
	case l.Tiled && index.stride.Is(1):
		index.base = l.add(index.base, l.multiply(cols, l.integer(runsAhead)))
	case l.AlongRows || !index.stride.Is(1) || later == 0:
		return
	case later < 0:
		index.base = l.add(index.base, l.multiply(cols, l.integer(int64(max(1, l.batch)))))
	}
	l.fetchAt(v.N, index.base)
}

func (b *builder) fetchAt(buffer int, first *Reg) {
	b.effect(&Instr{Kind: Fetch, Wide: true, At: b.address(buffer, b.counting(first))})
}

// streams reports whether v is a Load or Store that moves sequentially through memory, along a row and from one row to the next.
func streams(v *kernel.Value) bool {
	if v.Kind != kernel.Load && v.Kind != kernel.Store {
		return false
	}
	along, ok := slope(v.Args[0], kernel.Col, map[*kernel.Value]int64{})
	down, _ := slope(v.Args[0], kernel.Row, map[*kernel.Value]int64{})
	return ok && along == 1 && down > 1
}
