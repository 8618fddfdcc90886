package lang

import (
	"slices"
	"time"

	"github.com/tdsl/tdsl/lang/syntax"
)

// Progress tells how far the outermost loop has come.
type Progress struct {
	Place       string // file:line:column
	Turn, Count int    // Count is -1 for a while
	Done        bool   // the loop has ended, one way or another
}

const progressInterval = 100 * time.Millisecond

func (s *Session) whileLoop(st *syntax.While) (flow, Value) {
	s.loops = append(s.loops, st)
	return s.turnByTurn(st, 0, -1, func(int) (flow, Value) {
		if !s.holds(st.Condition, "while") {
			return broken, nil
		}
		return s.block(st.Body)
	})
}

func (s *Session) forLoop(st *syntax.For) (flow, Value) {
	over := s.hold(s.eval(st.Over))
	s.place(st.Over.At())
	count, done := length(over), 0
	// A loop that recursion has reached again is not staged: each failure would then be repeated at every depth.
	stageable := count >= minStaged && !s.options.TurnByTurn && !st.Leaves && len(s.stages) < maxStages &&
		!slices.Contains(s.loops, syntax.Stmt(st))
	if s.loops = append(s.loops, st); stageable {
		done = s.stageTurns(st, over, count)
	}
	return s.turnByTurn(st, done, count, func(i int) (flow, Value) { return s.turn(st, over, int64(i)) })
}

// turn runs the body of a for loop for item i.
func (s *Session) turn(st *syntax.For, over, i Value) (flow, Value) {
	height := len(s.stack)
	s.place(st.Over.At())
	s.assign(st.Target, s.hold(s.item(over, i)), nil)
	s.stack = s.stack[:height]
	return s.block(st.Body)
}

// turnByTurn runs the turns from first up to count, or for ever if that is -1, and then takes the loop off s.loops.
func (s *Session) turnByTurn(st syntax.Stmt, first, count int, turn func(i int) (flow, Value)) (next flow, result Value) {
	report := func(int) {}
	if s.options.Progress != nil && len(s.loops) == 1 {
		m := meter{tell: s.options.Progress, loop: st, count: count, last: time.Now()}
		defer m.finish()
		report = m.advance
	}
	for i := first; i != count && next < broken; i++ {
		s.poll()
		report(i)
		next, result = turn(i)
	}
	if s.loops = s.loops[:len(s.loops)-1]; next == returned {
		return next, result
	}
	return onward, nil
}

// A meter reports the progress of one loop, from time to time.
type meter struct {
	tell        func(Progress)
	loop        syntax.Stmt
	turn, count int
	last        time.Time
	told        bool
}

func (m *meter) advance(turn int) {
	if m.turn = turn; time.Since(m.last) >= progressInterval {
		m.last, m.told = time.Now(), true
		m.tell(Progress{m.loop.At().String(), turn, m.count, false})
	}
}

func (m *meter) finish() {
	if m.told {
		m.tell(Progress{m.loop.At().String(), m.turn, m.count, true})
	}
}
