// Package cudac prints a kernel as CUDA C++. It is not API.
//
// There is one generator for every schedule. A thread has a slot among the block's rows and a place among the threads
// that share its row. In each sweep it takes Items vectors of Vector lanes, loads them all, and only then computes,
// so that many loads are in flight. Every loop over items and lanes is unrolled, which turns the small arrays that
// they index into registers. No thread ever leaves early: one past the last row has no columns to sweep, and still
// takes part in the barriers.
//
// The source has no #include, and must be compiled with --fmad=false: the fuser has already decided every contraction.
package cudac

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/kernel"
)

// Source returns a translation unit that defines the kernel under its name. Its parameters are the buffers, then the scalars.
func Source(k *kernel.Kernel) string {
	g := &generator{k: k, Schedule: k.Schedule, index: inRegister(k.Index), names: make([]string, k.Values), kept: k.Kept()}
	g.block(g.signature(), g.body)
	return helpersFor(g.String()) + g.String()
}

type generator struct {
	writer
	kernel.Schedule
	k     *kernel.Kernel
	index string   // the C type of indices
	names []string // how to refer to each value, by ID, at this point of the code
	kept  []*kernel.Value

	clusterStarted bool // the cluster's other blocks are known to be running
}

func (g *generator) signature() string {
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
	attributes := fmt.Sprintf("__launch_bounds__(%d)", g.Threads())
	if g.MinBlocks > 1 {
		attributes = fmt.Sprintf("__launch_bounds__(%d, %d)", g.Threads(), g.MinBlocks)
	}
	if g.Cluster > 1 {
		attributes += fmt.Sprintf(" __cluster_dims__(%d, 1, 1)", g.Cluster)
	}
	return fmt.Sprintf("extern \"C\" __global__ void %s %s(\n    %s)", attributes, g.k.Name, strings.Join(params, ",\n    "))
}

// buffer names a pointer. The underscore keeps a user's variable clear of keywords and of the generator's own names.
func (g *generator) buffer(n int) string { return g.k.Buffers[n].Name + "_" }

func (g *generator) body() {
	for i := range g.k.Buffers {
		g.line("%[1]s = assume_aligned(%[1]s);", g.buffer(i))
	}
	g.values(g.k.Setup, "")
	g.placeThread()
	if g.Cluster > 1 {
		g.line("cluster_arrive();")
	}
	switch sums := g.all(kernel.Across); {
	case len(sums) > 0:
		g.awaitCluster()
		g.declareAcross(sums)
		g.turns(g.name(g.k.BandRows))
		g.storeAcross(sums)
	case g.Staged > 0:
		g.stageIn()
		g.turns(fmt.Sprint(g.Staged))
		g.stageOut()
	default:
		g.clearBins()
		g.row("block")
		g.flushBins()
	}
}

// turns writes a loop in which the block takes one set of rows after another.
func (g *generator) turns(count string) {
	g.block(fmt.Sprintf("for (%s turn = 0; turn < %s; turn++)", g.index, count), func() {
		g.row("(block * " + count + " + turn)")
	})
}

// placeThread finds the thread's slot and place, and its block's rows and part.
func (g *generator) placeThread() {
	slot, place := fmt.Sprintf("threadIdx.x / %d", g.ColThreads), fmt.Sprintf("threadIdx.x %% %d", g.ColThreads)
	if g.Lanes == kernel.AlongRows {
		slot, place = fmt.Sprintf("threadIdx.x %% %d", g.RowThreads), fmt.Sprintf("threadIdx.x / %d", g.RowThreads)
	}
	block := "blockIdx.x"
	if g.Cluster > 1 {
		place += fmt.Sprintf(" + blockIdx.x %% %d * %d", g.Cluster, g.ColThreads)
		block += fmt.Sprintf(" / %d", g.Cluster)
	}
	g.line("const int slot = %s, place = %s;", slot, place)
	cols, partCols := g.name(g.k.Cols), g.name(g.k.PartCols)
	switch {
	case !g.Split:
		g.line("const %s block = %s, part = 0, begin = 0, stop = %s;", g.index, block, cols)
		return
	case g.oneRow():
		g.line("const %s block = 0, part = %s;", g.index, block)
	default:
		g.line("const unsigned parts = (%s + %s - 1) / %[2]s;", cols, partCols)
		g.line("const %s block = %s / parts, part = %[2]s %% parts;", g.index, block)
	}
	g.line("const %s begin = part * %s, stop = minimum(begin + %[2]s, %s);", g.index, partCols, cols)
}

func (g *generator) oneRow() bool {
	return g.k.Rows.Kind == kernel.Const && g.k.Rows.Bits == 1 && g.RowThreads == 1
}

// rowLanes is the number of rows that a thread has at once.
func (g *generator) rowLanes() int { return g.BlockRows() / g.RowThreads }

// row writes every phase for the rows that the block has on this turn.
func (g *generator) row(turn string) {
	if g.oneRow() {
		g.line("const %s first_row = 0, end = stop;", g.index)
		g.line("const bool active = true, leader = place == 0;")
	} else {
		rows := g.name(g.k.Rows)
		g.line("const %s my_row = (%s * %d + slot) * %d;", g.index, turn, g.RowThreads, g.rowLanes())
		g.line("const bool active = my_row < %s, leader = place == 0;", rows)
		g.line("const %s first_row = active ? my_row : 0, end = active ? stop : begin;", g.index)
	}
	start := "begin"
	if g.Skewed {
		start += fmt.Sprintf(" - (int)((unsigned)first_row * (unsigned)%s %% %d)", g.name(g.k.Cols), g.Vector)
	}
	if g.Chained {
		g.declareChains()
		g.block(fmt.Sprintf("for (%s start = %s; start < stop; start += %d)", g.index, start, g.ChunkCols()), g.phases)
		return
	}
	g.line("const %s start = %s;", g.index, start)
	g.phases()
}

func (g *generator) phases() {
	for i, phase := range g.k.Phases {
		g.rowWork(phase.Row)
		g.sweep(phase.Sweep, i)
		g.combine(phase.Sweep)
	}
}

// rowWork computes the values of the row. Every thread of the row does so, and one of them stores.
func (g *generator) rowWork(values []*kernel.Value) {
	if len(values) == 0 {
		return
	}
	if g.rowLanes() == 1 {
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
