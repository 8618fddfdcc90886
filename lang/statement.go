package lang

import (
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/syntax"
)

// A frame is a call in progress, or the top level of a file.
type frame struct {
	name     string
	caller   *syntax.Pos
	module   *module
	function *syntax.Function // nil at the top level
	slots    []Value          // nil until assigned
}

func (s *Session) frame() *frame { return &s.frames[len(s.frames)-1] }

// A flow says where control goes after a statement.
type flow uint8

const (
	onward flow = iota
	continued
	broken
	returned
)

// runProgram runs the top level of a file, and gives the value of its last statement, or nil.
func (s *Session) runProgram(program *syntax.Program, m *module, name string) Value {
	s.frames = append(s.frames, frame{name: name, caller: s.at, module: m})
	_, last := s.block(program.Body)
	s.frames = s.frames[:len(s.frames)-1]
	return last
}

// block runs statements. Its value is what a return gives, or else that of a final bare expression.
func (s *Session) block(body []syntax.Stmt) (next flow, result Value) {
	for _, statement := range body {
		s.place(statement.At())
		s.tidy()
		height := len(s.stack)
		next, result = s.statement(statement)
		if s.stack = s.stack[:height]; next != onward {
			break
		}
	}
	return next, result
}

func (s *Session) statement(statement syntax.Stmt) (flow, Value) {
	switch st := statement.(type) {
	case *syntax.Assign:
		v := s.hold(s.operand(st.Value))
		for _, target := range st.Targets {
			s.assign(target, v, st)
		}
	case *syntax.Bare:
		if v := s.hold(s.eval(st.X)); !isNone(v) {
			if st.Shown {
				s.place(&st.Pos)
				s.echo(v)
			}
			return onward, v
		}
	case *syntax.If:
		for _, branch := range st.Branches {
			if s.holds(branch.Condition, "if") {
				return s.block(branch.Body)
			}
		}
		return s.block(st.Else)
	case *syntax.While:
		return s.whileLoop(st)
	case *syntax.For:
		return s.forLoop(st)
	case *syntax.Return:
		if st.Value == nil {
			return returned, None{}
		}
		return returned, s.eval(st.Value)
	case *syntax.Jump:
		if st.Break {
			return broken, nil
		}
		return continued, nil
	}
	return onward, nil
}

// assign stores v, which is held, in a target. For += and its like, by is the statement; for a for loop it is nil.
func (s *Session) assign(target syntax.Expr, v Value, by *syntax.Assign) {
	symbol, at := "", target.At()
	if by != nil && by.Op != "" {
		symbol, at = by.Op, &by.Pos
	}
	switch t := target.(type) {
	case *syntax.Tuple:
		s.place(at)
		for i, item := range s.hold(s.unpack(v, len(t.Items))).(Tuple) {
			s.assign(t.Items[i], item, nil)
		}
	case *syntax.Name:
		if symbol != "" {
			old := s.lookup(t)
			s.place(at)
			v = s.binary(symbol, old, v)
		}
		s.bind(t, s.settled(v))
	default:
		s.update(target, func(container, key Value) Value { return s.modified(container, key, symbol, v) })
	}
}

// update rebinds the variable at the root of a path such as p.w[i]. It evaluates each key once, and replaces the last
// container on the path by what change makes of it.
func (s *Session) update(target syntax.Expr, change func(container, key Value) Value) {
	outer, keyOf := s.step(target)
	changed := func(container Value) Value {
		s.hold(container)
		key := s.hold(keyOf())
		s.place(target.At())
		return change(container, key)
	}
	if name, ok := outer.(*syntax.Name); ok {
		s.bind(name, changed(s.lookup(name)))
		return
	}
	s.update(outer, func(container, key Value) Value {
		inner := s.hold(changed(s.element(container, key)))
		s.place(outer.At())
		return s.modified(container, key, "", inner)
	})
}

// step splits the last step off a path.
func (s *Session) step(target syntax.Expr) (container syntax.Expr, key func() Value) {
	if index, ok := target.(*syntax.Index); ok {
		return index.X, func() Value { return s.eval(index.Key) }
	}
	field := target.(*syntax.Field)
	return field.X, func() Value { return fieldName(field.Name) }
}

func (s *Session) bind(name *syntax.Name, v Value) {
	christen(v, name.Name)
	s.setVariable(name, v)
}

// christen names an array, or those of a record, for reports and generated code.
func christen(v Value, name string) {
	switch v := v.(type) {
	case *graph.Node:
		if v.Name == "" && !v.IsFree() {
			v.Name = name
		}
	case *Record:
		for i, field := range v.values {
			if n, ok := field.(*graph.Node); ok {
				christen(n, v.keys[i])
			}
		}
	}
}

func (s *Session) setVariable(name *syntax.Name, v Value) {
	switch f := s.frame(); {
	case name.Slot != syntax.Global:
		f.slots[name.Slot] = v
	case v == nil:
		delete(f.module.globals, name.Name)
	default:
		f.module.globals[name.Name] = v
	}
}

// variable gives what a variable holds, or nil. It may be *watched.
func (s *Session) variable(name *syntax.Name) Value {
	if name.Slot != syntax.Global {
		return s.frame().slots[name.Slot]
	}
	return s.global(s.frame().module, name.Name)
}

func (s *Session) global(m *module, name string) Value {
	v := m.globals[name]
	if v == nil && m.frozen != nil && m.frozen.globals[name] != nil {
		v = s.Borrow(m.frozen.globals[name])
		m.globals[name] = v
	}
	return v
}

func (s *Session) lookup(name *syntax.Name) Value {
	if v := s.variable(name); v != nil {
		return use(v)
	}
	if name.Slot == syntax.Global {
		if v := s.builtin(name.Name); v != nil {
			return v
		}
	}
	s.place(&name.Pos)
	f := s.frame()
	switch {
	case name.Slot == syntax.Global:
		failf("%s", undefined(name.Name, s.visibleNames()))
	case slices.ContainsFunc(f.function.Captures, func(c syntax.Capture) bool { return c.To == name.Slot }):
		failf("%s had no value yet when this function was made, and a function keeps the enclosing function's variables as they were then", name.Name)
	}
	failf("the local variable %s is read before it is assigned: a name that a function assigns is local to it, so pass the value in and return the new one", name.Name)
	return nil
}

func (s *Session) visibleNames() []string {
	f := s.frame()
	names := builtinNames(s.builtins)
	for m := f.module; m != nil; m = m.frozen {
		names = slices.AppendSeq(names, maps.Keys(m.globals))
	}
	if f.function != nil {
		names = append(names, f.function.Slots...)
	}
	return names
}
