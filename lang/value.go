package lang

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

// A Value is a bool, int64 or float64 (a number), a *graph.Node (an array), a string, None, a Tuple, a *Record,
// a dtype.DType, or one of this package's own types: a function or a range. Values never change.
type Value = any

// None is the value of none.
type None = syntax.None

// A Tuple is (a, b).
type Tuple []Value

// A Record is record(w=a, b=c).
type Record struct {
	keys   []string // sorted
	values []Value
}

// NewRecord makes a record.
func NewRecord(fields map[string]Value) *Record {
	r := &Record{keys: slices.Sorted(maps.Keys(fields))}
	for _, key := range r.keys {
		r.values = append(r.values, fields[key])
	}
	return r
}

// Keys lists the names of the fields, sorted.
func (r *Record) Keys() []string { return slices.Clone(r.keys) }

// Get returns a field.
func (r *Record) Get(key string) (Value, bool) {
	if i, ok := slices.BinarySearch(r.keys, key); ok {
		return r.values[i], true
	}
	return nil, false
}

// set gives a record like r in which a field, old or new, is v.
func (r *Record) set(key string, v Value) *Record {
	i, ok := slices.BinarySearch(r.keys, key)
	if !ok {
		return &Record{slices.Insert(slices.Clone(r.keys), i, key), slices.Insert(slices.Clone(r.values), i, v)}
	}
	values := slices.Clone(r.values)
	values[i] = v
	return &Record{r.keys, values}
}

// A compound is a value that holds others. The collector looks through it, and a fork copies it.
type compound interface {
	parts() []Value // some may be nil
	with(parts []Value) Value
}

func (t Tuple) parts() []Value             { return t }
func (t Tuple) with(parts []Value) Value   { return Tuple(parts) }
func (r *Record) parts() []Value           { return r.values }
func (r *Record) with(parts []Value) Value { return &Record{r.keys, parts} }

func isNumber(v Value) bool {
	_, ok := numpy.Kind(v)
	return ok
}

// isOperand reports whether v is a number or an array.
func isOperand(v Value) bool {
	_, isArray := v.(*graph.Node)
	return isArray || isNumber(v)
}

func isNone(v Value) bool {
	_, ok := v.(None)
	return ok
}

func all(values []Value, test func(Value) bool) bool {
	return !slices.ContainsFunc(values, func(v Value) bool { return !test(v) })
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func each[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// tupleOf makes a tuple of Go values. An int becomes an int64.
func tupleOf[T any](items []T) Tuple {
	return each(items, func(item T) Value {
		if i, ok := Value(item).(int); ok {
			return int64(i)
		}
		return item
	})
}

// Describe spells a value in a few words, and computes nothing.
func Describe(v Value) string {
	switch v := v.(type) {
	case *graph.Node:
		return v.DType.String() + v.Shape.String()
	case Tuple:
		return "tuple of " + plural(len(v), "item")
	case *Record:
		return "record of " + plural(len(v.keys), "field")
	case string:
		if len(v) > 60 {
			return "string of " + plural(len(v), "byte")
		}
	}
	return formatAtom(v)
}

// kindOf names the type of a value in a message.
func kindOf(v Value) string {
	switch v := v.(type) {
	case *graph.Node:
		return fmt.Sprintf("an array of %v with shape %v", v.DType, v.Shape)
	case bool:
		return "a bool"
	case int64:
		return "the integer " + formatAtom(v)
	case float64:
		return "the float " + formatAtom(v)
	case string:
		return "a string"
	case Tuple:
		return "a " + Describe(v)
	case literal:
		return "a bracket literal"
	case *Record:
		return "a record"
	case dtype.DType:
		return "a dtype"
	case function:
		return "a function"
	}
	return formatAtom(v)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
