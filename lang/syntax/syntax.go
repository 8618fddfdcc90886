// Package syntax turns source text into a tree in which every name is resolved. It is not API.
//
// It parses loosely and rejects precisely, in four steps. The lexer settles where statements end, matches brackets
// and caps nesting, so that nothing after it can recurse too deep. The participle grammar needs one token of lookahead,
// because it takes operators and list items as flat sequences. Lowering applies precedence, and refuses what the
// grammar let through with a message that says what to write. The resolver gives each local variable a slot.
package syntax

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// Limits on a source file.
const (
	MaxSource  = 16 << 20
	MaxNesting = 256
)

// A File is a named piece of source text.
type File struct {
	Name, Text string
}

// A Pos is a place in a file. Lines and columns count from 1, and columns count characters.
type Pos struct {
	File         *File
	Line, Column int
}

func (p *Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File.Name, p.Line, p.Column) }

// At returns p. Every node of the tree embeds a Pos, and so has this method.
func (p *Pos) At() *Pos { return p }

// SourceLine is the text of the line that p is on.
func (p *Pos) SourceLine() string {
	number := 0
	for line := range strings.Lines(p.File.Text) {
		if number++; number == p.Line {
			return strings.TrimRight(line, "\r\n")
		}
	}
	return ""
}

// An Error is a mistake in the text.
type Error struct {
	Pos     Pos
	Message string
	// Incomplete says that the text ended too early, so that more lines could mend it.
	Incomplete bool
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Message }

// A Mode says what becomes of a bare expression outside any function.
type Mode bool

// The modes.
const (
	Script      Mode = false // it is an error, unless it is a call
	Interactive Mode = true  // it prints
)

// Parse reads a program. Its error is an *Error.
func Parse(name, text string, mode Mode) (program *Program, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			program, err = nil, failure
		default:
			panic(failure)
		}
	}()
	if len(text) > MaxSource {
		failf(Pos{&File{Name: name}, 1, 1}, "the source is longer than the limit of 16 MiB")
	}
	file := &File{Name: name, Text: strings.TrimPrefix(text, "\ufeff")}
	l := lowering{file: file}
	parsed, err := parser().ParseString(name, file.Text)
	if err != nil {
		return nil, l.reword(err)
	}
	program = &Program{Body: l.block(parsed.Statements)}
	resolve(program, mode)
	return program, nil
}

// reword turns an error of the lexer or of participle, which would speak of the grammar's structs, into an *Error.
func (l *lowering) reword(err error) *Error {
	var failure *Error
	if errors.As(err, &failure) {
		failure.Pos.File = l.file
		return failure
	}
	if unexpected, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		return &Error{Pos: l.pos(unexpected.Unexpected.Pos), Message: outOfPlace(unexpected.Unexpected, "")}
	}
	if other, ok := errors.AsType[participle.Error](err); ok {
		return &Error{Pos: l.pos(other.Position()), Message: "an expression is missing here"}
	}
	return &Error{Pos: Pos{l.file, 1, 1}, Message: err.Error()}
}

// habits gives the advice for tokens that are most often out of place because Python has them there.
var habits = map[string]string{
	":":    "a block goes in braces, as in if c { ... } and fn f(x) { ... }, and fn(x) = e is a function without a name",
	"{":    "braces hold only statements, and record(a=1) holds named values",
	"elif": "write else if",
	"if":   "if is a statement, and where(c, a, b) is the expression",
	"for":  "for is a statement, and vmap(f)(x) applies f to each row of x",
	"is":   "compare with ==, as in x == none",
}

// statementHabits is the same for the words that start a statement of Python's.
var statementHabits = map[string]string{
	"import": importAdvice,
	"from":   importAdvice,
	"assert": `write assert(condition, "message")`,
}

const importAdvice = `NumPy's functions need no import, and m = import("file.tdsl") reads a script`

// outOfPlace is the message for a token that cannot stand where it does. The advice may be empty.
func outOfPlace(token lexer.Token, advice string) string {
	message := "unexpected " + describe(token)
	if advice = cmp.Or(habits[token.Value], advice); advice == "" {
		return message
	}
	return message + ": " + advice
}

func failf(pos Pos, format string, args ...any) {
	panic(&Error{Pos: pos, Message: fmt.Sprintf(format, args...)})
}
