package lang

import (
	"slices"
	"time"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
)

func init() {
	register("Looking inside", []Builtin{
		{"explain(f, *args)", "Plans f(args) without running it. The record has kernels, their number; temp_bytes, the peak memory beyond arguments and results; " +
			"code, the generated source; and report, a table of the kernels that says why each boundary is there.", explain},
		{"bench(f, *args)", "Times f(args). The record has first, the seconds of the first call with compilation; seconds, those of one warm call, " +
			"as the median of 5 batches; and result. Every call does the whole work.", bench},
		{"stats()", "Computes the named arrays that are pending, and gives the device's name and counters: device, compiles, launches, live_bytes, peak_bytes, " +
			"reserved_bytes and system_allocs.", stats},
	})
}

// A subject is a call that explain or bench looks at. It can be staged again and again, always with the same meaning.
type subject struct {
	*Session
	f      Value
	args   Tuple
	before Value // the random stream
}

// newSubject computes the arguments and what the function captures, so that neither counts as its work.
func newSubject(c *Call) subject {
	s := c.s
	s.effect()
	f, args := c.function("f"), c.Tuple("args")
	wanted := s.holders(s.reachable(args))
	for n := range s.holders(s.reachable(f)) {
		if !n.Open && !s.isHuge(n) {
			wanted[n] = true
		}
	}
	if len(wanted) > 0 {
		s.force(wanted, nil, freeing)
	}
	args = mapArrays(args, func(n *graph.Node) Value {
		if !n.IsFree() || n.Size() == 0 {
			return n
		}
		return s.hold(s.input(n.DType, n.Shape, s.bufferOf(n, peeking))) // so that zeros(n) is read from memory, as any argument is
	}).(Tuple)
	return subject{s, f, s.hold(args).(Tuple), s.stream}
}

// reachable gives the arrays in a value, and in the top-level variables that the functions in it read.
func (s *Session) reachable(v Value) []*graph.Node {
	pending, seen := []Value{v}, map[*closure]bool{}
	w := walker{seen: map[identity]bool{}, visit: func(part compound) {
		if f, ok := part.(*closure); ok && !seen[f] {
			seen[f] = true
			for _, name := range f.Globals {
				pending = append(pending, s.global(f.module, name))
			}
		}
	}}
	for len(pending) > 0 {
		next := pending
		pending = nil
		w.walk(next...)
	}
	return slices.DeleteFunc(w.arrays, func(n *graph.Node) bool { return n.Open })
}

// stage calls the function, and gives its result and the job that would compute it.
func (u subject) stage() (Value, backend.Job) {
	uncapped := u.uncapped
	u.stream, u.uncapped = u.before, true
	result := u.call(u.f, u.args, nil)
	u.uncapped = uncapped
	return result, u.pending(u.holders(arraysIn(result)))
}

func explain(c *Call) Value {
	u := newSubject(c)
	_, job := u.stage()
	u.stream = u.before
	var plan backend.Explanation
	if len(job.Outputs) == 0 {
		plan.Report = "no kernels: the result is a number, a constant, or a view of what is already stored\n"
	} else {
		var err error
		plan, err = u.backend.Explain(job)
		c.Check(err)
	}
	return NewRecord(map[string]Value{"kernels": int64(plan.Kernels), "temp_bytes": int64(plan.TempBytes), "code": plan.Code, "report": plan.Report})
}

// How bench samples: the median of some batches, each of which is as many calls as fit in a time, up to a limit.
const (
	batches    = 5
	batchTime  = 30 * time.Millisecond
	batchCalls = 50
)

// A timer calls a subject again and again. It keeps the results of the latest call only, and stores none.
type timer struct {
	subject
	result  Value
	outputs []*graph.Node
	buffers []backend.Buffer
}

func bench(c *Call) Value {
	t := &timer{subject: newSubject(c)}
	defer t.discard()
	first := t.batch(1)
	calls := int(max(1, min(batchCalls, batchTime.Seconds()/min(t.batch(1), t.batch(1)))))
	seconds := make([]float64, batches)
	for i := range seconds {
		seconds[i] = t.batch(calls)
	}
	slices.Sort(seconds)
	for i, n := range t.outputs {
		t.store(n, t.buffers[i], nil)
	}
	t.buffers = nil
	t.cutSettled()
	return NewRecord(map[string]Value{"first": first, "seconds": seconds[batches/2], "result": t.result})
}

// batch gives the seconds that each of some calls takes, with the device synchronised after the last.
func (t *timer) batch(calls int) float64 {
	t.discard()
	t.collect()
	check(t.backend.Sync())
	start, older := time.Now(), t.ops.NextID()
	for range calls {
		t.discard()
		t.ops.Sweep(func(n *graph.Node) bool { return n.ID < older }) // so that no call finds the nodes of the one before
		t.swept = t.ops.NextID()
		result, job := t.stage()
		if t.result, t.outputs = result, job.Outputs; len(job.Outputs) > 0 {
			t.buffers = t.run(job, nil, peeking)
		}
	}
	check(t.backend.Sync())
	return time.Since(start).Seconds() / float64(calls)
}

func (t *timer) discard() {
	for _, buffer := range t.buffers {
		buffer.Release()
	}
	t.buffers = nil
}

func stats(c *Call) Value {
	c.s.effect()
	c.s.settleNamed(freeing)
	c.s.collect()
	counters := c.s.backend.Stats()
	return NewRecord(map[string]Value{
		"device": c.s.options.DeviceName, "compiles": int64(counters.Compiles), "launches": int64(counters.Launches),
		"live_bytes": int64(counters.LiveBytes), "peak_bytes": int64(counters.PeakBytes),
		"reserved_bytes": int64(counters.ReservedBytes), "system_allocs": int64(counters.SystemAllocs),
	})
}
