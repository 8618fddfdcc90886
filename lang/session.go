// Package lang interprets the language, and stages its array operations as a graph. It is not API.
//
// Numbers, strings, tuples, records and calls are evaluated at once. An array is a node of a lazy graph, whose shape
// and dtype are known, so a mistake is reported where it is made. Only an effect, such as print or an if on an array,
// sends the nodes that it needs to the backend (force.go).
//
// Device memory is freed by marking from the variables, never by Go's collector (collect.go). That puts one rule on
// the interpreter: a value that it keeps while it runs more of the program must be on the operand stack. See hold.
//
// A long for loop is staged once, as a graph.Loop (stage.go). The numbers that change from turn to turn stay on the
// host, which works them out into tables (varying.go). Whatever cannot be staged goes turn by turn.
//
// A user's mistake travels as a panic, and becomes an *Error at one boundary, Session.guard.
package lang

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/numpy"
	"github.com/tdsl/tdsl/lang/syntax"
)

// Options configure a Session. The zero value prints nothing and reaches no file.
type Options struct {
	Output     io.Writer
	Args       map[string]string // what arg reads
	Files      fs.FS             // what load, save and import reach: files.Host, a files.Folder, or any other, read-only
	DeviceName string            // what stats reports
	Builtins   []Builtin         // the host's own; a call to one counts as an effect
	Progress   func(Progress)    // told about a loop that goes turn by turn, once it has run for a while
	TurnByTurn bool              // stage no loop
}

// A Session runs programs on one backend, and keeps their top-level variables. It is for one goroutine: see Fork.
type Session struct {
	options  Options
	builtins map[string]Value // the host's
	ops      *numpy.Ops
	memory
	dynamic

	main     *module
	imports  map[string]*module
	borrowed borrowings
	stream   Value   // the state of the random stream: the Tuple (seed, draws so far)
	lent     []Value // what the host has been given since the last program started
	argsRead map[string]bool
	impure   bool

	ctx  context.Context
	done <-chan struct{}
	at   *syntax.Pos // what is being evaluated
	echo func(Value) // shows a bare expression
}

// dynamic is the state that follows the nesting of the program. Putting back a copy of it unwinds the program.
type dynamic struct {
	frames    []frame
	stack     []Value       // operands, and whatever else must stay alive
	depth     int           // an upper bound on how deep evaluation has recursed
	variables []*graph.Node // of the derivatives in progress, oldest first
	lane      numpy.Operand // under vmap, the number of the lane; otherwise nil
	loops     []syntax.Stmt // those that are running
	stages    []stage       // the loops that are being staged, outermost first
	turns     [maxStages]int64
	uncapped  bool // the pending graph may grow as it likes
}

// A module is the top level of one file, or of a whole session.
type module struct {
	globals map[string]Value
	frozen  *module // in a fork, the module that supplies each global when it is first read
	loaded  bool
}

func newModule() *module { return &module{globals: map[string]Value{}} }

// New returns a session with no variables.
func New(b backend.Backend, options Options) *Session {
	if options.Output == nil {
		options.Output = io.Discard
	}
	s := &Session{options: options, builtins: hostBuiltins(options.Builtins)}
	return s.start(b, dtype.F32, 0)
}

func (s *Session) start(b backend.Backend, float dtype.DType, seed int64) *Session {
	s.ops = &numpy.Ops{Graph: graph.New(), Float: float, Host: host{s}}
	s.memory = newMemory(b)
	s.main, s.imports, s.argsRead = newModule(), map[string]*module{}, map[string]bool{}
	s.stream = Tuple{seed, int64(0)}
	return s
}

// Close drops every variable, and releases the session's device memory.
func (s *Session) Close() {
	s.release(func(*graph.Node) bool { return false })
	s.main, s.imports, s.lent, s.borrowed = newModule(), map[string]*module{}, nil, borrowings{}
}

// Run runs a script.
func (s *Session) Run(ctx context.Context, file, text string) error {
	s.lent = nil
	_, err := s.execute(ctx, file, text, syntax.Script, nil)
	return err
}

