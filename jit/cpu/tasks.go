package cpu

import (
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu/internal/cores"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// Work is counted in simple operations on one element. The portable executor does one in about half a nanosecond,
// and native code in a tenth of that.
const (
	portableTask = 1 << 16 // the least work that repays waking another core
	nativeTask   = 1 << 19
	mostTasks    = 256     // more would only shorten the runs of memory that each one streams through
	longestTask  = 1 << 26 // unless one would then take so long that it delayed an interrupt
	leastLanes   = 16      // a cache line of f32

	unknownIterations = 100
)

// A workload is what decides how a kernel's launches are cut into boxes.
type workload struct {
	*lanes.Program
	ordered bool // its Atomics must run in row-major order
	banded  bool // it has an Across

	setupWork, rowWork, elementWork cost
}

func workloadOf(k *kernel.Kernel, p *lanes.Program) workload {
	w := workload{Program: p, ordered: k.Has(kernel.Atomic), banded: k.Has(kernel.Across)}
	w.setupWork.add(k.Setup)
	for _, phase := range k.Phases {
		w.rowWork.add(phase.Row)
		w.elementWork.add(phase.Sweep)
	}
	return w
}

// A cost is the work of computing some values. A loop's count may be an argument, and so is kept apart.
type cost struct {
	fixed float64
	loops []loopCost
}

type loopCost struct {
	iterations *kernel.Value
	body       cost
}

func (c *cost) add(values []*kernel.Value) {
	for _, v := range values {
		switch {
		case v.Kind == kernel.Loop:
			loop := loopCost{iterations: v.Args[0]}
			loop.body.add(v.Body.Values)
			c.loops = append(c.loops, loop)
		case v.Kind == kernel.Map && v.DType.IsHalf():
			c.fixed += float64(v.Op.Cost() + 2)
		case v.Kind == kernel.Map:
			c.fixed += float64(v.Op.Cost())
		case !v.Kind.IsAddressing():
			c.fixed += 2
		}
	}
}

func (c *cost) of(scalars []dtype.Bits) float64 {
	total := c.fixed
	for _, loop := range c.loops {
		iterations := int64(unknownIterations)
		if v := loop.iterations; v.Kind == kernel.Const {
			iterations = v.DType.Int(v.Bits)
		} else if v.Kind == kernel.Arg && scalars != nil {
			iterations = v.DType.Int(scalars[v.N])
		}
		total += float64(iterations) * (1 + loop.body.of(scalars))
	}
	return total
}

// total estimates the work of a launch on one core. The scalars may be nil.
func (w *workload) total(d kernel.Domain, scalars []dtype.Bits) float64 {
	return w.setupWork.of(scalars) + w.work(d, scalars)
}

// work leaves out the setup, which every box repeats.
func (w *workload) work(d kernel.Domain, scalars []dtype.Bits) float64 {
	return float64(d.Rows) * (1 + w.rowWork.of(scalars) + float64(d.Cols)*w.elementWork.of(scalars))
}

// cut divides a domain into about the given number of boxes. It cuts only where that cannot change a result.
func (w *workload) cut(d kernel.Domain, boxes int) lanes.Grid {
	g := lanes.Grid{Rows: d.Rows, Cols: d.Cols, BoxRows: d.Rows, BoxCols: d.PartCols}
	if w.Cuttable {
		g.BoxCols = d.Cols
	}
	switch down := sizes.CeilDiv(boxes, sizes.CeilDiv(d.Cols, g.BoxCols)); {
	case w.Queued:
		g.BoxRows, g.BoxCols, boxes = 1, min(d.Cols, queuedCols), 1
	case w.Tiled:
		g.BoxRows, g.BoxCols, boxes = lanes.TileRows, w.Width, 1
	case w.banded:
		g.BoxRows = d.BandRows
	case w.ordered && d.Cols > d.PartCols:
		g.BoxRows = 1
	case w.ordered:
	case !w.AlongRows:
		g.BoxRows = sizes.CeilDiv(d.Rows, down)
	case d.Parts() > 1:
		g.BoxRows = sizes.RoundUp(sizes.CeilDiv(d.Rows, down), w.Width)
	default:
		g.BoxRows = w.lanesEach(d.Rows, down)
	}
	if across := boxes / sizes.CeilDiv(d.Rows, g.BoxRows); w.Cuttable && across > 1 {
		g.BoxCols = w.lanesEach(d.Cols, across)
	}
	return g
}

// lanesEach shares out lanes in whole blocks, unless that would leave cores idle.
func (w *workload) lanesEach(lanes, boxes int) int {
	if boxes == 1 {
		return lanes
	}
	return sizes.RoundUp(sizes.CeilDiv(lanes, boxes), min(w.Width, sizes.RoundUp(sizes.CeilDiv(lanes, cores.Count()), leastLanes)))
}
