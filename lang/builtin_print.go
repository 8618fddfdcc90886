package lang

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
)

func init() {
	register("Printing and testing", []Builtin{
		{"print(*values)", "Prints values, with spaces between. A number prints in the shortest form that reads back, and a big array is abridged.", printValues},
		{"printf(format, *values)", "Prints values with Go's verbs: %d %f %g %e %s %v %t %x %q. An array of one element counts as a number.", func(c *Call) Value {
			c.s.effect()
			c.s.write(sprintf(c))
			return nil
		}},
		{"sprintf(format, *values)", "The string that printf would print.", func(c *Call) Value { return sprintf(c) }},
		{`assert(condition, message="")`, "Stops the program with a message, unless the condition is true.", assertTrue},
		{"assert_close(got, want, rtol=1e-5, atol=1e-6)", "Stops the program unless got and want have the same structure and shapes, and " +
			"abs(got - want) <= atol + rtol * abs(want) everywhere. It compares in f64, and NaN equals NaN.", assertClose},
	})
}

func printValues(c *Call) Value {
	c.s.effect()
	values := c.Tuple("values")
	c.s.settleShown(values)
	line := ""
	for i, v := range values {
		if i > 0 {
			line += " "
		}
		if text := c.s.format(v, false); is[string](v) {
			line += text
		} else {
			start := strings.LastIndex(line, "\n") + 1
			line = line[:start] + hang(line[start:], text)
		}
	}
	c.s.write(line + "\n")
	return nil
}

var verbPattern = regexp.MustCompile(`%[-+# 0]*\d{0,4}(\.\d{0,4})?.?`)

// sprintf fits each value to its verb, and refuses a mismatch that package fmt would only print.
func sprintf(c *Call) string {
	values := c.Tuple("values")
	c.s.settleShown(values)
	used := 0
	text := verbPattern.ReplaceAllStringFunc(c.Text("format"), func(verb string) string {
		if verb == "%%" {
			return "%"
		}
		if used++; used > len(values) {
			c.Failf("there is no value for %s; a percent sign is written %%%%", verb)
		}
		return formatVerb(c, verb, values[used-1])
	})
	if used < len(values) {
		c.Failf("the format has %s for %s", plural(used, "verb"), plural(len(values), "value"))
	}
	return text
}

func formatVerb(c *Call, verb string, v Value) string {
	flags, letter := verb[:len(verb)-1], verb[len(verb)-1:]
	if letter == "s" || letter == "v" && !strings.Contains(flags, ".") {
		return fmt.Sprintf(flags+"s", c.s.format(v, false))
	}
	if n, ok := v.(*graph.Node); ok && n.Size() == 1 {
		v = number(n.DType, c.s.peek(n).At(0))
		if n.DType.IsFloat() && n.DType != dtype.F64 {
			v = float32(v.(float64)) // so that %g gives its own shortest form
		}
	}
	fits := ""
	switch x := v.(type) {
	case bool:
		if fits = "td"; letter == "d" {
			v = converted(x, dtype.I64)
		}
	case int64:
		if fits = "dboxXcUeEfFgGv"; strings.Contains("eEfFgGv", letter) {
			v = float64(x)
		}
	case float32, float64:
		fits = "eEfFgGxXv"
	case string:
		fits = "qxXv"
	}
	if !strings.Contains(fits, letter) {
		if f, ok := v.(float32); ok {
			v = float64(f)
		}
		c.Failf("%s does not fit %s; %%v fits any value", verb, kindOf(v))
	}
	return fmt.Sprintf(verb, v)
}

func assertTrue(c *Call) Value {
	if c.s.truth(c.Value("condition"), "assert") {
		return nil
	}
	if message := c.s.format(c.Value("message"), false); message != "" {
		failf("assertion failed: %s", message)
	}
	failf("assertion failed")
	return nil
}

func assertClose(c *Call) Value {
	pair := c.s.hold(Tuple(c.s.beside([]Value{c.raw("got"), c.raw("want")}))).(Tuple)
	got, want, rtol, atol := pair[0], pair[1], c.Float("rtol"), c.Float("atol")
	c.s.settle(arraysIn(Tuple{got, want}))
	why := pairLeaves(got, want, nil, func(got, want Value, at treePath) {
		var why string
		if isOperand(got) && isOperand(want) {
			why = differ(c.Read(got), c.Read(want), rtol, atol)
		} else if !identical(got, want) {
			why = fmt.Sprintf("got %s, want %s", Describe(got), Describe(want))
		}
		if why != "" {
			c.Failf("%s%s", at.prefix(), why)
		}
	})
	if why != "" {
		c.Failf("%s", why)
	}
	return nil
}

// differ says where two arrays are furthest beyond a tolerance, or gives nothing if they are close.
func differ(got, want *array.Array, rtol, atol float64) string {
	if !got.Shape.Equal(want.Shape) {
		return fmt.Sprintf("got shape %v, want shape %v", got.Shape, want.Shape)
	}
	wrong, worst, most := 0, 0, 0.0
	for i := range got.Shape.Size() {
		g, w := got.Float(i), want.Float(i)
		gap := math.Abs(g - w)
		if g == w || math.IsNaN(g) && math.IsNaN(w) || gap <= atol+rtol*math.Abs(w) && !math.IsInf(gap, 0) {
			continue
		}
		if math.IsNaN(gap) {
			gap = math.Inf(1)
		}
		if wrong++; gap > most {
			worst, most = i, gap
		}
	}
	if wrong == 0 {
		return ""
	}
	why := fmt.Sprintf("got %s, want %s", formatElement(got.DType, got.At(worst), 17), formatElement(want.DType, want.At(worst), 17))
	if len(got.Shape) > 0 {
		var index []string
		for axis, stride := range got.Shape.Strides() {
			index = append(index, strconv.Itoa(worst/stride%got.Shape[axis]))
		}
		why = fmt.Sprintf("%d of %d elements differ, most at [%s]: %s", wrong, got.Shape.Size(), strings.Join(index, ", "), why)
	}
	return fmt.Sprintf("%s (rtol=%g, atol=%g)", why, rtol, atol)
}
