package fuse

import "github.com/tdsl/tdsl/internal/kernel"

// scheduleCPU chooses the axis that a CPU vectorises, and the pieces that its cores share. It goes by shape alone, so
// that results do not depend on the machine.
func scheduleCPU(p profile, d *kernel.Domain) kernel.Schedule {
	s := kernel.Schedule{Split: p.split, RowThreads: 1, ColThreads: 1, Cluster: 1, Vector: 1, Items: 1, MinBlocks: 1}
	switch {
	case p.atomic != nil || p.acrosses > 0 || p.scans && scansInBlock(p.frame) && p.reductions > 0:
	case p.reductions == 0 && !p.scans:
	case p.contiguousAxis() == kernel.AlongRows && d.Rows >= minCPURun || d.Cols < 32 && d.Rows >= 64:
		s.Lanes = kernel.AlongRows
	}
	if p.split {
		d.PartCols = max(1<<18/min(d.Rows, 1024)/max(1, p.cost/64), 64)
		if s.Lanes == kernel.AlongCols {
			d.PartCols = max(1<<16/max(1, p.cost/64), 64)
		}
	}
	if p.acrosses > 0 {
		d.BandRows = maxBandRows
	}
	s.Resident = p.sweeps > 1 && (s.Lanes == kernel.AlongCols && d.Cols <= maxClusterRow || d.Cols <= 64)
	s.Preset = presetName(p, s, *d)
	return s
}
