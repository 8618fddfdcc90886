package fuse

// rows lays lanes along each row.
func (s *gpuScheduler) rows() {
	d := s.domain
	s.chooseVector()
	switch {
	case s.split:
		s.ColThreads, s.Items = 256, s.itemsFor(streamBytes)
		s.splitInto(ceilDiv(maxSplitBlocks, d.Rows))
	case s.stagesRows():
	case s.scans && s.reductions == 0 && d.Cols > maxBlockRow/2:
		s.Chained, s.Resident, s.ColThreads, s.Items = true, true, 256, s.itemsFor(streamBytes)
		if d.Rows < 8*s.target.Multiprocessors {
			s.ColThreads = 512
		}
	default:
		s.holdRows()
	}
}

// holdRows keeps each row in registers if it fits: in part of a warp, a block, or a cluster.
func (s *gpuScheduler) holdRows() {
	d := s.domain
	length := ceilDiv(d.Cols, s.Vector) // in vectors
	if s.Skewed {
		length = ceilDiv(d.Cols+s.Vector-1, s.Vector)
	}
	teams := d.Rows // the rows that are in progress at once
	if s.acrosses > 0 && s.frame.size() >= 4*smallSize {
		teams = max(1, d.Rows/(minBandRows*s.acrosses))
	}
	itemBytes := max(s.keptBytes+4*s.acrosses, s.loadedBytes(), 4/s.Vector) * s.Vector
	most := clampInt(maxHeldBytes/itemBytes, 1, 8*max(1, 4/s.Vector))
	mustHold := s.scans || s.acrosses > 0

	// A few items each, but threads enough to fill a sector, and to fill the device.
	usual := min(most, clampInt(rowElements/s.Vector, 2, 8))
	threads := clampInt(ceilPow2(ceilDiv(length, usual)), min(ceilPow2(length), 8/min(s.Vector, 2)), 256)
	for threads < min(length, 256) && (teams*threads < s.fullDevice()/4 || s.isHeavy()) {
		threads *= 2
	}
	if s.sweeps > 1 || mustHold {
		threads = max(threads, ceilPow2(ceilDiv(length, most)))
	}
	switch {
	case threads <= 512:
	case s.target.Clusters && !s.scans && (threads <= 8*512 || mustHold):
		threads = min(threads, 8*512)
		s.Cluster = min(8, threads/256)
	case mustHold:
		threads = 512
	default:
		threads, most = 1024, max(1, min(most, maxHeldBytes/2/itemBytes)) // each of so many has half the registers
	}

	s.ColThreads, s.Items = threads/s.Cluster, ceilDiv(length, threads)
	if s.Resident = s.Items <= most || mustHold; !s.Resident {
		s.Items = s.itemsFor(streamBytes)
	}
	s.RowThreads = max(1, min(128/s.ColThreads, max(32/s.ColThreads, ceilPow2(d.Rows))))
	if s.acrosses > 0 {
		s.chooseBands(min(d.Rows/teams, minBandRows*s.acrosses))
	}
}

// chooseBands makes a grid that just fills the device, so that the column sums are written out few times.
func (s *gpuScheduler) chooseBands(leastRows int) {
	threads, multiprocessors := 512, s.target.Multiprocessors
	if s.Items*s.Vector <= 8 {
		threads = 1024 // each needs half the registers
	}
	if s.Cluster > 2 {
		multiprocessors -= multiprocessors / 8 // a cluster lies within one group of them, and some are left over
	}
	s.MinBlocks = max(1, threads/s.Threads())
	rows := max(leastRows, ceilDiv(s.domain.Rows, s.RowThreads*max(1, s.MinBlocks*multiprocessors/s.Cluster)))
	s.domain.BandRows = ceilDiv(rows, ceilDiv(rows, maxBandRows))
}

// stagesRows takes short rows that do not divide into full vectors through shared memory, if it can.
func (s *gpuScheduler) stagesRows() bool {
	d, streams := s.domain, s.streams()
	tileBytes := 0
	for _, a := range streams {
		if !a.isDense(s.dense) {
			return false
		}
		tileBytes += a.DType.Size()
	}
	if tileBytes == 0 || s.vectorBytes() == vectorBytes || d.Cols >= maxStagedRow || s.frame.size() < minStagedSize || s.acrosses > 0 || s.isHeavy() {
		return false
	}
	threads := ceilPow2(ceilDiv(d.Cols, maxStagedItems))
	rows := 256 / threads
	for rows*ceilDiv(d.Cols, threads)*threads*tileBytes > maxSharedBytes/2 {
		if rows /= 2; rows < 16 || rows*threads < 32 {
			return false
		}
	}
	s.Vector, s.Ragged, s.Skewed, s.Resident = 1, false, false, true
	s.RowThreads, s.ColThreads, s.Items = rows, threads, ceilDiv(d.Cols, threads)
	s.Staged = clampInt(maxSharedBytes/2/(rows*s.ChunkCols()*tileBytes), 1, 8)
	d.BandRows = s.Staged
	return true
}
