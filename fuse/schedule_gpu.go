package fuse

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/plan"
)

// A gpuScheduler fills in a schedule. All its rules serve one aim: enough whole sectors in flight on every
// multiprocessor to hide the latency of memory, within the registers that there are.
type gpuScheduler struct {
	profile
	kernel.Schedule
	target plan.Target
	domain *kernel.Domain
}

func scheduleGPU(target plan.Target, p profile, d *kernel.Domain) kernel.Schedule {
	s := &gpuScheduler{profile: p, target: target, domain: d}
	s.Schedule = kernel.Schedule{Split: p.split, RowThreads: 1, ColThreads: 1, Cluster: 1, Vector: 1, Items: 1, MinBlocks: 1}
	switch isElementwise := p.reductions+p.acrosses == 0 && !p.scans; {
	case isElementwise && d.Rows == 1:
		s.elementwise()
	case isElementwise:
		s.tiles()
	case s.lanesAlongRows():
		s.columns()
	default:
		s.rows()
	}
	s.Preset = presetName(p, s.Schedule, *d)
	return s.Schedule
}

func presetName(p profile, s kernel.Schedule, d kernel.Domain) string {
	switch {
	case p.atomic != nil:
		return "scatter"
	case p.scans:
		return "scan"
	case p.acrosses > 0:
		return "row+column"
	case p.reductions == 0 && slices.ContainsFunc(p.streams(), func(a access) bool {
		return d.Rows > 1 && a.stride(kernel.AlongRows) == 1 && a.stride(kernel.AlongCols) > 1
	}):
		return "tile"
	case p.reductions == 0:
		return "map"
	case s.Lanes == kernel.AlongRows:
		return "column"
	case s.Split:
		return "split"
	}
	return "row"
}

func (s *gpuScheduler) lanesAlongRows() bool {
	switch {
	case s.scans:
		return !threadsShareScan(s.frame)
	case s.acrosses > 0:
		return false
	case len(s.streams()) == 0:
		// A table. A thread with several rows uses each column's operands several times.
		return s.domain.Rows >= 1024
	}
	return s.contiguousAxis() == kernel.AlongRows
}

// isHeavy reports whether arithmetic, not memory, decides the time. Such a kernel wants many threads, and short code.
func (s *gpuScheduler) isHeavy() bool { return s.cost > heavyCost }

// fullDevice is the number of threads that the device can have resident.
func (s *gpuScheduler) fullDevice() int { return 2048 * s.target.Multiprocessors }

// widestVector is the most lanes for which the widest of the streams fills a 16-byte access.
func (s *gpuScheduler) widestVector() int {
	if s.isHeavy() || s.frame.size() < smallSize {
		return 1
	}
	width := tune("vector", vectorBytes/s.widestElement())
	for width > 1 && width*(s.loadedBytes()+s.cost/4) > maxVectorBytes {
		width /= 2
	}
	return width
}

// loadedBytes is what the streams bring in for one cell.
func (s *gpuScheduler) loadedBytes() int {
	bytes := 0
	for _, a := range s.streams() {
		if a.Kind == kernel.Load {
			bytes += a.DType.Size()
		}
	}
	return max(bytes, 1)
}

// suits reports whether vectors pay. Lanes that store apart leave sectors half written, so every store must take a
// whole vector. Loads that do not are served by the cache, but with no store some load must gain.
func (s *gpuScheduler) suits(g vectors) bool {
	streams := s.streams()
	gains := len(streams) == 0
	for _, a := range streams {
		switch access := g.access(a); {
		case a.Kind == kernel.Atomic && s.Bins > 0:
		case a.Kind == kernel.Atomic && access.Pattern == kernel.Contiguous:
			if access.Shift != 0 || a.DType != dtype.F32 || a.Monoid != op.Sum || g.width != 4 || s.target.Arch < 90 {
				return false
			}
		case a.Kind == kernel.Store && access != kernel.Access{Pattern: kernel.Contiguous}:
			return false
		case a.Kind == kernel.Atomic && a.stride(g.axis) == 1:
			return false
		case access.Pattern == kernel.Contiguous:
			gains = true
		}
	}
	return gains
}

