package fuse

import "github.com/tdsl/tdsl/internal/kernel"

// columns lays lanes across the rows, which are then what is contiguous, or what a table's operands are shared by.
func (s *gpuScheduler) columns() {
	d := s.domain
	s.Lanes = kernel.AlongRows
	s.chooseVector()
	isTable := len(s.streams()) == 0
	for isTable && s.Vector > 1 && !s.split && d.Rows/s.Vector*min(d.Cols/4, 32) < s.fullDevice()/4 {
		s.Vector /= 2
	}
	teams := d.Rows / s.Vector
	s.Items = s.itemsFor(streamBytes)
	if isTable {
		s.Items = clampInt(12/max(1, len(s.accesses)), 1, 4)
	}
	s.ColThreads = clampInt(ceilPow2(s.fullDevice()/2/teams), 1, floorPow2(d.Cols/4))
	// A warp should read whole cache lines. It can make do with whole sectors, if the rows of memory start on one.
	line := clampInt(4*sectorBytes/s.vectorBytes(), 1, min(32, ceilPow2(teams)))
	narrowest := line
	if s.vectorBytes() == vectorBytes || teams < 8*s.target.Multiprocessors {
		narrowest = max(1, line/4)
	}
	threads := 256
	switch {
	case s.scans:
		s.ColThreads, threads = 1, 128
	case s.split:
		s.ColThreads = 256 / min(ceilPow2(teams), 32)
	case s.sweeps > 1 && d.Cols <= 1024/narrowest*s.holdable():
		s.ColThreads = ceilPow2(ceilDiv(d.Cols, s.holdable()))
		threads = clampInt(s.ColThreads*line, 256, 512)
		threads = max(threads, s.ColThreads*narrowest)
	case teams < 8*s.target.Multiprocessors:
		threads = 512
	case isTable:
		s.ColThreads = min(s.ColThreads, 32)
	default:
		s.ColThreads = min(s.ColThreads, 1024/line)
		threads = max(threads, s.ColThreads*line)
	}
	s.ColThreads = min(s.ColThreads, threads/narrowest)
	s.RowThreads = clampInt(ceilPow2(teams), max(1, 32/s.ColThreads), threads/s.ColThreads)
	// Each warp leaves a partial result in shared memory for each of its rows.
	for s.ColThreads > 1 && s.RowThreads > 1 && s.Threads()/max(s.RowThreads, 32)*s.BlockRows()*s.reductions*8 > maxSharedBytes {
		s.RowThreads, s.ColThreads = s.RowThreads/2, s.ColThreads*2
	}
	if s.split {
		blocks := 4 // for each multiprocessor, all resident at once; column_stats takes 2% longer with 8
		if isTable {
			blocks = 16 // arithmetic decides, and small blocks share it out more evenly
		}
		s.splitInto(blocks * s.target.Multiprocessors / s.RowBlocks(*d))
		return
	}
	items := ceilDiv(d.Cols, s.ColThreads)
	if s.Resident = items <= s.Items || s.sweeps > 1 && items <= s.holdable(); s.Resident {
		s.Items = items
	}
}

// holdable is the number of vectors that a thread can keep from one sweep to the next.
func (s *gpuScheduler) holdable() int {
	return clampInt(128/(max(s.keptBytes, s.loadedBytes(), 4/s.Vector)*s.Vector), 1, 32)
}
