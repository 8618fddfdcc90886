package lang

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

func init() {
	register("Numbers, tuples and records", []Builtin{
		{"int(x)", "An integer number, from a number, a string or an array of one element. A float is truncated.", toNumber(dtype.I64)},
		{"float(x)", "A float number, from a number, a string or an array of one element.", toNumber(dtype.F64)},
		{"len(x)", "The size of an array's first axis, or the number of items, characters or fields.", func(c *Call) Value {
			switch x := c.raw("x").(type) {
			case string:
				return int64(utf8.RuneCountInString(x))
			case *Record:
				return int64(len(x.keys))
			}
			return int64(length(c.raw("x")))
		}},
		{"range(start, stop=none, step=1)", "The integers from start up to stop, which is left out. range(n) counts from 0.", func(c *Call) Value {
			if !c.Has("stop") {
				return newProgression(0, int64(c.Int("start")), int64(c.Int("step")))
			}
			return newProgression(int64(c.Int("start")), int64(c.Int("stop")), int64(c.Int("step")))
		}},
		{"zip(*sequences)", "The tuples of the matching items of several sequences, as far as the shortest goes.", func(c *Call) Value {
			z := zipped(c.Tuple("sequences"))
			length(z)
			return z
		}},
		{"enumerate(sequence, start=0)", "Each item of a sequence with its position: (0, a), (1, b) and so on.", func(c *Call) Value {
			sequence, start := c.Value("sequence"), int64(c.Int("start"))
			return zipped{newProgression(start, c.s.binary("+", start, int64(length(sequence))).(int64), 1), sequence}
		}},
		{"tuple(sequence)", "The items of a range, a zip or an array's first axis, as a tuple.", func(c *Call) Value { return c.Tuple("sequence") }},
		{"record(**fields)", "A record of named values. Operators and elementwise functions map over its leaves.", func(c *Call) Value {
			fields := c.raw("fields").(*Record)
			return fields.with(each(fields.values, c.s.settled))
		}},
		{"keys(r)", "The names of a record's fields, sorted.", func(c *Call) Value { return tupleOf(typed[*Record](c, "r", "a record").keys) }},
		{"leaves(r)", "The values in nested records and tuples, as one flat tuple. Fields come in the order of their names.", func(c *Call) Value {
			return Tuple(slices.DeleteFunc(leavesOf(c.Value("r")), isNone))
		}},
		{"unravel(v, like)", "The inverse of ravel: the elements of a vector, in the structure, shapes and dtypes of like.", unravel},
	})
}

func toNumber(kind dtype.DType) func(*Call) Value {
	convert := func(x []Value) Value {
		if f, ok := x[0].(float64); ok && kind == dtype.I64 && !(f >= math.MinInt64 && f < math.MaxInt64) {
			failf("int: %s does not fit in a 64-bit integer", formatAtom(f))
		}
		return converted(x[0], kind)
	}
	return func(c *Call) Value {
		v := c.Value("x")
		switch x := v.(type) {
		case *varying:
			if x.kind == kind {
				return x
			}
			return c.s.derive(convert, x)
		case string:
			var err error
			if v, err = syntax.ParseNumber(strings.TrimSpace(x)); err != nil {
				c.Failf("%q is not a number", x)
			}
		case *graph.Node:
			if kind == dtype.F64 && c.s.isDifferentiated(x) {
				c.Failf("this value is being differentiated, and a number has no derivative: keep it as an array, or write float(stop_gradient(x))")
			}
			if x.Size() == 1 {
				v = number(x.DType, c.s.read(x).At(0))
			}
		}
		if !isConstant(v) {
			c.refuse("x", "a number or an array of one element")
		}
		return convert([]Value{v})
	}
}

func unravel(c *Call) Value {
	v, like := c.Array("v"), c.Value("like")
	models := mapLeaves(like, func(leaf Value) Value {
		if isNone(leaf) {
			return leaf
		}
		return c.Ops.Array(c.s.needOperand(leaf, "unravel"))
	})
	total := 0
	for _, model := range arraysIn(models) {
		total += model.Size()
	}
	if !v.Shape.Equal([]int{total}) {
		c.Failf("like has %s, so v must have shape (%d,), not %v", plural(total, "element"), total, v.Shape)
	}
	start := 0
	return mapArrays(models, func(model *graph.Node) Value {
		part := c.Ops.Index(v, numpy.Slice{Start: new(start), Stop: new(start + model.Size())})
		start += model.Size()
		return c.Ops.Cast(c.Ops.Reshape(part, model.Shape), model.DType)
	})
}