// Eval runs a program whose bare expressions print. It returns the value of the last statement, or nil if that has none.
func (s *Session) Eval(ctx context.Context, file, text string) (Value, error) {
	s.lent = nil
	return s.execute(ctx, file, text, syntax.Interactive, func(v Value) { s.write(s.format(v, false) + "\n") })
}

// Interactive is Eval for a person: an array prints with its dtype and shape, and _ is the last value that printed.
func (s *Session) Interactive(ctx context.Context, file, text string) (Value, error) {
	s.lent = nil
	return s.execute(ctx, file, text, syntax.Interactive, func(v Value) {
		s.write(s.display(v) + "\n")
		s.main.globals["_"] = v
	})
}

// Value evaluates an expression. It prints nothing, and computes no array that the expression does not need.
func (s *Session) Value(ctx context.Context, file, text string) (Value, error) {
	v, err := s.execute(ctx, file, text, syntax.Interactive, func(Value) {})
	if v == nil && err == nil {
		err = newError(&syntax.Pos{File: &syntax.File{Name: file, Text: text}, Line: 1, Column: 1}, "this has no value")
	}
	return v, err
}

func (s *Session) execute(ctx context.Context, file, text string, mode syntax.Mode, echo func(Value)) (last Value, err error) {
	s.echo = echo
	err = s.guard(ctx, func() {
		last = s.runProgram(parse(file, text, mode), s.main, "")
		s.lent = append(s.lent, last)
	})
	s.collect()
	return last, err
}

// Call calls a function. The arrays in its result may still be pending.
func (s *Session) Call(ctx context.Context, f Value, args ...Value) (result Value, err error) {
	err = s.guard(ctx, func() {
		s.hold(Tuple{f, Tuple(args)})
		result = s.call(f, args, nil)
		s.lent = append(s.lent, result)
	})
	return result, err
}

// Compute stores every array in v on the device, but for views of stored arrays, and waits until that is done.
func (s *Session) Compute(ctx context.Context, v Value) error {
	return s.guard(ctx, func() {
		s.settle(arraysIn(s.hold(v)))
		check(s.backend.Sync())
	})
}

// Read copies an array to the host. A number becomes an array of rank 0, at full precision. Do not modify the result.
func (s *Session) Read(ctx context.Context, v Value) (a *array.Array, err error) {
	err = s.guard(ctx, func() { a = s.read(s.exact(s.hold(v))) })
	return a, err
}

// Array makes an array of host data, which must not change afterwards. Like every value that the host is given, it
// is valid until the next Run, Eval or Interactive, unless a variable holds it.
func (s *Session) Array(a *array.Array) *graph.Node {
	n := s.constant(a)
	s.lent = append(s.lent, n)
	return n
}

// Get returns a top-level variable.
func (s *Session) Get(name string) (Value, bool) {
	v, ok := s.main.globals[name]
	return v, ok
}

// Set assigns a top-level variable.
func (s *Session) Set(name string, v Value) { s.main.globals[name] = v }

// Variables lists the top-level variables, sorted.
func (s *Session) Variables() []string { return slices.Sorted(maps.Keys(s.main.globals)) }

// Names lists the words that mean something at the top level, sorted: variables, builtins and keywords.
func (s *Session) Names() []string {
	names := slices.Concat(s.Variables(), builtinNames(s.builtins), syntax.Keywords)
	slices.Sort(names)
	return slices.Compact(names)
}

// Fields lists the names that may follow a value and a dot.
func (s *Session) Fields(v Value) []string {
	switch v := v.(type) {
	case *Record:
		return slices.DeleteFunc(v.Keys(), func(key string) bool { return !syntax.IsName(key) })
	case *graph.Node:
		return arrayFields()
	}
	return nil
}

// UnusedArgs lists the names in Options.Args that the program has not read, sorted.
func (s *Session) UnusedArgs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.options.Args)), func(name string) bool { return s.argsRead[name] })
}

// effect notes that the program is about to do something that can be seen from outside it.
func (s *Session) effect() {
	if len(s.stages) > 0 {
		failf("a staged loop can have no effect")
	}
	s.impure = true
}

func (s *Session) write(text string) {
	s.effect()
	if _, err := io.WriteString(s.options.Output, text); err != nil {
		check(fmt.Errorf("cannot print: %w", err))
	}
}
