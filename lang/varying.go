package lang

import (
	"math/bits"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/lang/numpy"
)

// A varying is a number that differs from turn to turn of the loops that are being staged.
//
// An integer that is linear in the turns is kept as a line, and the graph computes it. Any other is left to the host,
// so that it has the precision, and the errors, that it would have turn by turn. Each operation on it is recorded as
// a step, and the steps are replayed for every turn once the body is staged. Where such a number meets an array, one
// more step writes it in a table, which the body indexes by the turn.
type varying struct {
	s       *Session
	kind    dtype.DType
	depends loopSet
	line    *line // or else:
	now     Value // its value in the turn that is being replayed; until then, in the first
}

// A loopSet has one bit for each loop that is being staged, by depth.
type loopSet uint8

// maxTable is the most elements in a table. A loop that needs more is staged in pieces.
const maxTable = 1 << 22

type tableKey struct {
	*varying
	dtype.DType
}

func dependsOn(numbers ...Value) (loops loopSet) {
	for _, number := range numbers {
		if v, ok := number.(*varying); ok {
			loops |= v.depends
		}
	}
	return loops
}

// current gives the value of a number in the turn that is being replayed.
func (s *Session) current(number Value) Value {
	switch v, ok := number.(*varying); {
	case !ok:
		return number
	case v.line != nil:
		return v.line.value(&s.turns)
	default:
		return v.now
	}
}

// record does a step for the first turn, and again for each turn of the innermost loop on which it depends.
func (s *Session) record(depends loopSet, step func()) {
	if step(); depends != 0 {
		depth := bits.Len8(uint8(depends)) - 1
		st := &s.stages[depth]
		st.steps, st.outer = append(st.steps, step), st.outer|depends&^(1<<depth)
	}
}

// derive gives a function of numbers, of which some vary.
func (s *Session) derive(f func([]Value) Value, args ...Value) *varying {
	v := &varying{s: s, depends: dependsOn(args...)}
	args, values := slices.Clone(args), make([]Value, len(args))
	s.record(v.depends, func() {
		for i, arg := range args {
			values[i] = s.current(arg)
		}
		result := f(values)
		if v.now != nil && kindOfNumber(result) != v.kind {
			failf("a number changes its kind")
		}
		v.now, v.kind = result, kindOfNumber(result)
	})
	return v
}

// assume gives the value that a number has in the first turn, and stages only the turns in which it is the same.
func (s *Session) assume(v *varying) Value {
	first := s.current(v)
	s.record(v.depends, func() {
		if s.current(v) != first {
			failf("a condition changes")
		}
	})
	return first
}

// Kind makes a varying a numpy.Unknown.
func (v *varying) Kind() dtype.DType { return v.kind }

// Node gives the number as a scalar in the body of the loop.
func (v *varying) Node(d dtype.DType) *graph.Node {
	s := v.s
	if v.line != nil {
		lowest, highest := s.bounds(*v.line)
		numpy.Element(lowest, d)
		numpy.Element(highest, d)
		return s.ops.Cast(s.lineNode(*v.line), d)
	}
	tables, key := s.stages[len(s.stages)-1].tables, tableKey{v, d}
	if tables[key] == nil {
		position, size := s.layout(v.depends)
		table := array.New(d, array.Shape{size})
		s.record(v.depends, func() { table.Set(int(position.value(&s.turns)), numpy.Element(v.now, d)) })
		tables[key] = s.ops.Reshape(s.ops.Slice(s.constant(table), graph.Window{{Step: 1, Size: 1, Offset: s.lineNode(position)}}), nil)
	}
	return tables[key]
}

// layout gives the position of each turn in a table for some loops, and the size of the table.
func (s *Session) layout(loops loopSet) (position line, size int) {
	size = 1
	for depth, st := range slices.Backward(s.stages) {
		if loops&(1<<depth) == 0 {
			continue
		}
		if st.count > maxTable/size {
			panic(&setback{depth: depth, turns: maxTable / size})
		}
		position.slopes[depth], size = int64(size), size*st.count
	}
	return position, size
}

// A line is base plus a multiple of the turn of each loop.
type line struct {
	base   int64
	slopes [maxStages]int64
}

func lineOf(number Value) (l line, ok bool) {
	if v, ok := number.(*varying); ok && v.line != nil {
		return *v.line, true
	}
	l.base, ok = number.(int64)
	return l, ok
}

func (l line) along(depth int, slope int64) line {
	l.slopes[depth] = slope
	return l
}

// at fixes the turn of one loop.
func (l line) at(depth int, turn int64) line {
	l.base += l.slopes[depth] * turn
	return l.along(depth, 0)
}

func (l *line) value(turns *[maxStages]int64) int64 {
	total := l.base
	for depth, slope := range l.slopes {
		total += slope * turns[depth]
	}
	return total
}

