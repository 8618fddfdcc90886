// Package backend is the one interface through which the language reaches a device.
package backend

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tdsl/tdsl/internal/graph"
)

// A Backend computes graphs and holds their results. It is safe for concurrent use.
type Backend interface {
	// Upload makes a buffer of the next size bytes of r.
	Upload(size int, r io.Reader) (Buffer, error)
	// Constant makes a buffer of data that will never change. The upload may be put off until the buffer is used.
	Constant(data []byte) (Buffer, error)
	// Download writes all of a buffer to w, once the work that fills it is done.
	Download(b Buffer, w io.Writer) error
	// Run computes a job, and returns one buffer for each output, dense and row-major. The work may still be in flight.
	// After an error nothing has changed, unless the error is an *IndexError.
	Run(ctx context.Context, job Job) ([]Buffer, error)
	// Explain plans a job without running it.
	Explain(job Job) (Explanation, error)
	// Sync waits for all work in flight.
	Sync() error
	Stats() Stats
}

// A Buffer is a reference to device memory. Each holder releases its own reference, once.
type Buffer interface {
	Size() int // in bytes
	Retain()
	Release()
	// Shared reports whether the memory has another holder, or belongs to the caller. It is then never overwritten.
	Shared() bool
}

// A Job asks for the values of some nodes.
type Job struct {
	// Outputs are distinct, and none is Open or a Loop. Any other node will do, stored or not.
	Outputs []*graph.Node
	// Stored gives a node's buffer, or nil if it must be computed. Every Input has one.
	Stored func(*graph.Node) Buffer
	// Dying reports whether nothing will read a stored node once the outputs are stored, so that the job may overwrite
	// its buffer. The caller still releases its reference afterwards. Dying may be nil.
	Dying func(*graph.Node) bool
	// Donated reports whether the caller gives up a stored node's buffer even if the job fails, and will be its only holder
	// when the job runs. Such a job can be interrupted while it overwrites the buffer. Either this or Dying must be nil.
	Donated func(*graph.Node) bool
}

// An IndexError reports an index array with an element out of range. The job ran to its end, so Run returns the
// outputs as well, with nil for those that depend on a bad index.
type IndexError struct {
	Check *graph.Node // its Site is the place, and its N the extent
	Index int64
	// Overwrote says that the job consumed a Dying buffer. The nil outputs then cannot be computed again.
	Overwrote bool
}

func (e *IndexError) Error() string {
	return fmt.Sprintf("index %d is out of range for an axis of size %d", e.Index, e.Check.N)
}

// An Explanation describes a plan: see explain in the language.
type Explanation struct {
	Kernels   int
	TempBytes int
	Code      string
	Report    string
}

// Stats are a device's counters: see stats in the language.
type Stats struct {
	Compiles, Launches, SystemAllocs    int
	LiveBytes, PeakBytes, ReservedBytes int
	LimitBytes                          int // the most that may be reserved, or 0 for no limit
	Baselines                           int // of the Compiles, those that a GPU first loaded as baseline code
	CompilerStats
}

// CompilerStats say where a device's machine code came from.
type CompilerStats struct {
	CacheHits   int           // kernels that were loaded from the disk cache
	CompileTime time.Duration // that compilers have run, in the background too, added up over all of them
	// Of the CPU's kernels that have been worth compiling, these count the ones that got native code, and the ones that
	// have not: they are waiting for a compiler, or there is none that works.
	NativeKernels, PortableKernels int
}
