package tdsl

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/engine"
	"github.com/tdsl/tdsl/internal/graph"
)

// A staging is a call that has been interpreted, and can be run on any arrays of the same types.
type staging struct {
	outline
	job      *engine.Prepared
	sources  []int            // for each input of the job, its position among the call's arrays, or -1
	captured []backend.Buffer // for each input that is -1: a variable of the program, or a constant
	pure     bool             // interpreting the call again would give the same, and do nothing else
	weight   int              // roughly the bytes that it alone keeps alive

	users    atomic.Int32
	lastUsed int
}

// nodeBytes is about what one node of a graph costs, with its entries in the job's tables.
const nodeBytes = 400

func newStaging(e *Engine, result outline, job backend.Job, arguments map[*graph.Node]int, pure bool) *staging {
	s := &staging{outline: result, job: e.backend.Prepare(job), pure: pure}
	s.users.Store(1)
	for _, n := range job.Outputs {
		s.weight = max(s.weight, nodeBytes*n.ID)
	}
	for _, n := range s.job.Inputs() {
		var captured backend.Buffer
		source, isArgument := arguments[n]
		if !isArgument {
			if source, captured = -1, job.Stored(n); !captured.Shared() {
				s.weight += captured.Size()
			}
			captured.Retain()
		}
		s.sources, s.captured = append(s.sources, source), append(s.captured, captured)
	}
	return s
}

func (s *staging) release() {
	if s.users.Add(-1) == 0 {
		releaseAll(s.captured)
	}
}

func (s *staging) run(ctx context.Context, in *encoding) ([]backend.Buffer, error) {
	in.inputs = append(in.inputs[:0], s.captured...)
	for i, source := range s.sources {
		if source >= 0 {
			in.inputs[i] = in.buffers[source]
		}
	}
	return s.job.Run(ctx, in.inputs)
}

// Bounds on what one function remembers.
const (
	maxStagings = 256
	maxWeight   = 32 << 20
)

// stagings are a function's pure stagings, by the key of their arguments.
//
// One is kept only when its key comes for the second time. A number that changes on every call, such as a learning
// rate, therefore fills no memory and pushes nothing out. Such a call is interpreted again, and finds its plan and its
// kernels in the engine's caches, whose keys leave numbers out.
type stagings struct {
	mutex  sync.Mutex
	kept   map[string]*staging
	weight int
	clock  int

	seen    [2 * maxStagings]uint64 // a ring of the hashes of keys that came once
	offered int
}

var keySeed = maphash.MakeSeed()

// find gives the staging for a key, which the caller must release, or nil.
func (c *stagings) find(key []byte) *staging {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	s := c.kept[string(key)]
	if s != nil {
		c.clock++
		s.lastUsed = c.clock
		s.users.Add(1)
	}
	return s
}

// offer keeps a new staging, if that is right and worth while.
func (c *stagings) offer(key []byte, s *staging) {
	if s.weight += len(key); !s.pure || s.weight > maxWeight {
		return
	}
	hash := maphash.Bytes(keySeed, key)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !slices.Contains(c.seen[:], hash) {
		c.seen[c.offered%len(c.seen)] = hash
		c.offered++
		return
	}
	if c.kept[string(key)] != nil {
		return
	}
	for len(c.kept) >= maxStagings || c.weight+s.weight > maxWeight {
		c.remove(c.oldest())
	}
	if c.kept == nil {
		c.kept = map[string]*staging{}
	}
	s.users.Add(1)
	c.kept[string(key)], c.weight, s.lastUsed = s, c.weight+s.weight, c.clock
}

func (c *stagings) oldest() (oldest string) {
	least := c.clock
	for key, s := range c.kept {
		if s.lastUsed <= least {
			oldest, least = key, s.lastUsed
		}
	}
	return oldest
}

func (c *stagings) remove(key string) {
	c.weight -= c.kept[key].weight
	c.kept[key].release()
	delete(c.kept, key)
}

func (c *stagings) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for key := range c.kept {
		c.remove(key)
	}
}