// chooseVector takes the widest vectors that pay. A row that is no whole number of them ends in a partial one, and
// where other rows follow it those start with one too.
func (s *gpuScheduler) chooseVector() {
	d := s.domain
	for width := s.widestVector(); width > 1; width /= 2 {
		g, isPartial := vectors{axis: s.Lanes, width: width}, d.Cols%width != 0
		switch {
		case s.Lanes == kernel.AlongRows:
			if isPartial = false; d.Rows%width != 0 || width*s.reductions > maxAccumulators {
				continue
			}
		case isPartial && (s.acrosses > 0 || d.Cols < minRaggedVectors*width):
			continue
		case isPartial && d.Rows > 1 && !s.suits(g):
			g.pitch = d.Cols
		}
		if s.suits(g) {
			s.Vector, s.Ragged, s.Skewed = width, isPartial, g.pitch != 0
			return
		}
	}
}

// itemsFor is the number of vectors with which a thread has about so many bytes of loads in flight.
func (s *gpuScheduler) itemsFor(bytes int) int {
	if s.isHeavy() || s.frame.size() < smallSize {
		return 1
	}
	return clampInt(floorPow2(bytes/(s.Vector*s.loadedBytes())), 1, 16/min(s.Vector, 2))
}

// splitInto cuts the columns into about so many parts, each a whole number of chunks.
func (s *gpuScheduler) splitInto(parts int) {
	chunk := s.ChunkCols()
	chunks := ceilDiv(ceilDiv(s.domain.Cols, chunk), max(parts, 1))
	s.Split, s.Resident, s.domain.PartCols = true, chunks == 1 && !s.Skewed, chunks*chunk
}

// elementwise gives each block one chunk of one long row.
func (s *gpuScheduler) elementwise() {
	if a := s.atomic; a != nil && a.Monoid == op.Sum && a.elements <= maxBins && s.domain.Cols >= max(smallSize, 64*a.elements) {
		s.Bins = max(ceilPow2(a.elements), 32)
	}
	s.chooseVector()
	s.ColThreads, s.Items = tune("map_threads", 128), s.itemsFor(tune("map_bytes", 32))
	s.Items = tune("map_items", s.Items)
	if s.domain.Cols == 1 {
		s.ColThreads = 1 // which may then overwrite whatever it has read
	}
	s.splitInto(maxGridBlocks)
	if s.Bins > 0 {
		// Each block ends by adding its bins to the target, so there should be no more blocks than fill the device.
		s.ColThreads = tune("bins_threads", 256)
		s.splitInto(min(tune("bins_waves", 4)*s.fullDevice()/s.ColThreads, s.domain.Cols/(8*s.Bins)))
	}
}

// tiles serves operands that disagree on the contiguous axis. A warp covers 4 rows by 8 vectors, and a block 32 rows, so
// both kinds of operand use every sector that they fetch into the L1 cache, and no trip through shared memory is needed.
func (s *gpuScheduler) tiles() {
	s.chooseVector()
	s.ColThreads = tune("tile_cols", 8)
	s.RowThreads = clampInt(ceilPow2(s.domain.Rows), 32/s.ColThreads, tune("tile_threads", 256)/s.ColThreads)
	s.ColThreads = max(s.ColThreads, min(256/s.RowThreads, ceilPow2(s.domain.Cols/s.Vector/4)))
	s.Items = clampInt(ceilDiv(s.domain.Cols, s.ColThreads*s.Vector), 1, s.itemsFor(tune("tile_bytes", 64)))
	s.splitInto(maxGridBlocks / s.RowBlocks(*s.domain))
}

