package jit

// A batch compiles the kernels of one plan, so that the plan can start as soon as possible.
//
// NVRTC takes some 20 ms over any translation unit. For 8 ms of that it holds a lock, so fifty small kernels on sixteen
// cores mostly wait for each other. A batch therefore packs kernels into units of about equal length, and starts the
// longest first.
//
// A few large kernels leave cores idle instead. For a plan that is soon over, those cores compile the longest a second
// time, with little optimisation. This baseline code is ready sooner, and gives the same bits. It serves
// the plan's first run, and is never kept on disk.

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cudac"
)

// Times are counted in the instructions that NVRTC compiles meanwhile, which are some 7 in a millisecond.
const (
	lockTime      = 60 // by which each unit holds up the next
	kernelTime    = 40 // for each kernel in a unit, however short
	leastBaseline = 30 // the length of a kernel for which baseline code is ready sooner
)

// These count kernels.
const (
	mostInUnit        = 8 // bounds the waste in the cache, where each kernel's entry holds its whole unit
	mostWithBaselines = 6 // with more, the wait for the lock outweighs what baseline code saves
)

// A unit is one run of the compiler.
type unit struct {
	builds  []*Build
	options []string // if there are any, it is a baseline
	finish  int      // the time at which it should be done

	done  chan struct{}
	image []byte // nil after a failure
}

func newUnit(builds ...*Build) *unit { return &unit{builds: builds, done: make(chan struct{})} }

func (u *unit) isDone() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// Start sets about those of a plan's builds that the cache lacks.
func (m *Images) Start(builds []*Build) { m.run(pack(missing(builds), runtime.GOMAXPROCS(0))) }

// StartWithBaselines is Start for a plan that is over so soon that slower code would hardly delay it.
func (m *Images) StartWithBaselines(builds []*Build) {
	builds, options := missing(builds), m.tool.baselineOptions()
	if options == nil || len(builds) > mostWithBaselines || 2*len(builds) >= runtime.GOMAXPROCS(0) {
		m.Start(builds)
		return
	}
	var awaited, later []*unit
	for _, b := range builds {
		b.optimised = newUnit(b)
		// A kernel of half the length of the longest is ready as soon as that one's baseline. Tensor cores need their
		// operands in registers, where only the optimiser keeps them.
		if b.length < max(leastBaseline, builds[0].length/2) || b.kernel.Contraction != nil {
			awaited = append(awaited, b.optimised)
			continue
		}
		b.baseline = newUnit(b)
		b.baseline.options = options
		awaited, later = append(awaited, b.baseline), append(later, b.optimised)
	}
	m.run(append(awaited, later...))
}

// missing lists the builds that need compiling, the longest first.
func missing(builds []*Build) []*Build {
	builds = slices.DeleteFunc(slices.Clone(builds), func(b *Build) bool { return b.kernel == nil })
	slices.SortStableFunc(builds, func(a, b *Build) int { return cmp.Compare(b.length, a.length) })
	return builds
}

// pack gives each build, the longest first, to the unit in which it would be done soonest.
func pack(builds []*Build, cores int) []*unit {
	var lone, shared []*unit
	most := max(cores, sizes.CeilDiv(len(builds), mostInUnit))
	for _, b := range builds {
		if b.kernel.Contraction != nil { // it has helpers of its own under the common names
			b.optimised = newUnit(b)
			lone = append(lone, b.optimised)
			continue
		}
		var best *unit
		for _, u := range shared {
			if len(u.builds) < mostInUnit && (best == nil || u.finish < best.finish) {
				best = u
			}
		}
		if start := len(shared) * lockTime; best == nil || len(shared) < most && start < best.finish {
			best = newUnit()
			best.finish, shared = start, append(shared, best)
		}
		best.builds, best.finish = append(best.builds, b), best.finish+kernelTime+b.length
		b.optimised = best
	}
	return append(lone, shared...)
}

// headStart lets one unit reach the compiler's lock before the next sets out.
const headStart = 200 * time.Microsecond

// run compiles units in the background, in their order.
func (m *Images) run(units []*unit) {
	if len(units) == 0 {
		return
	}
	m.busy.RLock()
	go func() {
		defer m.busy.RUnlock()
		_, _ = m.tool.start() // or all the units would wait for that, and then set out at once
		var running sync.WaitGroup
		cores := make(chan struct{}, runtime.GOMAXPROCS(0))
		for _, u := range units {
			cores <- struct{}{}
			running.Go(func() {
				m.make(u)
				<-cores
			})
			time.Sleep(headStart)
		}
		running.Wait()
	}()
}

func (m *Images) make(u *unit) {
	defer close(u.done)
	var sources []string
	for _, b := range u.builds {
		sources = append(sources, b.source)
	}
	u.image, _ = m.compile(cudac.Join(sources...), u.options...)
	if u.image != nil && u.options == nil {
		for _, source := range sources {
			m.disk.Put(m.tool.key(source), u.image)
		}
	}
}
