package lang

import (
	"math"

	"github.com/tdsl/tdsl/internal/graph"
)

// A progression is the value of range(a, b, step).
type progression struct {
	start, step int64
	count       int
}

func newProgression(start, stop, step int64) progression {
	// Differences are taken without sign, so that none overflows.
	distance, stride := uint64(stop)-uint64(start), uint64(step)
	if step < 0 {
		distance, stride = -distance, -stride
	}
	switch {
	case step == 0:
		failf("the step of a range cannot be 0")
	case start == stop || (start < stop) != (step > 0):
		return progression{start, step, 0}
	case (distance-1)/stride >= math.MaxInt:
		failf("this range is too large")
	}
	return progression{start, step, int((distance-1)/stride) + 1}
}

// A zipped is the value of zip(a, b) and of enumerate(a): sequences that go along together.
type zipped []Value

func (z zipped) parts() []Value           { return z }
func (z zipped) with(parts []Value) Value { return zipped(parts) }

// length is the number of items in a tuple, a range, a zip, or an array's first axis.
func length(v Value) int {
	switch v := v.(type) {
	case Tuple:
		return len(v)
	case literal:
		return len(v)
	case progression:
		return v.count
	case zipped:
		shortest := min(len(v), 1) * math.MaxInt
		for _, part := range v {
			shortest = min(shortest, length(part))
		}
		return shortest
	case *graph.Node:
		if v.Rank() > 0 {
			return v.Shape[0]
		}
	case *Record:
		failf("a record is not a sequence: use keys(r) or leaves(r)")
	case int64:
		failf("an integer is not a sequence: range(%d) counts up to it", v)
	}
	failf("%s is not a sequence", kindOf(v))
	return 0
}

// item is item i of a sequence. The position is in range, and may be varying.
func (s *Session) item(sequence, i Value) Value {
	switch v := sequence.(type) {
	case progression:
		if i, ok := i.(int64); ok {
			return v.start + v.step*i
		}
		return s.binary("+", s.binary("*", i, v.step), v.start)
	case zipped:
		return Tuple(each(v, func(part Value) Value { return s.item(part, i) }))
	case literal:
		return s.settled(s.item(Tuple(v), i))
	}
	return s.element(sequence, i)
}

// maxItems bounds the tuples that a single operation makes.
const maxItems = 1 << 24

// items lists a sequence.
func (s *Session) items(sequence Value) Tuple {
	if t, ok := sequence.(Tuple); ok {
		return t
	}
	n := length(sequence)
	if n > maxItems {
		failf("a tuple of %d items is too large", n)
	}
	t := make(Tuple, n)
	for i := range t {
		t[i] = s.item(sequence, int64(i))
	}
	return t
}

// unpack lists a sequence for n targets.
func (s *Session) unpack(v Value, n int) Tuple {
	if v = s.settled(v); isNumber(v) || isNone(v) {
		failf("cannot unpack %s into %d names", kindOf(v), n)
	}
	if found := length(v); found != n {
		failf("cannot unpack %s into %s", plural(found, "value"), plural(n, "name"))
	}
	return s.items(v)
}
