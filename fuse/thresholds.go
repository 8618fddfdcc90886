package fuse

import (
	"github.com/tdsl/tdsl/internal/plan"
)

// Sizes are in elements and costs in instructions, unless a name says otherwise.

// What is inlined.
const (
	// Below this a kernel's launch takes longer than its work, so fewer kernels beat fewer bytes.
	smallSize = 1 << 14

	// An H100 has time for about 40 instructions for each f32 that it reads or writes. Storing a value and reading it
	// back is two such moves, so one that costs less than this is computed again by each user…
	maxSharedCost = 32
	// …provided that this reads no more than two operands of its size, and some small ones: nine quarters of its bytes.
	maxSharedQuarters = 9

	// A value that a broadcast repeats this often is computed once, unless it is next to free.
	minRepeats      = 4
	maxRepeatedCost = 10
	// What follows a reduction can join its kernel, so there even a division is worth computing once.
	maxFollowingCost = 4
	// A scalar is computed by every thread, rather than by a kernel of its own.
	maxScalarCost    = 64
	maxScalarSources = 8

	// A value this many times larger than its sources is a table, and is never stored if that can be helped.
	tableRatio = 8
	// The longest axis of a table that is reduced by straight-line code, and the most coordinates that get a
	// reduction each.
	maxUnrolledAxis = 32
	maxCoordinates  = 4

	// A kernel computes every part of a concatenation for each element. More than a few, with runs long enough to
	// fill a memory transaction, are written one by one.
	fewConcatParts = 4
	maxConcatParts = 16
	longRun        = 32

	// A smaller array is rewritten whole by an update, which then fuses with its neighbours.
	minInPlaceSize = 1 << 12
)

// How large a kernel gets. NVRTC's time grows with it.
const (
	maxTaskValues      = 250
	maxGroupValues     = 600
	tableAllowance     = 8 // tables and loops may be this many times larger: cutting them costs too much
	maxLoopNodes       = 2000
	maxTaskArguments   = 64
	maxGroupArguments  = 192
	maxKernelArguments = 4096 / 8 // CUDA's limit on a launch's parameters
	maxGroupReductions = 16

	indexMargin = 1 << 21 // more than the threads past the end of any grid
)

// How hard the fuser looks.
const (
	maxSiblings    = 4    // earlier readers of an array that a task may be paired with
	maxDistance    = 1024 // tasks that may lie between two that merge
	maxSearch      = 512  // groups visited in looking for a cycle
	historyEntries = 8192 // skeletons remembered
)

// Rows and columns.
const (
	vectorBytes = 16
	sectorBytes = 32 // the unit in which a GPU moves memory

	maxBlockRow     = 1 << 14 // 512 threads with 32 elements each
	maxClusterRow   = 1 << 18 // 8 such blocks, with 16-bit elements or a second read from the L2 cache
	maxClusterBytes = 1 << 20
	maxHeldColumn   = 1 << 12 // where the rows are interleaved, a block holds eight of this length
	maxBandRows     = 128     // so that an f32 column sum keeps its accuracy
	maxSerialColumn = 64      // that one thread holds
	minFoldedColumn = 128

	cachedSize  = 1 << 21 // an array up to this size stays in the L2 cache while another streams past
	minTileSide = 16
	minCPURun   = 8
	maxBins     = 4096
)

// maxSmallSharedValues bounds the code that the users of a small array each repeat. There the cost is in compiling:
// an unrolled recurrence would otherwise make a new kernel for each length of the chain.
func maxSmallSharedValues(size int) int {
	if size == 1 {
		return 12
	}
	return 20
}

