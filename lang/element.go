package lang

import (
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

// A fieldName is the key of x.name, on a path that is being assigned.
type fieldName string

// A slice is start:stop:step, with none for a part that is left out.
type slice []Value

func (s slice) parts() []Value           { return s }
func (s slice) with(parts []Value) Value { return slice(parts) }

var attributes = map[string]func(*numpy.Ops, *graph.Node) Value{
	"shape": func(_ *numpy.Ops, x *graph.Node) Value { return tupleOf(x.Shape) },
	"ndim":  func(_ *numpy.Ops, x *graph.Node) Value { return int64(x.Rank()) },
	"size":  func(_ *numpy.Ops, x *graph.Node) Value { return int64(x.Size()) },
	"dtype": func(_ *numpy.Ops, x *graph.Node) Value { return x.DType },
	"T":     func(o *numpy.Ops, x *graph.Node) Value { return o.Reversed(x) },
	"mT": func(o *numpy.Ops, x *graph.Node) Value {
		if x.Rank() < 2 {
			failf("mT needs an array of rank 2 or more, not one of shape %v", x.Shape)
		}
		return o.Transpose(x)
	},
}

// arrayFields lists the attributes of an array, and the builtins that take one first.
func arrayFields() []string {
	names := slices.Collect(maps.Keys(attributes))
	for name, v := range library {
		if b, ok := v.(*builtin); ok && len(b.params) > 0 && b.params[0] == "x" && attributes[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// field is x.name.
func (s *Session) field(x Value, name string) Value {
	if r, ok := x.(*Record); ok {
		v, ok := r.Get(name)
		if !ok {
			failf("the record has no field %s (it has: %s)%s", name, abridge(r.keys, nil), suggest(name, r.keys))
		}
		return v
	}
	if !isOperand(x) {
		failf("%s has no field %s", kindOf(x), name)
	}
	if attribute, ok := attributes[name]; ok {
		return attribute(s.ops, s.ops.Array(x))
	}
	method, ok := s.builtin(name).(*builtin)
	if !ok {
		failf("an array has no field %s%s", name, advise(foreignNames[name], name, arrayFields()))
	}
	return &derived{name, Tuple{method, x}, func(s *Session, held Tuple, args []Value, keywords []string) Value {
		return s.call(held[0], append([]Value{held[1]}, args...), keywords)
	}}
}

// element is x[key].
func (s *Session) element(x, key Value) Value {
	if name, ok := key.(fieldName); ok {
		return s.field(x, string(name))
	}
	switch x := x.(type) {
	case *graph.Node:
		return s.ops.Index(x, s.subscripts(key)...)
	case *Record:
		return s.field(x, recordKey(key))
	case Tuple:
		if moving, ok := key.(*varying); ok && all(x, isConstant) {
			return s.derive(func(i []Value) Value { return s.element(x, i[0]) }, moving)
		}
		return pick(s, x, key, func(part []Value) Value { return Tuple(part) }, func(item Value) Value { return item })
	case string:
		return pick(s, []rune(x), key, func(part []rune) Value { return string(part) }, func(r rune) Value { return string(r) })
	case progression, zipped:
		if is[slice](key) {
			return s.element(s.items(x), key)
		}
		return s.item(x, int64(numpy.Position(s.integer(key, "an index"), length(x))))
	}
	failf("%s cannot be indexed", kindOf(x))
	return nil
}

// pick indexes or slices a Go slice.
func pick[T any](s *Session, items []T, key Value, several func([]T) Value, one func(T) Value) Value {
	bounds, ok := key.(slice)
	if !ok {
		return one(items[numpy.Position(s.integer(key, "an index"), len(items))])
	}
	span := s.fixedSlice(bounds).Span(len(items))
	part := make([]T, span.Size)
	for i := range part {
		part[i] = items[span.Start+i*span.Step]
	}
	return several(part)
}

func recordKey(key Value) string {
	switch key := key.(type) {
	case string:
		return key
	case fieldName:
		return string(key)
	}
	failf("the key of a record is a string, not %s", kindOf(key))
	return ""
}

// modified gives x after x[key] = v or, if there is a symbol, after x[key] += v and its like.
func (s *Session) modified(x, key Value, symbol string, v Value) Value {
	n, isArray := x.(*graph.Node)
	if symbol != "" && (!isArray || operators[symbol] == nil) {
		symbol, v = "", s.binary(symbol, s.element(x, key), v)
	}
	if r, ok := x.(*Record); ok {
		return r.set(recordKey(key), s.settled(v))
	}
	if name, ok := key.(fieldName); ok {
		failf("cannot assign to the field %s of %s", name, kindOf(x))
	}
	if t, ok := x.(Tuple); ok {
		t = slices.Clone(t)
		t[numpy.Position(s.integer(key, "an index"), len(t))] = s.settled(v)
		return t
	}
	if !isArray {
		failf("cannot assign to an element of %s", kindOf(x))
	}
	value := s.toOperand(s.beside([]Value{x, v})[1])
	switch {
	case value == nil:
		failf("cannot store %s in an array", kindOf(v))
	case symbol != "":
		return s.ops.Modify(n, s.subscripts(key), operators[symbol].op, value)
	}
	return s.ops.Assign(n, s.subscripts(key), value)
}

func (s *Session) subscripts(key Value) []numpy.Subscript {
	if t, ok := key.(Tuple); ok {
		return each(t, s.subscript)
	}
	return []numpy.Subscript{s.subscript(key)}
}

func (s *Session) subscript(v Value) numpy.Subscript {
	switch v := v.(type) {
	case int64:
		return int(v)
	case None:
		return numpy.NewAxis{}
	case syntax.Ellipsis:
		return numpy.Ellipsis{}
	case slice:
		if slices.ContainsFunc(v, is[*varying]) {
			return s.movingSlice(v)
		}
		return s.fixedSlice(v)
	case *varying:
		if v.kind == dtype.I64 {
			return s.movingPosition(v)
		}
	}
	n, ok := s.toOperand(v).(*graph.Node)
	if !ok {
		failf("an index must be an integer, a slice, none, ... or an array of integers or bools, not %s", kindOf(v))
	}
	return n
}

func (s *Session) fixedSlice(bounds slice) numpy.Slice {
	parts := each(bounds, func(v Value) *int {
		if isNone(v) {
			return nil
		}
		return new(s.integer(v, "a bound of a slice"))
	})
	return numpy.Slice{Start: parts[0], Stop: parts[1], Step: parts[2]}
}

// integer reads an integer, or an integer array of rank 0.
func (s *Session) integer(v Value, what string) int {
	switch v := v.(type) {
	case int64:
		return int(v)
	case *graph.Node:
		if v.Rank() == 0 && v.DType.IsInt() {
			return int(s.peek(v).Int(0))
		}
	case float64:
		failf("%s must be an integer, not %s: // divides integers, and int(x) truncates", what, kindOf(v))
	}
	failf("%s must be an integer, not %s", what, kindOf(v))
	return 0
}
