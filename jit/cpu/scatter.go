package cpu

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/tdsl/tdsl/jit/cpu/internal/cores"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

const (
	queuedCols = 1 << 14 // in a box
	roundBoxes = 8
	queueBytes = 8 * queuedCols
)

// A queue holds the indices and values of one box's updates.
type queue [2][queueBytes]byte

var queues = sync.Pool{New: func() any { return new(queue) }}

// shareOut runs a scatter of whole rows. Every share looks at every row, so short rows make few shares.
func (l launch) shareOut(g lanes.Grid, tasks int) {
	shares := 1 << (bits.Len(uint(max(1, min(tasks, cores.Count(), g.Cols/leastLanes)))) - 1)
	cores.Spread(shares, func(share int) {
		pass := g
		pass.Share, pass.LastShare = int64(share), int64(shares-1)
		l.code.Run(pass, 0, g.Count(), l.buffers, l.scalars)
	})
}

// pipeline runs any other scatter. Its updates must be made in order, by one core, but the others can prepare them: while the
// boxes of one round fill their queues, one task drains those of the round before.
func (l launch) pipeline(g lanes.Grid) {
	var waiting [2 * roundBoxes]*queue
	run := func(i int, drain int64) {
		pass, q := g, waiting[i%len(waiting)]
		pass.Drain = drain
		l.code.Run(pass, i, i+1, append(slices.Clip(l.buffers), q[0][:], q[1][:]), l.scalars)
	}
	for first := 0; first < g.Count()+roundBoxes && l.stop() == nil; first += roundBoxes {
		filling := max(0, min(roundBoxes, g.Count()-first))
		draining := min(first, 1)
		cores.Spread(draining+filling, func(task int) {
			if task >= draining {
				i := first + task - draining
				waiting[i%len(waiting)] = queues.Get().(*queue)
				run(i, 0)
				return
			}
			for i := first - roundBoxes; i < min(first, g.Count()); i++ {
				run(i, 1)
				queues.Put(waiting[i%len(waiting)])
			}
		})
	}
}