// GPU schedules. The times are from an H100, for the programs in bench.
const (
	mapBytes    = 32 // of loads in flight in each thread of a map; 128 is no faster
	streamBytes = 64 // likewise for a reduction; column_stats takes 6% longer with 128
	rowElements = 16 // of a resident row in each thread; layernorm_grad takes 12% longer with 8

	maxSplitBlocks = 1 << 15 // sum_abs2_grad takes 2% longer with a quarter as many
	maxGridBlocks  = 1 << 30

	heavyCost       = 600 // beyond this, arithmetic decides the time
	maxVectorBytes  = 512 // of registers for one vector's loads and temporaries
	maxHeldBytes    = 320 // of a thread's 512, for a resident row
	maxAccumulators = 16
	maxTotalBytes   = 96 // of registers for a vector's accumulators
	maxStrayBytes   = 32 // for a vector: with twice as many, a bf16 softmax down columns takes half as long again
	maxItems        = 8
	maxScalarLoads  = 32 // in flight in a thread that runs down a column an element at a time
	maxSharedBytes  = 40 << 10

	minRaggedVectors = 32 // in a row, for its partial ones not to matter
	maxStagedItems   = 24
	maxStagedRow     = 128
	minStagedSize    = 1 << 16
	maxInterleaved   = 32      // rows, for staging; beyond this a warp's own accesses fill their sectors
	maxCachedTileRow = 1 << 15 // so that what a row of tiles shares with the next is still in the L2 cache
	minBandRows      = 6       // for each column sum, so that the partial sums are a small part of the table
)

// isMajor reports whether a walk over cells elements moves enough of an array for it to count as traffic.
// A smaller array is read again and again, from the cache.
func isMajor(elements, cells int) bool { return elements >= cells/4 }

// A splitting says whether a reduction's columns are cut into parts.
type splitting uint8

const (
	keepWhole splitting = iota
	maySplit            // better, unless the same kernel can then use the result
	mustSplit           // whole rows would leave most of the device idle
)

// A load is what a kernel does for each cell.
type load struct {
	cost  int // instructions
	bytes int // read from arrays as large as the table
}

func splitChoice(target plan.Target, f frame, cell load, isLastStep bool) splitting {
	weight := max(1, cell.cost/64)
	work, length := min(f.size(), 1<<40)*min(weight, 1<<20), min(f.cols, 1<<40)*min(weight, 1<<20)
	// teams is how many blocks, or goroutines, could each have rows of their own.
	teams, enough := f.rows, 2*target.Multiprocessors
	if f.inner() > 1 {
		teams = f.rows / 32
	}
	if !target.GPU {
		if f.inner() > 1 {
			teams = f.rows / 1024
		}
		enough = 16
	}
	switch {
	case isLastStep && f.cols <= 1<<16 && (f.inner() == 1 || f.cols <= clampInt(16*f.rows, 1<<9, 1<<12) || !target.GPU), work <= 1<<15, length <= 1<<8, teams >= 8*enough:
		return keepWhole
	case !target.GPU && (work <= 1<<18 || teams >= enough):
		return keepWhole
	case f.inner() == 1 && length <= 1<<15:
		return keepWhole
	case target.Clusters && f.inner() == 1 && f.cols*cell.bytes > maxClusterBytes:
		return mustSplit // a second sweep reads memory again either way
	case work <= 1<<18, teams >= enough/4 && (f.inner() > 1 || length <= maxClusterRow || teams >= 2*enough):
		return maySplit
	case f.inner() > 1 && f.cols <= maxHeldColumn && f.rows >= 256 && weight == 1:
		return maySplit
	case target.Clusters && f.inner() == 1 && length <= maxClusterRow && weight == 1:
		return maySplit
	}
	return mustSplit
}

// endsInShortRuns reports whether a large reduction's columns lie in many runs that are too short for vectors.
func endsInShortRuns(f frame) bool {
	run := f.runs[len(f.runs)-1]
	return len(f.runs) >= 4 && f.inner() == 1 && run < 256 && run%8 != 0 && f.cols/run >= minFoldedColumn && f.size() >= cachedSize/2
}

// maxAcrossCells is how many column sums the threads of a row can keep in their registers.
func maxAcrossCells(target plan.Target) int {
	if target.Clusters {
		return 4 * maxBlockRow // with twice as many the sums spill, and a second pass is faster
	}
	return maxBlockRow
}

// threadsShareScan reports whether a GPU scans each row with many threads. Otherwise each thread runs down its own,
// which reads memory better if the rows are interleaved, but takes a microsecond for every few columns.
func threadsShareScan(f frame) bool {
	return f.inner() == 1 || f.cols > maxSerialColumn && (f.inner() < 8 || f.size() <= 1<<20)
}

// scansInBlock reports whether those threads can hold the whole row, and so do reductions beside the scan.
func scansInBlock(f frame) bool { return threadsShareScan(f) && f.cols <= maxBlockRow }

