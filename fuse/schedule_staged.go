package fuse

import "github.com/tdsl/tdsl/internal/sizes"

// Short rows of an awkward length do not divide into full vectors, but a block's rows together may be one stretch of
// memory that does. Such rows go through shared memory.

// stagedBytes is the shared memory that each cell would take, or 0 if staging is impossible or would not pay.
func (s *gpuScheduler) stagedBytes() int {
	if s.domain.Cols >= maxStagedRow || s.frame.size() < minStagedSize || s.split || s.isHeavy() {
		return 0
	}
	bytes := 0
	for _, a := range s.accesses {
		if a.isDense(s.cell) {
			bytes += a.DType.Size()
		} else if a.isStream(s.frame) {
			return 0
		}
	}
	return bytes
}

// stageRows stages rows that follow each other in memory, if it can.
func (s *gpuScheduler) stageRows() bool {
	d, bytes := s.domain, s.stagedBytes()
	if bytes == 0 || len(s.frame.runs) > 2 || s.vectorBytes() == vectorBytes {
		return false
	}
	threads := ceilPow2(sizes.CeilDiv(d.Cols, maxStagedItems/(1+s.acrosses)))
	rows, items := 256/threads, sizes.CeilDiv(d.Cols, threads)
	for rows*items*threads*bytes > maxSharedBytes/2 {
		rows /= 2
	}
	// With 16 rows a set is whole vectors in any dtype, and a row's threads combine within one warp.
	if rows < vectorBytes || rows*threads < 32 {
		return false
	}
	s.stage(rows, threads, bytes)
	if s.acrosses > 0 {
		s.chooseBands(minBandRows * s.acrosses)
	}
	return true
}

// stageColumns stages rows that are interleaved a few at a time, if it can. A block takes whole groups of them, which
// end on a vector's boundary, and a thread takes a row.
func (s *gpuScheduler) stageColumns() bool {
	d, bytes, inner := s.domain, s.stagedBytes(), s.frame.inner()
	fillsSectors := s.vectorBytes() == vectorBytes && inner*s.widestElement() >= 2*sectorBytes
	if bytes == 0 || len(s.frame.runs) != 3 || inner > maxInterleaved || d.Cols > maxSerialColumn || fillsSectors {
		return false
	}
	group := inner
	for _, a := range s.streams() {
		for group*d.Cols*a.DType.Size()%vectorBytes != 0 {
			group *= 2
		}
	}
	threads := min(256, floorPow2(maxSharedBytes/(d.Cols*bytes)))
	if threads < max(group, 32) {
		return false
	}
	s.Idle = threads % group
	s.stage(threads, 1, bytes)
	return true
}

func (s *gpuScheduler) stage(rowThreads, colThreads, bytes int) {
	s.Vector, s.Ragged, s.Skewed, s.Resident = 1, false, false, true
	s.RowThreads, s.ColThreads, s.Items = rowThreads, colThreads, sizes.CeilDiv(s.domain.Cols, colThreads)
	s.Staged = clampInt(maxSharedBytes/2/(s.BlockRows()*s.ChunkCols()*bytes), 1, 8)
	s.domain.BandRows = s.Staged
}
