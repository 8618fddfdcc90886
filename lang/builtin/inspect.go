package builtin

import (
	"slices"
	"time"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/store"
	"github.com/tdsl/tdsl/lang/value"
)

var inspectTable = []Builtin{
	{"explain(f, *args)", "Plans f(args) without running it. The record has kernels, their number; temp_bytes, the peak memory beyond arguments and results; " +
		"code, the generated source; and report, a table of the kernels that says why each boundary is there.", explain},
	{"bench(f, *args)", "Times f(args). The record has first, the seconds of the first call with compilation; seconds, those of one warm call, " +
		"as the median of 5 batches; and result. Every call does the whole work.", bench},
	{"clock()", "Seconds from some fixed moment, once the named arrays that are pending have been computed.", func(c *Call) value.Value {
		c.env.Effect()
		c.env.Store.ComputeNamed()
		c.Check(c.env.Store.Backend().Sync())
		return time.Since(started).Seconds()
	}},
	{"stats()", "Computes the named arrays that are pending, and gives the device's name and counters: device, compiles, launches, live_bytes, peak_bytes, " +
		"reserved_bytes and system_allocs.", stats},
}

var started = time.Now()

// A subject is a call that explain or bench looks at. It can be made again and again, always with the same meaning.
type subject struct {
	env    *Env
	f      value.Value
	args   []value.Value
	stream value.Value // the state of the random stream before the call
	token  value.Value // likewise
}

// newSubject computes the arguments and what the function captures, so that neither counts as its work.
func newSubject(c *Call) subject {
	env := c.env
	env.Effect()
	f, args := c.function("f"), value.NewTuple(c.Items("args")...)
	env.Store.ComputeInputs(reachable(env, args), reachable(env, f))
	env.Store.Compute(env.Store.Outstanding())
	inMemory := value.MapArrays(args, func(n *graph.Node) value.Value {
		if !n.IsFree() || n.Size() == 0 {
			return n
		}
		buffer := env.Store.Buffer(n) // so that zeros(n) is read from memory, as any argument is
		defer buffer.Release()
		return env.Interpreter.Hold(env.Store.Adopt(n.DType, n.Shape, buffer))
	})
	return subject{env, f, inMemory.(value.Tuple).Items(), env.Random.state, env.Interpreter.Hold(env.Store.Token())}
}

// reachable gives the arrays in a value, and in the top-level variables that the functions in it read.
func reachable(env *Env, v value.Value) (arrays []*graph.Node) {
	seen := map[value.Value]bool{}
	for work := []value.Value{v}; len(work) > 0; {
		v, work = work[len(work)-1], work[:len(work)-1]
		switch v := v.(type) {
		case *graph.Node:
			if !v.Open {
				arrays = append(arrays, v)
			}
		case value.Compound:
			if seen[v] {
				continue
			}
			seen[v], work = true, v.Parts().AppendPieces(work)
			if f, ok := v.(value.Function); ok {
				work = append(work, env.Interpreter.Globals(f)...)
			}
		}
	}
	return arrays
}

// callWhole calls a function, and leaves all its work pending that it does not read itself.
func callWhole(env *Env, f value.Value, args []value.Value) (result value.Value) {
	env.Store.Defer(func() { result = env.Interpreter.Call(f, args, nil) })
	return result
}

// call calls the function, and gives its result and the job that would compute it.
func (s subject) call() (value.Value, backend.Job) {
	s.rewind()
	result := callWhole(s.env, s.f, s.args)
	return result, s.env.Store.Job(append(s.env.Store.Backing(value.Arrays(result)), s.env.Store.Outstanding()...))
}

// rewind undoes a call's random draws and its pending collectives.
func (s subject) rewind() {
	s.env.Random.state = s.stream
	s.env.Store.SetToken(s.token)
}

func explain(c *Call) value.Value {
	s := newSubject(c)
	reasons, outer := &Reasons{}, c.env.Reasons
	c.env.Reasons = reasons
	defer func() { c.env.Reasons = outer }()
	_, job := s.call()
	s.rewind()
	var plan backend.Explanation
	if len(job.Outputs) == 0 {
		plan.Report = "no kernels: the result is a number, a constant, or a view of what is already stored\n"
	} else {
		var err error
		plan, err = c.env.Store.Backend().Explain(job)
		c.Check(err)
	}
	return value.NewRecord(map[string]value.Value{"kernels": int64(plan.Kernels), "temp_bytes": int64(plan.TempBytes), "code": plan.Code, "report": plan.Report + reasons.String()})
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
	result value.Value
	trial  store.Trial
}

func bench(c *Call) value.Value {
	t := &timer{subject: newSubject(c)}
	defer t.trial.Discard()
	first := t.batch(1)
	t.warm()
	calls := int(max(1, min(batchCalls, batchTime.Seconds()/min(t.batch(1), t.batch(1)))))
	if c.env.Store.Token() != t.token { // the function has collectives, so every rank must call it equally often
		t.rewind()
		calls = c.env.leastOverRanks(calls)
	}
	seconds := make([]float64, batches)
	for i := range seconds {
		seconds[i] = t.batch(calls)
	}
	slices.Sort(seconds)
	t.trial.Keep()
	return value.NewRecord(map[string]value.Value{"first": first, "seconds": seconds[batches/2], "result": t.result})
}

// warm makes a call that waits for the fastest code.
func (t *timer) warm() {
	s, ctx := t.env.Store, t.env.Store.Context
	s.Context = backend.Warming(ctx)
	defer func() { s.Context = ctx }()
	t.batch(1)
}

// batch gives the seconds that each of some calls takes, with the device synchronised after the last.
func (t *timer) batch(calls int) float64 {
	s := t.env.Store
	t.trial.Discard()
	s.Collect()
	value.Check(s.Backend().Sync())
	start := time.Now()
	for range calls {
		t.trial.Discard()
		s.Collect() // so that no call finds the nodes of the one before
		result, job := t.call()
		t.result, t.trial = result, s.Try(job)
	}
	value.Check(s.Backend().Sync())
	return time.Since(start).Seconds() / float64(calls)
}

func stats(c *Call) value.Value {
	c.env.Effect()
	c.env.Store.ComputeNamed()
	counters := c.env.Store.Backend().Stats()
	return value.NewRecord(map[string]value.Value{
		"device": c.env.DeviceName, "compiles": int64(counters.Compiles), "launches": int64(counters.Launches),
		"live_bytes": int64(counters.LiveBytes), "peak_bytes": int64(counters.PeakBytes),
		"reserved_bytes": int64(counters.ReservedBytes), "system_allocs": int64(counters.SystemAllocs),
	})
}
