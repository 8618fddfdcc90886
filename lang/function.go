package lang

import (
	"cmp"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/lang/syntax"
)

// Limits on recursion. maxDepth bounds the calls times their nesting, and so Go's own stack.
const (
	maxCalls = 2000
	maxDepth = 100 * maxCalls
)

// A function is a value that can be called. Keywords are the names of the last arguments.
// The caller holds the function and the arguments.
type function interface {
	name() string
	call(s *Session, args []Value, keywords []string) Value
}

func (s *Session) call(f Value, args []Value, keywords []string) Value {
	switch f := f.(type) {
	case function:
		at, height := s.at, len(s.stack)
		result := f.call(s, args, keywords)
		s.at, s.stack = at, s.stack[:height]
		if at != nil {
			s.ops.Site = at
		}
		return result
	case dtype.DType:
		if len(args) != 1 || keywords != nil {
			failf("the cast %v takes one argument", f)
		}
		return s.cast(args[0], f)
	}
	failf("%s cannot be called", kindOf(f))
	return nil
}

// A closure is a function that the program defines.
type closure struct {
	*syntax.Function
	module *module
	held   []Value // the defaults, then the captured variables
}

func (s *Session) closure(f *syntax.Function) *closure {
	held := slices.Clone(s.holdAll(f.Defaults, s.eval))
	for _, capture := range f.Captures {
		held = append(held, use(s.frame().slots[capture.From]))
	}
	return &closure{f, s.frame().module, held}
}

func (c *closure) name() string             { return cmp.Or(c.Name, "fn") }
func (c *closure) parts() []Value           { return c.held }
func (c *closure) with(parts []Value) Value { return &closure{c.Function, c.module, parts} }

func (c *closure) call(s *Session, args []Value, keywords []string) Value {
	slots := make([]Value, len(c.Slots))
	signature := signature{name: c.name(), params: c.Params, positional: len(c.Params)}
	copy(slots[len(c.Params)-len(c.Defaults):], c.held[:len(c.Defaults)])
	signature.bind(slots, args, keywords)
	for i, param := range c.Params {
		slots[i] = s.settled(slots[i])
		christen(slots[i], param)
	}
	for i, capture := range c.Captures {
		slots[capture.To] = c.held[len(c.Defaults)+i]
	}
	if c.Self != syntax.Global {
		slots[c.Self] = c
	}
	s.enter(frame{name: c.name(), caller: s.at, module: c.module, function: c.Function, slots: slots}, c.Depth)
	next, result := s.block(c.Body)
	s.leave(c.Depth)
	if next != returned {
		return None{}
	}
	return result
}

func (s *Session) enter(f frame, depth int) {
	s.poll()
	if len(s.frames) > maxCalls {
		failf("calls are deeper than the limit of %d: does the recursion end?", maxCalls)
	}
	if s.depth += depth; s.depth > maxDepth {
		failf("the nesting of these calls, and of the expressions in them, is too deep")
	}
	s.frames = append(s.frames, f)
}

func (s *Session) leave(depth int) {
	s.frames, s.depth = s.frames[:len(s.frames)-1], s.depth-depth
}

// A derived function is one that a builtin makes, such as grad(f). Its Go code must take every value from held,
// where the collector and a fork can find them.
type derived struct {
	title string
	held  Tuple
	run   func(s *Session, held Tuple, args []Value, keywords []string) Value
}

func (d *derived) name() string             { return d.title }
func (d *derived) parts() []Value           { return d.held }
func (d *derived) with(parts []Value) Value { return &derived{d.title, parts, d.run} }

func (d *derived) call(s *Session, args []Value, keywords []string) Value {
	s.enter(frame{name: d.title}, 1)
	result := d.run(s, d.held, s.hold(Tuple(each(args, s.settled))).(Tuple), keywords)
	s.leave(1)
	return result
}
