package fuse

import "github.com/tdsl/tdsl/internal/kernel"

// What a CPU's vectors cost, in units of one lane of one vector instruction.
const (
	cpuLanes     = 8   // so an instruction on a scalar costs this much
	farAccess    = 32  // a lane that has a cache line to itself, in an array too large for the cache
	blockCost    = 150 // starting a loop over a block of lanes
	foldCost     = 200 // combining a block's lanes
	scanCost     = 24  // a lane that waits for the one before
	lineElements = 16
)

// The pieces of a CPU's work, in cells.
const (
	cpuPart     = 1 << 16 // some tens of microseconds
	cpuBlock    = 512     // the most rows that lie along one block of lanes
	cpuBands    = 32
	cpuKeptRow  = 1 << 20 // bytes: about a second-level cache, beyond which keeping is as slow as computing again
	cpuKeptCols = 64      // with lanes along the rows, where each column keeps a whole block
)

// scheduleCPU chooses the axis that a CPU vectorises, and the pieces that its cores share. It goes by shape alone, so
// that results do not depend on the machine.
func scheduleCPU(p profile, d *kernel.Domain) kernel.Schedule {
	s := kernel.Schedule{Split: p.split, RowThreads: 1, ColThreads: 1, Cluster: 1, Vector: 1, Items: 1, MinBlocks: 1}
	cells := max(cpuPart/max(1, p.cost/64), 64)
	s.Resident = p.sweeps > 1 && d.Cols <= cpuKeptRow/max(1, p.keptBytes)
	if p.atomic == nil && p.acrosses == 0 && p.cpuCost(kernel.AlongRows) < p.cpuCost(kernel.AlongCols) {
		s.Lanes, s.Resident = kernel.AlongRows, p.sweeps > 1 && d.Cols <= cpuKeptCols
		cells = max(4*cells/min(d.Rows, cpuBlock), 128)
	}
	if p.split {
		d.PartCols = cells
	}
	if p.acrosses > 0 {
		d.BandRows = min(max(d.Rows/cpuBands, cells/d.Cols, 32), maxBandRows)
	}
	s.Preset = presetName(p, s)
	return s
}

// cpuCost estimates the time for a cell, with lanes along an axis. The executors tile a transposed read of a map.
func (p profile) cpuCost(axis kernel.Axis) float64 {
	run, perRun, perCell := p.frame.cols, blockCost*p.sweeps+foldCost*p.reductions, p.cost
	if axis == kernel.AlongRows {
		run, perRun, perCell = p.frame.rows, blockCost*p.sweeps, p.cost+2*p.reductions
	} else if p.scans {
		perCell += scanCost
	}
	tiled := axis == kernel.AlongCols && p.reductions == 0 && !p.scans
	for _, a := range p.accesses {
		switch stride := a.stride(axis); {
		case stride <= 1:
			perCell += stride
		case stride > 2*lineElements && a.elements > smallSize && !(tiled && a.Kind == kernel.Load):
			perCell += farAccess
		case a.IsSink():
			perCell += 2 * cpuLanes
		default:
			perCell += cpuLanes
		}
	}
	// The lanes after the last whole vector go one by one.
	perRun += run % cpuLanes * (cpuLanes - 1) * p.cost
	return float64(perCell) + float64(perRun)/float64(run)
}
