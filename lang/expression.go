package lang

import (
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/syntax"
)

// hold keeps the arrays in v alive until the current expression, statement or builtin ends.
func (s *Session) hold(v Value) Value {
	s.stack = append(s.stack, v)
	return v
}

// place says where errors and new nodes belong.
func (s *Session) place(pos *syntax.Pos) { s.at, s.ops.Site = pos, pos }

func (s *Session) eval(e syntax.Expr) Value {
	v := s.operand(e)
	if l, ok := v.(literal); ok {
		s.place(e.At())
		return s.settled(l)
	}
	return v
}

// operand is eval, except that a bracket literal stays a literal, for its user to give it a dtype.
func (s *Session) operand(expression syntax.Expr) Value {
	switch e := expression.(type) {
	case *syntax.Name:
		return s.lookup(e)
	case *syntax.Literal:
		return e.Value
	}
	height := len(s.stack)
	v := s.compound(expression)
	s.stack = s.stack[:height]
	return v
}

func (s *Session) compound(expression syntax.Expr) Value {
	switch e := expression.(type) {
	case *syntax.Chain:
		return s.chain(e)
	case *syntax.Call:
		f := s.hold(s.eval(e.Func))
		args := s.holdAll(e.Args, s.operand)
		s.place(&e.Pos)
		return s.call(f, args, e.Keywords)
	case *syntax.Field:
		x := s.eval(e.X)
		s.place(&e.Pos)
		return s.field(x, e.Name)
	case *syntax.Index:
		x := s.hold(s.eval(e.X))
		key := s.hold(s.eval(e.Key))
		s.place(&e.Pos)
		return s.element(x, key)
	case *syntax.Unary:
		if e.Op == "not" {
			return !s.holds(e.X, "not")
		}
		x := s.eval(e.X)
		s.place(&e.Pos)
		return s.unary(e.Op, x)
	case *syntax.Tuple:
		return Tuple(slices.Clone(s.holdAll(e.Items, s.eval)))
	case *syntax.List:
		return literal(slices.Clone(s.holdAll(e.Items, s.operand)))
	case *syntax.Slice:
		return slice(slices.Clone(s.holdAll([]syntax.Expr{e.Start, e.Stop, e.Step}, s.eval)))
	}
	return s.closure(expression.(*syntax.Function))
}

// holdAll evaluates expressions onto the operand stack, and returns that part of it. One that is nil gives none.
func (s *Session) holdAll(list []syntax.Expr, evaluate func(syntax.Expr) Value) []Value {
	height := len(s.stack)
	for _, e := range list {
		if e == nil {
			s.hold(None{})
		} else {
			s.hold(evaluate(e))
		}
	}
	return slices.Clip(s.stack[height:])
}

func (s *Session) chain(e *syntax.Chain) Value {
	if word := e.Links[0].Op; word == "and" || word == "or" {
		truth := s.holds(e.First, word)
		for _, link := range e.Links {
			if truth == (word == "or") {
				break
			}
			truth = s.holds(link.Y, word)
		}
		return truth
	}
	x, height := s.operand(e.First), len(s.stack)
	for i := range e.Links {
		link := &e.Links[i]
		s.stack = append(s.stack[:height], x)
		y := s.hold(s.operand(link.Y))
		s.place(&link.Pos)
		if e.Compared && isOperand(x) && isOperand(y) && (s.ops.Common(x) == dtype.Bool) != (s.ops.Common(y) == dtype.Bool) {
			failf("%s binds tighter than a comparison: put each comparison in parentheses, as in (a > 0) %s (b < 1)", link.Op, link.Op)
		}
		x = s.binary(link.Op, x, y)
	}
	return x
}

// holds evaluates the condition of an if, while, and, or or not.
func (s *Session) holds(condition syntax.Expr, word string) bool {
	height := len(s.stack)
	v := s.hold(s.eval(condition))
	s.place(condition.At())
	truth := s.truth(v, word)
	s.stack = s.stack[:height]
	return truth
}

// truth reads a bool, or an array of one bool, which must be held.
func (s *Session) truth(v Value, user string) bool {
	switch v := v.(type) {
	case bool:
		return v
	case *varying:
		if v.kind == dtype.Bool {
			return s.assume(v).(bool)
		}
	case *graph.Node:
		if v.Size() != 1 {
			failf("%s needs a single bool, not an array of shape %v: where(c, a, b) chooses element by element, "+
				"any(c) and all(c) give one bool, and & | ~ combine arrays", user, v.Shape)
		}
		if v.DType == dtype.Bool {
			return s.read(v).At(0) != 0
		}
	}
	failf("%s needs a bool, not %s: compare it with something, as in x != 0", user, kindOf(v))
	return false
}