// rows lays lanes along each row. The row stays in registers if it fits: in part of a warp, a block, or a cluster.
func (s *gpuScheduler) rows() {
	d := s.domain
	s.chooseVector()
	length := ceilDiv(d.Cols, s.Vector)
	if s.Skewed {
		length = ceilDiv(d.Cols+s.Vector-1, s.Vector)
	}
	if s.split {
		s.ColThreads, s.Items = 256, s.itemsFor(tune("split_bytes", 64))
		s.splitInto(ceilDiv(tune("split_parts", 32768), d.Rows))
		return
	}

	if s.stagesRows() {
		return
	}
	if s.scans && s.reductions == 0 && d.Cols > maxBlockRow/2 {
		s.Chained, s.Resident, s.ColThreads, s.Items = true, true, 256, s.itemsFor(64)
		if d.Rows < 8*s.target.Multiprocessors {
			s.ColThreads = 512
		}
		return
	}

	heldBytes := max(s.keptBytes+4*s.acrosses, s.loadedBytes(), 4/s.Vector) * s.Vector
	usual := clampInt(tune("row_items", 4)*max(1, 2/s.Vector), 1, max(1, maxHeldBytes/heldBytes))
	threads := clampInt(ceilPow2(ceilDiv(length, usual)), min(ceilPow2(length), tune("row_least", 8)/min(s.Vector, 2)), 256)
	teams := d.Rows
	if s.acrosses > 0 && s.frame.size() >= 1<<20 {
		teams = d.Rows / minBandRows
	}
	for threads < min(length, 256) && (teams*threads < s.fullDevice()/4 || s.isHeavy()) {
		threads *= 2
	}
	most := clampInt(maxHeldBytes/heldBytes, 1, tune("row_most", 8)*max(1, 4/s.Vector))
	mustHold := s.scans || s.acrosses > 0
	if s.sweeps > 1 || mustHold {
		threads = max(threads, ceilPow2(ceilDiv(length, most)))
	}
	switch {
	case threads <= 512:
	case s.target.Clusters && !s.scans && (threads <= 8*512 || mustHold):
		threads = min(threads, 8*512)
		s.Cluster = min(8, threads/tune("cluster_threads", 256))
	case mustHold:
		threads = 512
	default:
		threads = 1024
	}
	s.ColThreads, s.Items = threads/s.Cluster, ceilDiv(length, threads)
	if threads == 1024 && s.Cluster == 1 {
		most = max(1, most*heldBytes/maxHeldBytes/2, maxHeldBytes/2/heldBytes) // such a block has half the registers a thread
	}
	if s.Resident = s.Items <= most || mustHold; !s.Resident {
		s.Items = s.itemsFor(64)
	}
	s.RowThreads = max(1, min(tune("row_block", 128)/s.ColThreads, max(32/s.ColThreads, ceilPow2(d.Rows))))
	if s.acrosses > 0 {
		s.chooseBands(d.Rows / teams)
	}
	s.MinBlocks = tune("row_minblocks", s.MinBlocks)
}

// chooseBands makes a grid that just fills the device, so that the column sums are written out few times.
func (s *gpuScheduler) chooseBands(leastRows int) {
	threads, multiprocessors := 512, s.target.Multiprocessors
	if s.Items*s.Vector <= 8 {
		threads = tune("across_light", 1024) // each needs half the registers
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
		if a.place != s.dense {
			return false
		}
		tileBytes += a.DType.Size()
	}
	if tileBytes == 0 || s.vectorBytes() == vectorBytes || d.Cols >= maxStagedRow || s.frame.size() < minStagedSize || s.acrosses > 0 || s.isHeavy() {
		return false
	}
	threads := ceilPow2(ceilDiv(d.Cols, tune("staged_items", 12)))
	rows := tune("staged_threads", 256) / threads
	for rows*ceilDiv(d.Cols, threads)*threads*tileBytes > maxSharedBytes/2 {
		if rows /= 2; rows < 16 || rows*threads < 32 {
			return false
		}
	}
	s.Vector, s.Ragged, s.Skewed, s.Resident = 1, false, false, true
	s.RowThreads, s.ColThreads, s.Items = rows, threads, ceilDiv(d.Cols, threads)
	s.Staged = clampInt(tune("staged_bytes", 20<<10)/(rows*s.ChunkCols()*tileBytes), 1, 8)
	d.BandRows = s.Staged
	return true
}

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
	s.Items = s.itemsFor(tune("column_bytes", 64))
	if isTable {
		s.Items = clampInt(tune("table_loads", 12)/max(1, len(s.accesses)), 1, 4)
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
		threads = clampInt(s.ColThreads*line, 256, tune("column_resident", 512))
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
		s.splitInto(tune("column_blocks", 4) * s.target.Multiprocessors / s.RowBlocks(*d))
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

// vectorBytes is the width of a thread's widest access to a stream.
func (s *gpuScheduler) vectorBytes() int { return s.Vector * s.widestElement() }

// widestElement is the size of the widest stream's elements. A table has no streams, and counts as f32.
func (s *gpuScheduler) widestElement() int {
	size := 0
	for _, a := range s.streams() {
		size = max(size, a.DType.Size())
	}
	return cmp.Or(size, 4)
}

const (
	heavyCost        = 600
	maxVectorBytes   = 512
	maxHeldBytes     = 320
	maxAccumulators  = 16
	minRaggedVectors = 32
	maxStagedRow     = 128
	minStagedSize    = 1 << 16
	minBandRows      = 16
	maxSharedBytes   = 40 << 10
	maxGridBlocks    = 1 << 30
)

func ceilDiv(a, b int) int                { return (a + b - 1) / b }
func clampInt(x, lowest, highest int) int { return max(lowest, min(x, highest)) }
func floorPow2(x int) int                 { return 1 << (bits.Len(uint(max(x, 1))) - 1) }
func ceilPow2(x int) int                  { return 1 << bits.Len(uint(max(x, 1)-1)) }