// exactly applies an operation to integers. Overflow is an error.
func exactly(f op.Op, a, b int64) int64 { return calculate(f, a, b).(int64) }

// bounds gives the least and the greatest value that a line takes.
func (s *Session) bounds(l line) (lowest, highest int64) {
	lowest, highest = l.base, l.base
	for depth, st := range s.stages {
		rise := exactly(op.Mul, l.slopes[depth], int64(st.count-1))
		lowest, highest = exactly(op.Add, lowest, min(rise, 0)), exactly(op.Add, highest, max(rise, 0))
	}
	return lowest, highest
}

// moving makes a number of a line, once it is sure to overflow in no turn.
func (s *Session) moving(l line) Value {
	v := &varying{s: s, kind: dtype.I64, line: &l}
	for depth, slope := range l.slopes {
		if slope != 0 {
			v.depends |= 1 << depth
		}
	}
	if s.bounds(l); v.depends == 0 {
		return l.base
	}
	return v
}

// affine applies an operation to lines, if that gives a line. Otherwise it gives nil.
func (s *Session) affine(f op.Op, args []Value) Value {
	x, ok1 := lineOf(args[0])
	y, ok2 := lineOf(args[len(args)-1])
	if f == op.Mul && isConstant(args[0]) {
		x, y = y, x
	}
	switch {
	case !ok1 || !ok2:
		return nil
	case f == op.Mul && y.slopes == [maxStages]int64{}:
		for depth := range y.slopes {
			y.slopes[depth] = y.base
		}
	case f != op.Add && f != op.Sub && f != op.Neg:
		return nil
	}
	x.base = exactly(f, x.base, y.base)
	for depth := range x.slopes {
		x.slopes[depth] = exactly(f, x.slopes[depth], y.slopes[depth])
	}
	return s.moving(x)
}

func (s *Session) lineNode(l line) (total *graph.Node) {
	add := func(term *graph.Node) {
		if total != nil {
			term = s.ops.Map(op.Add, total, term)
		}
		total = term
	}
	for depth, st := range s.stages {
		if l.slopes[depth] != 0 {
			add(s.ops.Binary(op.Mul, st.turn, l.slopes[depth]))
		}
	}
	if l.base != 0 {
		add(s.ops.To(l.base, dtype.I64))
	}
	return total
}

// spanFrom gives a span whose start is a varying that is in range in every turn.
func (s *Session) spanFrom(start *varying, step, size int) graph.Span {
	if start.line == nil {
		return graph.Span{Step: step, Size: size, Offset: start.Node(dtype.I64)}
	}
	offset := *start.line
	lowest, _ := s.bounds(offset)
	offset.base -= lowest
	return graph.Span{Start: int(lowest), Step: step, Size: size, Offset: s.lineNode(offset)}
}

// within gives a line that stays in [0, limit] as itself, and one that stays in [-extent, limit-extent] counted from
// the end. For any other number it gives nil.
func (s *Session) within(number Value, extent, limit int) *varying {
	l, ok := lineOf(number)
	if !ok || isConstant(number) {
		return nil
	}
	lowest, highest := s.bounds(l)
	if highest < 0 {
		l.base, lowest, highest = l.base+int64(extent), lowest+int64(extent), highest+int64(extent)
	}
	if lowest < 0 || highest > int64(limit) {
		return nil
	}
	return s.moving(l).(*varying)
}

// movingPosition is the subscript of x[i].
func (s *Session) movingPosition(i *varying) numpy.Moving {
	return numpy.Moving{Position: true, Span: func(extent int) graph.Span {
		start := s.within(i, extent, extent-1)
		if start == nil {
			start = s.derive(func(i []Value) Value { return int64(numpy.Position(int(i[0].(int64)), extent)) }, i)
		}
		return s.spanFrom(start, 1, 1)
	}}
}

// movingSlice is the subscript of x[i:j]. It must have the same size in every turn.
func (s *Session) movingSlice(bounds slice) numpy.Moving {
	return numpy.Moving{Span: func(extent int) graph.Span {
		first := s.fixedSlice(each(bounds, s.current)).Span(extent)
		start, stop := s.within(bounds[0], extent, extent), s.within(bounds[1], extent, extent)
		if start == nil || stop == nil || start.line.slopes != stop.line.slopes || first.Step < 0 || is[*varying](bounds[2]) {
			start = s.derive(func(bounds []Value) Value {
				span := s.fixedSlice(bounds).Span(extent)
				if span.Size != first.Size || span.Step != first.Step {
					failf("a slice changes its size")
				}
				return int64(span.Start)
			}, each(bounds, func(v Value) Value {
				if is[*graph.Node](v) {
					return int64(s.integer(v, "a bound of a slice"))
				}
				return v
			})...)
		}
		if first.Size == 0 {
			return first
		}
		return s.spanFrom(start, first.Step, first.Size)
	}}
}
