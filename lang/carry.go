package lang

import (
	"slices"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

// A place is one leaf of one of a loop's variables. The random stream counts as the last variable.
type place struct{ variable, leaf int }

// A guess says how a carried number changes. The first guess is that it does not. The next is that it goes up by a
// fixed step, which needs no table. The last is that it recurs: the host must work it out, turn after turn.
type guess struct {
	step    int64
	recurs  bool
	depends loopSet // if it recurs
}

// A pass is one run of the body on stand-ins.
type pass struct {
	starts  []*watched // for each variable; nil if it had no value
	firsts  []Value    // what each held before the loop
	ends    []Value    // what each holds after the turn; nil if nothing will read that
	carries []graph.Carry
	recurs  []recurrence

	lacking   bool // a variable must end with a value that the loop does not give
	replaying bool
	fatal     any // a panic that is not this loop's to handle
}

// A recurrence is a carried number that the host works out.
type recurrence struct {
	current     *varying
	first, next Value
}

// begin gives each variable its stand-in.
func (a *attempt) begin(saved []Value) {
	a.pass = pass{}
	for i, v := range append(slices.Clip(saved), a.stream) {
		outer, _ := v.(*watched)
		if outer != nil {
			v = outer.value[0]
		}
		var start *watched
		if v != nil {
			spend(v, maxBody, 0)
			at := place{i, -1}
			start = &watched{outer: outer, value: []Value{mapLeaves(v, func(leaf Value) Value {
				at.leaf++
				return a.standIn(leaf, a.guesses[at])
			})}}
		}
		if a.starts, a.firsts = append(a.starts, start), append(a.firsts, v); i == len(saved) {
			a.stream = use(start)
		} else if start != nil {
			a.setVariable(a.loop.Assigned[i].Name, start)
		}
	}
}

func (a *attempt) standIn(leaf Value, g guess) Value {
	switch n, isArray := leaf.(*graph.Node); {
	case isArray:
		return a.ops.Param(n.DType, n.Shape)
	case g.recurs:
		return &varying{s: a.Session, kind: kindOfNumber(leaf), depends: g.depends, now: a.current(leaf)}
	case g.step != 0:
		l, _ := lineOf(leaf)
		return a.moving(l.along(a.depth, g.step))
	}
	return leaf
}

// match compares the end of the turn with its start. It reports whether every guess held.
func (a *attempt) match() (held bool) {
	held = true
	a.ends = append(each(a.loop.Assigned, func(v syntax.Assigned) Value { return a.variable(v.Name) }), a.stream)
	for i, start := range a.starts {
		if start == nil || !start.read {
			continue
		}
		a.ends[i] = use(a.ends[i])
		if a.ends[i] == nil { // a loop inside this one found it dead
			a.ends[i] = start.value[0]
		}
		at, firsts := place{i, -1}, leavesOf(a.firsts[i])
		why := pairLeaves(start.value[0], a.ends[i], nil, func(start, end Value, _ treePath) {
			at.leaf++
			held = a.carry(at, firsts[at.leaf], start, end) && held
		})
		if why != "" {
			panic(&setback{depth: a.depth})
		}
	}
	return held
}

// carry notes one leaf that passes from turn to turn. It reports whether the guess about it held.
func (a *attempt) carry(at place, first, start, end Value) (held bool) {
	param, _ := start.(*graph.Node)
	next, _ := end.(*graph.Node)
	switch {
	case param != nil && next != nil && param.DType == next.DType && param.Shape.Equal(next.Shape):
		param.Name = a.loop.Assigned[at.variable].Name.Name
		a.carries = append(a.carries, graph.Carry{Param: param, First: first.(*graph.Node), Next: next})
		return true
	case isNumber(start) && isNumber(end) && kindOfNumber(start) == kindOfNumber(end):
		return a.carryNumber(at, first, start, end)
	case !identical(start, end):
		panic(&setback{depth: a.depth})
	}
	return true
}

func (a *attempt) carryNumber(at place, first, start, end Value) (held bool) {
	g := a.guesses[at]
	step, steady := difference(start, end)
	depends := dependsOn(first, end) | 1<<a.depth
	switch {
	case g.recurs && depends&^g.depends == 0:
		a.recurs = append(a.recurs, recurrence{start.(*varying), first, end})
		return true
	case !g.recurs && steady && step == g.step:
		return true
	case g == guess{} && steady:
		a.guesses[at] = guess{step: step}
	default:
		a.guesses[at] = guess{recurs: true, depends: g.depends | depends}
	}
	return false
}

// difference gives end - start, if that is the same in every turn, and is 0 or an integer.
func difference(start, end Value) (step int64, steady bool) {
	from, ok1 := lineOf(start)
	to, ok2 := lineOf(end)
	switch {
	case ok1 && ok2:
		return to.base - from.base, to.slopes == from.slopes && (to.base > from.base) == (to.base-from.base > 0)
	case isConstant(start) && isConstant(end):
		return 0, numpy.Element(start, kindOfNumber(start)) == numpy.Element(end, kindOfNumber(end))
	}
	return 0, start == end
}

// doubtSteps gives up the guesses of a fixed step, since a wrong one can cause an error. It reports whether there were any.
func (a *attempt) doubtSteps() (any bool) {
	for at, g := range a.guesses {
		if g.step != 0 {
			a.guesses[at], any = guess{recurs: true, depends: 1<<(a.depth+1) - 1}, true
		}
	}
	return any
}

// finish builds the loop, and gives each variable its value after the last turn.
func (a *attempt) finish(saved []Value) {
	for i, v := range a.loop.Assigned {
		if start := a.starts[i]; start == nil || !start.read {
			a.ends[i] = a.leftOver(v, a.ends[i])
		}
	}
	if a.replay(); a.lacking && !a.followed {
		panic(&setback{depth: a.depth, turns: a.count - 1, peel: true})
	}
	results := a.build()
	for i, end := range a.ends {
		if end != nil {
			end = mapArrays(end, func(n *graph.Node) Value {
				if results[n] == nil {
					return n
				}
				return results[n]
			})
		}
		switch {
		case i == len(saved):
			a.stream = end
		case end == nil && a.loop.Assigned[i].Live:
			a.setVariable(a.loop.Assigned[i].Name, saved[i])
		default:
			a.setVariable(a.loop.Assigned[i].Name, end)
		}
	}
}

// leftOver deals with a variable that no turn inherits. It gives the value that it must end with, or nil.
//
// Inside a function its arrays become carries. At the top level every scratch variable could be read later, and to
// carry them all would store them in every turn. So there the last turn is peeled off the loop.
func (a *attempt) leftOver(v syntax.Assigned, end Value) Value {
	if end == nil || is[*watched](end) || !v.Live {
		return nil
	}
	spend(end, maxBody, 0)
	var arrays []*graph.Node
	for _, leaf := range leavesOf(end) {
		n, isArray := leaf.(*graph.Node)
		switch opaque, _ := leaf.(compound); {
		case isArray && !n.Open, !isArray && (opaque == nil || len(opaque.parts()) == 0):
		case isArray && v.Slot != syntax.Global && !a.followed:
			arrays = append(arrays, n)
		default:
			a.lacking = true
			return nil
		}
	}
	for _, n := range arrays {
		if !slices.ContainsFunc(a.carries, func(c graph.Carry) bool { return c.Next == n }) {
			a.carries = append(a.carries, graph.Carry{Param: a.ops.Param(n.DType, n.Shape), First: a.ops.Like(n, 0), Next: n})
		}
	}
	return end
}

// build makes the Loop, and gives the node that takes the place of each Next after it.
func (a *attempt) build() map[*graph.Node]*graph.Node {
	turn := a.stages[a.depth].turn
	a.stages = a.stages[:a.depth]
	results := map[*graph.Node]*graph.Node{}
	carries := slices.DeleteFunc(a.carries, func(c graph.Carry) bool {
		if c.Next == c.Param { // it never changes
			results[c.Param] = c.First
		}
		return c.Next == c.Param
	})
	nexts := each(carries, func(c graph.Carry) *graph.Node { return c.Next })
	if len(results) > 0 {
		for i, next := range a.ops.Substitute(nexts, results) {
			carries[i].Next = next
		}
	}
	if len(carries) > 0 {
		for i, result := range a.ops.Loop(a.count, turn, carries) {
			results[nexts[i]] = result
		}
	}
	return results
}

// replay has the host go through the turns, to fill the tables and to find each number's last value, which it puts
// in ends. If that depends on loops around this one, it becomes a step of theirs.
func (a *attempt) replay() {
	s, st, depth, recurs := a.Session, a.stages[a.depth], a.depth, a.recurs
	for _, r := range recurs {
		st.outer |= r.current.depends &^ (1 << depth)
	}
	var finals []recurrence
	a.mapEnds(func(v *varying) Value {
		switch {
		case v.depends&(1<<depth) == 0:
			return v
		case v.line != nil:
			return s.moving(v.line.at(depth, int64(st.count-1)))
		}
		finals = append(finals, recurrence{current: &varying{s: s, kind: v.kind, depends: st.outer}, next: v})
		return finals[len(finals)-1].current
	})
	if len(st.steps) == 0 && len(recurs) == 0 {
		return
	}
	a.replaying = true
	s.record(st.outer, func() {
		s.replayTurns(&st, depth, recurs)
		for _, f := range finals {
			f.current.now = s.current(f.next)
		}
		s.turns[depth] = 0
	})
	a.replaying = false
	a.mapEnds(func(v *varying) Value {
		if v.depends == 0 {
			return v.now
		}
		return v
	})
}

func (a *attempt) mapEnds(f func(*varying) Value) {
	for i, end := range a.ends {
		a.ends[i] = mapLeaves(end, func(leaf Value) Value {
			if v, ok := leaf.(*varying); ok {
				return f(v)
			}
			return leaf
		})
	}
}

func (s *Session) replayTurns(st *stage, depth int, recurs []recurrence) {
	values := each(recurs, func(r recurrence) Value { return s.current(r.first) })
	for turn := range st.count {
		s.poll()
		s.turns[depth] = int64(turn)
		for i, r := range recurs {
			r.current.now = values[i]
		}
		for _, step := range st.steps {
			step()
		}
		for i, r := range recurs {
			values[i] = s.current(r.next)
		}
	}
}
