// Package cudac prints a kernel as CUDA C++, for NVRTC or, with other helpers, for hipRTC. It is not API.
//
// There is one generator for every schedule. A thread has a slot among the block's rows and a place among the threads
// that share its row. In each sweep it takes Items vectors of Vector lanes, loads them all, and only then computes,
// so that many loads are in flight. Every loop over items and lanes is unrolled, which turns the small arrays that
// they index into registers. No thread ever leaves early: one past the last row has no columns to sweep, and still
// takes part in the barriers.
//
// The source has no #include, and must be compiled with contraction off: the only fused multiply-adds are the fuser's own.
package cudac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/kernel"
)

// Source returns a translation unit that defines the kernel under its name. Its parameters are the buffers, then the scalars.
func (d *Dialect) Source(k *kernel.Kernel) string {
	g := &generator{k: k, Schedule: k.Schedule, index: inRegister(k.Index), names: make([]string, k.Values), kept: k.Kept()}
	if k.Contraction != nil {
		return contractionSource(g, d.products())
	}
	g.called = calledOperations(k)
	for _, o := range g.called {
		g.line("%s\n", o.definition())
	}
	g.block(g.signature(g.Threads(), g.MinBlocks), g.body)
	return d.all().before(g.String())
}

const entryPrefix = `extern "C" __global__ void`

type generator struct {
	writer
	kernel.Schedule
	k      *kernel.Kernel
	index  string   // the C type of indices
	names  []string // how to refer to each value, by ID, at this point of the code
	kept   []*kernel.Value
	called []operation

	clusterStarted bool // the cluster's other blocks are known to be running
}

func (g *generator) signature(threads, minBlocks int) string {
	var params []string
	for i, b := range g.k.Buffers {
		param := inMemory(b.DType) + "*"
		if !b.Written {
			param = "const " + param
		}
		if b.NoAlias {
			param += " __restrict__"
		}
		params = append(params, param+" "+g.buffer(i))
	}
	for i, d := range g.k.Scalars {
		params = append(params, fmt.Sprintf("const %s arg%d", inMemory(d), i))
	}
	attributes := fmt.Sprintf("__launch_bounds__(%d)", threads)
	if minBlocks > 1 {
		attributes = fmt.Sprintf("__launch_bounds__(%d, %d)", threads, minBlocks)
	}
	if g.Cluster > 1 {
		attributes += fmt.Sprintf(" __cluster_dims__(%d, 1, 1)", g.Cluster)
	}
	return fmt.Sprintf("%s %s %s(\n    %s)", entryPrefix, attributes, g.k.Name, strings.Join(params, ",\n    "))
}

// buffer names a pointer. The underscore keeps a user's variable clear of keywords and of the generator's own names.
func (g *generator) buffer(n int) string { return g.k.Buffers[n].Name + "_" }

func (g *generator) body() {
	for i := range g.k.Buffers {
		g.line("%[1]s = assume_aligned(%[1]s);", g.buffer(i))
	}
	g.values(g.k.Setup, "")
	if g.k.PerLane {
		g.team()
		return
	}
	g.placeThread()
	if g.Cluster > 1 {
		g.line("cluster_arrive();")
	}
	sums := g.all(kernel.Across)
	if len(sums) == 0 {
		g.clearBins()
		g.rowSet("block")
		g.flushBins()
		return
	}
	g.awaitCluster()
	g.declareAcross(sums)
	g.line("const %s blocks = gridDim.x / %d;", g.index, g.Cluster)
	g.block(fmt.Sprintf("for (%s set = block, round = 0; set * %d < %s; set += blocks, round++)", g.index, g.setRows(), g.name(g.k.Rows)), func() {
		g.rowSet("set")
	})
	g.storeAcross(sums)
}

// setRows is the number of rows in a set, which is what a block takes at a time.
func (g *generator) setRows() int { return g.BlockRows() * max(1, g.SharedSets) }

func (g *generator) rowSet(set string) {
	if g.SharedSets == 0 {
		g.row(set)
		return
	}
	g.fillTiles(set)
	g.block(fmt.Sprintf("for (int step = 0; step < %d; step++)", g.SharedSets), func() {
		g.row(fmt.Sprintf("(%s * %d + step)", set, g.SharedSets))
	})
	g.drainTiles()
}