// isWorthCheckingAhead reports whether a kernel that only checks indices, about 8 µs, pays. Waiting for the whole of a
// job leaves the GPU idle while the host prepares the next: 30 to 60 µs.
func isWorthCheckingAhead(indices, largest int) bool {
	return largest >= 1<<25 && indices <= largest/32
}

// isWorthOwnStores reports whether a part of a concatenation, with runs of some length, can be written by whole vectors,
// or has runs so long that reading past them would miss the cache.
func isWorthOwnStores(run int) bool { return run >= longRun && run%8 == 0 || run >= cachedSize }

// scanTile is the length of the pieces in which to scan elements that take so many bytes in memory. It is the whole
// length where the rows alone fill the device.
func scanTile(target plan.Target, f frame, bytes int) int {
	switch inner := f.inner(); {
	case !target.GPU && (f.rows >= 8 || f.size() <= 1<<18):
		return f.cols
	case !target.GPU:
		return maxBlockRow
	case scansInBlock(f), inner < 8 && f.rows >= 2*target.Multiprocessors:
		return f.cols
	case inner == 1 && f.rows > 1 && f.cols*bytes%vectorBytes != 0:
		return 4096 - vectorBytes // a skew adds a vector
	case inner == 1, inner < 8 && f.rows > inner: // a batch cannot be staged, since its tiles have gaps between them
		return 4096
	case f.cols <= maxSerialColumn, inner > maxInterleaved && (f.cols <= 256 || f.rows >= 256*target.Multiprocessors):
		return f.cols
	case inner*bytes%(4*sectorBytes) == 0:
		return 128
	case inner <= maxInterleaved:
		return max(64/max(bytes, 2)-1, 15) // odd, so that the threads of a staged block use different banks
	}
	// Warps that share sectors drift apart in a longer run, and the halves of a sector then reach memory separately.
	return 32
}

// totalsTile is scanTile for the totals of tiles. They are few, so what counts is the number of kernels and their latency.
func totalsTile(target plan.Target, f frame) int {
	if target.GPU && f.inner() > 1 && f.size() > smallSize {
		return 16
	}
	return scanTile(target, f, 4)
}

// staysHeld reports whether a GPU's kernel can sweep rows, of elements of so many bytes, several times for one read of
// memory, or they are too few for it to matter.
func staysHeld(target plan.Target, f frame, bytes int) bool {
	longest := 2 * maxBlockRow
	switch {
	case f.inner() > 1 && f.inner()*bytes%vectorBytes == 0:
		longest = maxHeldColumn / 4 * min(bytes, 4)
	case f.inner() > 1:
		longest = 2 * maxSerialColumn
	case target.Clusters:
		longest = maxClusterRow / max(bytes/2, 1)
	}
	return f.cols <= longest || f.size() <= 2*cachedSize && splitChoice(target, f, load{bytes: bytes}, false) != mustSplit
}

// linesToFold is how many lines a fold takes as one, so that they make whole vectors and fill whole warps.
func linesToFold(f frame) int {
	fold := 1
	for width := f.inner(); width%8 != 0 || width%256 != 0 && width < 2048 && width != floorPow2(width); width *= 2 {
		if fold *= 2; f.cols < fold*minFoldedColumn {
			return fold / 2
		}
	}
	return fold
}

// isLargeProduct reports whether a matrix product goes to the library. Loading cuBLAS takes half a second, and a fused
// kernel does 16 million multiply-adds in about the time of two launches.
func isLargeProduct(target plan.Target, batch, m, n, k int) bool {
	least := 1 << 12
	if target.GPU {
		least = 1 << 24
	}
	return min(m, n, k) > 1 && m*n*min(k, 1<<24) > 1<<9 && float64(batch*m)*float64(n)*float64(k) > float64(least)
}

// turnsPerLaunch is how many turns of an elementwise loop one kernel may run, so that it ends in a fraction of a second.
func turnsPerLaunch(target plan.Target, size, cost int) int {
	if target.GPU {
		return 1 << 42 / max(size, 1<<17) / cost
	}
	// A CPU can stop between any two blocks of lanes.
	return 1 << 30 / min(max(size, 1<<6), 1<<8) / cost
}
