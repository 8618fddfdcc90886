package lang

import (
	"io"
	"maps"
	"math"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
)

// A Builtin is a function written in Go: one row of the library, or of Options.Builtins.
type Builtin struct {
	// Signature is the name and the parameters: "pad(x, width, mode=\"constant\")". A default is a number, a string,
	// true, false or none. As in Python, *rest takes more arguments, a bare * ends those that go by position, and
	// **fields takes other keywords.
	Signature string
	Help      string
	Run       func(*Call) Value // nil means none
}

// A builtin is a Builtin as a value.
type builtin struct {
	Builtin
	signature
}

// library holds every name that is defined before a program starts.
var library = map[string]Value{"pi": math.Pi, "inf": math.Inf(1), "nan": math.NaN()}

// aliases are NumPy's other names for builtins.
var aliases = map[string]string{
	"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh", "arccosh": "acosh",
	"arctanh": "atanh", "power": "pow", "concatenate": "concat", "absolute": "abs", "asarray": "array", "flatten": "ravel",
}

// keywordAliases are the names that NumPy, JAX and PyTorch give to parameters of builtins.
var keywordAliases = map[string]string{
	"a_min": "min", "a_max": "max", "newshape": "shape", "size": "shape", "N": "n", "M": "m", "low": "lo", "high": "hi",
	"num_classes": "n", "correction": "ddof", "kernel_size": "size",
}

// sections holds the rows of the library under their headings.
var sections = map[string][]*builtin{}

func init() {
	for _, d := range dtype.All {
		library[d.String()] = d
	}
}

// register adds rows to the library, under a heading of the manual.
func register(section string, rows []Builtin) {
	for _, row := range rows {
		b := &builtin{Builtin: row, signature: parseSignature(row.Signature)}
		b.inLibrary = true
		if library[b.name()] != nil {
			panic("lang: two builtins are named " + b.name())
		}
		library[b.name()], sections[section] = b, append(sections[section], b)
	}
}

func hostBuiltins(rows []Builtin) map[string]Value {
	table := map[string]Value{}
	for _, row := range rows {
		b := &builtin{Builtin: row, signature: parseSignature(row.Signature)}
		table[b.name()] = b
	}
	return table
}

func builtinNames(host map[string]Value) []string {
	return slices.Concat(slices.Collect(maps.Keys(library)), slices.Collect(maps.Keys(aliases)), slices.Collect(maps.Keys(host)))
}

// findBuiltin gives the value of a predefined name, or nil.
func findBuiltin(name string, host map[string]Value) Value {
	if v := host[name]; v != nil {
		return v
	}
	if v := library[name]; v != nil {
		return v
	}
	return library[aliases[name]]
}

func (s *Session) builtin(name string) Value { return findBuiltin(name, s.builtins) }

func (b *builtin) name() string { return b.signature.name }

// ownKeyword gives the name by which b knows a keyword.
func (b *builtin) ownKeyword(keyword string) string {
	own := keywordAliases[keyword]
	if !b.inLibrary || !slices.Contains(b.params, own) || slices.Contains(b.params, keyword) {
		return keyword
	}
	return own
}

func (b *builtin) call(s *Session, args []Value, keywords []string) Value {
	c := &Call{Ops: s.ops, s: s, builtin: b, args: slices.Clone(b.defaults)}
	b.bind(c.args, args, each(keywords, b.ownKeyword))
	if !b.inLibrary {
		s.effect()
	}
	switch result := b.Run(c).(type) {
	case nil:
		return None{}
	case *graph.Node:
		numpy.Valid(result.Shape)
		return result
	default:
		return result
	}
}

// A Call is one call of a builtin. Its methods take the name of a parameter, and refuse an argument of the wrong
// type. They refuse by panicking, and the interpreter recovers.
type Call struct {
	Ops *numpy.Ops

	s       *Session
	builtin *builtin
	args    []Value // by parameter; a bracket literal is still a literal
}

// Failf reports a mistake in the call. It does not return.
func (c *Call) Failf(format string, args ...any) {
	failf(c.builtin.name()+": "+format, args...)
}

// Check reports err, unless it is nil.
func (c *Call) Check(err error) { check(err) }

// Output is where the program prints.
func (c *Call) Output() io.Writer { return c.s.options.Output }

// Read copies an array or a number to the host. Do not modify the result.
func (c *Call) Read(v Value) *array.Array { return c.s.peek(c.s.exact(v)) }

// Constant makes an array of host data, which must not change afterwards.
func (c *Call) Constant(a *array.Array) *graph.Node { return c.s.constant(a) }
