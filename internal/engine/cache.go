package engine

import (
	"errors"
	"sync"

	"github.com/tdsl/tdsl/fuse"
	"github.com/tdsl/tdsl/runtime"
)

// The cache is bounded by its entries, and by its keys' bytes, which grow with the size of the plans.
const (
	maxPlans    = 512
	maxKeyBytes = 16 << 20
)

// A planCache holds the plans used most recently, each loaded once however many goroutines ask for it.
type planCache struct {
	mutex    sync.Mutex
	entries  map[string]*cachedPlan
	keyBytes int
	clock    int
}

type cachedPlan struct {
	key      string
	users    int // the runs in progress, and the cache itself
	lastUsed int

	load    sync.Once
	result  *fuse.Result
	program *runtime.Program
	err     error
}

// borrow returns the plan for a key, which stays loaded until it is given back. A failure is not remembered.
func (c *planCache) borrow(key string, load func() (*fuse.Result, *runtime.Program, error)) (*cachedPlan, error) {
	p, evicted := c.find(key)
	for _, old := range evicted {
		c.giveBack(old)
	}
	p.load.Do(func() {
		p.err = errPlanning // what others see if load panics
		p.result, p.program, p.err = load()
	})
	if p.err == nil {
		return p, nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries[key] == p {
		c.remove(p)
	}
	return nil, p.err
}

var errPlanning = errors.New("internal error: this computation could not be planned")

func (c *planCache) find(key string) (p *cachedPlan, evicted []*cachedPlan) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if p = c.entries[key]; p == nil {
		for len(c.entries) >= maxPlans || len(c.entries) > 0 && c.keyBytes+len(key) > maxKeyBytes {
			evicted = append(evicted, c.remove(c.oldest()))
		}
		if c.entries == nil {
			c.entries = map[string]*cachedPlan{}
		}
		p = &cachedPlan{key: key, users: 1}
		c.entries[key], c.keyBytes = p, c.keyBytes+len(key)
	}
	c.clock++
	p.users, p.lastUsed = p.users+1, c.clock
	return p, evicted
}

func (c *planCache) oldest() (oldest *cachedPlan) {
	for _, p := range c.entries {
		if oldest == nil || p.lastUsed < oldest.lastUsed {
			oldest = p
		}
	}
	return oldest
}

func (c *planCache) remove(p *cachedPlan) *cachedPlan {
	delete(c.entries, p.key)
	c.keyBytes -= len(p.key)
	return p
}

func (c *planCache) giveBack(p *cachedPlan) {
	c.mutex.Lock()
	p.users--
	isUnused := p.users == 0
	c.mutex.Unlock()
	if isUnused && p.program != nil {
		p.program.Close()
	}
}
