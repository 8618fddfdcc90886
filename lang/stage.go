package lang

import (
	"math"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

// Staging runs the body of a for loop once, on stand-ins for whatever changes from turn to turn: a Param for each
// array, and a varying for each number. If the body ends with values of the types that it started with, then that one
// run describes every turn, and becomes a graph.Loop.
//
// Almost nothing else in the interpreter knows about it. Whatever needs a real value, or has an effect, fails on a
// stand-in with an ordinary error. Staging then puts the variables back, and the loop goes on turn by turn, where a
// true mistake comes up again. So an attempt can cost time, but cannot change what a program means.
//
// A branch on a number that changes goes the way of the first turn, and only the turns that go the same way are
// staged. A loop that prints every hundredth turn is thus one real turn and one staged run, again and again.

const (
	minStaged = 16      // a shorter loop is unrolled, so that its turns can fuse with each other
	maxStages = 6       // loops that are staged within one another
	maxBody   = 100_000 // nodes
)

// A stage is a loop whose body is running on stand-ins.
type stage struct {
	count  int
	turn   *graph.Node // a Param
	steps  []func()    // what the host does for each turn, in order
	outer  loopSet     // the loops around this one on which those steps depend
	tables map[tableKey]*graph.Node
}

// A setback is why an attempt to stage a loop came to nothing. It travels as a panic.
type setback struct {
	depth int  // of the loop that must try again
	turns int  // how many turns might be staged instead: 0 if none
	peel  bool // the turn after those must be a real one
}

// A stager decides when to try staging one run of a for loop. A failure may pass, as when a number has yet to become
// an array, so it tries again after a wait, which doubles each time.
type stager struct {
	loop        *syntax.For
	over        Value
	count       int
	retry, wait int // the turn at which to try next, and how long to wait if that fails
	reach       int // the most turns to try at once, which keeps the tables of a failed attempt small
}

// stage does as many turns as it can from turn first, and says how many that is.
func (g *stager) stage(s *Session, first int) int {
	if first < g.retry {
		return 0
	}
	next := &setback{turns: min(g.reach, g.count-first)}
	for next.turns >= minStaged || next.peel {
		a := attempt{Session: s, loop: g.loop, over: g.over, first: first, count: next.turns, followed: next.peel, guesses: map[place]guess{}}
		if next = a.try(); next != nil {
			continue
		}
		g.retry, g.wait, g.reach = first+a.count, 1, 8*min(a.count, math.MaxInt/8)
		if a.followed {
			g.retry++
		}
		s.tidy()
		return a.count
	}
	g.retry, g.wait = first+min(g.wait, g.count-first), 2*g.wait
	return 0
}

// An attempt stages count turns of a loop, from turn first. It runs the body again whenever that has shown a guess
// about a number to be wrong.
type attempt struct {
	*Session
	loop         *syntax.For
	over         Value
	first, count int
	followed     bool // by a real turn that goes the same way as these
	guesses      map[place]guess

	depth int
	pass
}

// try gives nil once the turns are done. Otherwise every variable is as it was.
func (a *attempt) try() *setback {
	a.depth = len(a.stages)
	for {
		failed, again := a.runBody()
		if !again {
			return failed
		}
	}
}

func (a *attempt) runBody() (failed *setback, again bool) {
	before, stream := a.dynamic, a.stream
	before.stages = slices.Clone(a.stages)
	saved := each(a.loop.Assigned, func(v syntax.Assigned) Value { return a.variable(v.Name) })
	finished := false
	defer func() {
		if finished {
			return
		}
		failed, again = a.setbackOf(recover())
		top := a.dynamic
		a.dynamic, a.stream = before, stream
		for i, v := range a.loop.Assigned {
			a.setVariable(v.Name, saved[i])
		}
		if a.fatal != nil {
			a.frames = top.frames // for the chain of calls
			panic(a.fatal)
		}
	}()
	a.hold(Tuple(saved))
	a.stages = append(a.stages, stage{count: a.count, turn: a.ops.Param(dtype.I64, nil), tables: map[tableKey]*graph.Node{}})
	a.begin(saved)
	if next, _ := a.turn(a.loop, a.over, a.moving(line{base: int64(a.first)}.along(a.depth, 1))); next >= broken {
		panic(&setback{depth: a.depth})
	}
	if a.match() {
		a.place(&a.loop.Pos)
		a.finish(saved)
		a.stack, finished = a.stack[:len(before.stack)], true
	}
	return nil, false
}

// setbackOf decides what follows a pass that did not finish. Without a panic, a guess has been revised.
func (a *attempt) setbackOf(cause any) (failed *setback, again bool) {
	switch cause := cause.(type) {
	case nil:
		return nil, true
	case numpy.Error:
		if a.replaying {
			return &setback{turns: int(a.turns[a.depth])}, false // the turns before this one are sound
		}
		return &setback{}, a.doubtSteps()
	case *setback:
		if cause.depth == a.depth {
			return cause, false
		}
	}
	a.fatal = cause
	return nil, false
}

// A watched is what a variable holds as a staged turn starts. It tells whether the body reads the variable before it
// assigns it, and so whether the variable is carried from turn to turn.
type watched struct {
	value []Value  // one: the stand-in
	outer *watched // what the variable held in the loop around this one, if it was still unread there
	read  bool
}

func (w *watched) parts() []Value           { return w.value }
func (w *watched) with(parts []Value) Value { return parts[0] }

// use gives the value of a variable that the program reads.
func use(v Value) Value {
	w, ok := v.(*watched)
	if !ok {
		return v
	}
	for outer := w; outer != nil; outer = outer.outer {
		outer.read = true
	}
	return w.value[0]
}