// placeThread finds the thread's slot and place, and its block's rows and part.
func (g *generator) placeThread() {
	slot, place := fmt.Sprintf("threadIdx.x / %d", g.ColThreads), fmt.Sprintf("threadIdx.x %% %d", g.ColThreads)
	switch warpRows := g.Warp / g.ColThreads; {
	case g.Lanes == kernel.AlongRows:
		slot, place = fmt.Sprintf("threadIdx.x %% %d", g.RowThreads), fmt.Sprintf("threadIdx.x / %d", g.RowThreads)
	case g.Edges == kernel.Skewed && g.Split && warpRows > 1 && g.RowThreads >= warpRows*g.Vector:
		// A warp's rows are a multiple of Vector apart. They then have one skew, and read the same lines of a transposed operand.
		slot = fmt.Sprintf("%s %% %d * %d + threadIdx.x / %d", slot, warpRows, g.RowThreads/warpRows, g.Warp)
	}
	block := "blockIdx.x"
	if g.Cluster > 1 {
		place += fmt.Sprintf(" + blockIdx.x %% %d * %d", g.Cluster, g.ColThreads)
		block += fmt.Sprintf(" / %d", g.Cluster)
	}
	g.line("const int slot = %s, place = %s;", slot, place)
	switch {
	case !g.Split:
		g.line("const %s block = %s, part = 0;", g.index, block)
	case g.oneRow():
		g.line("const %s block = 0, part = %s;", g.index, block)
	case g.RowsFirst:
		g.line("const unsigned blocks = (%s + %d) / %d;", g.name(g.k.Rows), g.BlockRows()-1, g.BlockRows())
		g.line("const %s block = %s %% blocks, part = %[2]s / blocks;", g.index, block)
	default:
		cols := g.name(g.k.Cols)
		if g.Edges == kernel.Skewed {
			cols += fmt.Sprintf(" + %d", g.Vector-1)
		}
		g.line("const unsigned parts = (%s + %s - 1) / %[2]s;", cols, g.name(g.k.PartCols))
		g.line("const %s block = %s / parts, part = %[2]s %% parts;", g.index, block)
	}
}

func (g *generator) oneRow() bool {
	return g.k.Rows.Kind == kernel.Const && g.k.Rows.Bits == 1 && g.RowThreads == 1
}

// row writes every phase for one batch of rows, which the block works on at once. The expression nth numbers the batch.
func (g *generator) row(nth string) {
	if g.oneRow() {
		g.line("const %s first_row = 0;", g.index)
		g.line("const bool active = true, leader = place == 0;")
	} else {
		active := "my_row < " + g.name(g.k.Rows)
		if g.Idle > 0 {
			active += fmt.Sprintf(" && slot < %d", g.BlockRows())
		}
		g.line("const %s my_row = (%s * %d + slot) * %d;", g.index, nth, g.RowThreads-g.Idle, g.RowLanes())
		g.line("const bool active = %s, leader = place == 0;", active)
		g.line("const %s first_row = active ? my_row : 0;", g.index)
	}
	g.rowWork(g.k.Phases[0].Row)
	g.bounds()
	if !g.Chained {
		g.line("const %s start = begin;", g.index)
		g.phases()
		return
	}
	g.declareChains()
	g.block(fmt.Sprintf("for (%s start = begin; start < stop; start += %d)", g.index, g.ChunkCols()), g.phases)
}

// bounds declares begin and stop, between which the part's columns lie. It also declares end, which is stop for a thread
// that has a row and begin for one that has none. A skew can make begin negative.
func (g *generator) bounds() {
	begin, stop := "0", g.name(g.k.Cols)
	if g.Split {
		begin, stop = "part * "+g.name(g.k.PartCols), fmt.Sprintf("minimum(begin + %s, %s)", g.name(g.k.PartCols), stop)
	}
	if g.Edges == kernel.Skewed {
		begin += fmt.Sprintf(" - (%s & %d)", g.name(g.k.Skew), g.Vector-1)
	}
	g.line("const %s begin = %s, stop = %s, end = active ? stop : begin;", g.index, begin, stop)
	if g.Edges == kernel.Skewed && g.k.Has(kernel.Across) {
		g.line("if (round == 0) band_begin = begin;")
	}
}

// phases writes all that follows the first phase's work for the row.
func (g *generator) phases() {
	for i, phase := range g.k.Phases {
		if i > 0 {
			g.rowWork(phase.Row)
		}
		g.sweep(phase.Sweep, i)
		g.combine(phase.Sweep)
	}
}

// rowWork computes the values of the row. Every thread of the row does so, and one of them stores.
func (g *generator) rowWork(values []*kernel.Value) {
	if len(values) == 0 {
		return
	}
	if g.RowLanes() == 1 {
		g.values(values, "active", "leader")
		return
	}
	results := slices.DeleteFunc(slices.Clone(values), func(v *kernel.Value) bool { return v.IsSink() || v.Kind == kernel.Loop })
	for _, v := range results {
		g.line("%s r%d[%d];", inRegister(v.DType), v.ID, g.Vector)
	}
	g.lanes(values, "active", "active && leader", func() {
		for _, v := range results {
			g.line("r%d[lane] = %s;", v.ID, g.name(v))
		}
	})
	for _, v := range results {
		g.names[v.ID] = fmt.Sprintf("r%d[lane]", v.ID)
	}
}

func (g *generator) name(v *kernel.Value) string { return g.names[v.ID] }

// all lists the kernel's values of one kind.
func (g *generator) all(kind kernel.Kind) []*kernel.Value {
	var found []*kernel.Value
	for _, phase := range g.k.Phases {
		found = append(found, only(phase.Sweep, kind)...)
	}
	return found
}

func only(values []*kernel.Value, kind kernel.Kind) []*kernel.Value {
	return slices.DeleteFunc(slices.Clone(values), func(v *kernel.Value) bool { return v.Kind != kind })
}
