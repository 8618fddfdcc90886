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
	return s.repeat(st, -1, func(int) (int, flow, Value) {
		if !s.holds(st.Condition, "while") {
			return 0, broken, nil
		}
		next, result := s.block(st.Body)
		return 1, next, result
	})
}

func (s *Session) forLoop(st *syntax.For) (flow, Value) {
	over := s.hold(s.eval(st.Over))
	s.place(st.Over.At())
	count := length(over)
	stager := stager{loop: st, over: over, count: count, wait: 1, reach: count}
	// A loop that recursion has reached again is not staged: each failure would then be repeated at every depth.
	if s.options.TurnByTurn || len(s.stages) == maxStages || count < minStaged || slices.Contains(s.loops, syntax.Stmt(st)) {
		stager.retry = count
	}
	return s.repeat(st, count, func(i int) (int, flow, Value) {
		if staged := stager.stage(s, i); staged > 0 {
			return staged, onward, nil
		}
		next, result := s.turn(st, over, int64(i))
		return 1, next, result
	})
}

// turn runs the body of a for loop for item i.
func (s *Session) turn(st *syntax.For, over, i Value) (flow, Value) {
	height := len(s.stack)
	s.place(st.Over.At())
	s.assign(st.Target, s.hold(s.item(over, i)), nil)
	s.stack = s.stack[:height]
	return s.block(st.Body)
}

// repeat runs a loop of count turns, or an endless one if that is -1. Each call of advance does some, from turn i.
func (s *Session) repeat(st syntax.Stmt, count int, advance func(i int) (turns int, next flow, result Value)) (next flow, result Value) {
	s.loops = append(s.loops, st)
	report := func(int) {}
	if s.options.Progress != nil && len(s.loops) == 1 {
		m := meter{tell: s.options.Progress, loop: st, count: count, last: time.Now()}
		defer m.finish()
		report = m.advance
	}
	for i, turns := 0, 0; i != count && next < broken; i += turns {
		s.poll()
		report(i)
		turns, next, result = advance(i)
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
