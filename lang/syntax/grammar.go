package syntax

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// parser never backtracks: the next token decides every choice.
var parser = sync.OnceValue(func() *participle.Parser[fileRule] {
	return participle.MustBuild[fileRule](participle.Lexer(definition{}), participle.UseLookahead(0))
})

type fileRule struct {
	Statements []*statementRule `parser:"(@@ End)*"`
}

type blockRule struct {
	Statements []*statementRule `parser:"'{' (@@ End)* '}'"`
}

type statementRule struct {
	Pos    lexer.Position
	Define *defineRule `parser:"  @@"`
	If     *ifRule     `parser:"| @@"`
	While  *branchRule `parser:"| 'while' @@"`
	For    *forRule    `parser:"| @@"`
	Return *returnRule `parser:"| @@"`
	Jump   string      `parser:"| @('break' | 'continue')"`
	Simple *simpleRule `parser:"| @@"`
}

type defineRule struct {
	Name   string          `parser:"Define @Name"`
	Params []*argumentRule `parser:"'(' @@* ')'"`
	Block  *blockRule      `parser:"( @@"`
	Result *listRule       `parser:"| '=' @@ )"`
}

type ifRule struct {
	First *branchRule `parser:"'if' @@"`
	Rest  []*elseRule `parser:"@@*"`
}

type elseRule struct {
	Pos    lexer.Position
	Branch *branchRule `parser:"'else' ( 'if' @@"`
	Block  *blockRule  `parser:"       | @@ )"`
}

type branchRule struct {
	Condition *expressionRule `parser:"@@"`
	Block     *blockRule      `parser:"@@"`
}

type forRule struct {
	Target *listRule  `parser:"'for' @@"`
	Over   *listRule  `parser:"'in' @@"`
	Block  *blockRule `parser:"@@"`
}

type returnRule struct {
	Value *listRule `parser:"'return' @@?"`
}

// simpleRule is an expression or an assignment.
type simpleRule struct {
	First *listRule     `parser:"@@"`
	Rest  []*assignRule `parser:"@@*"`
}

type assignRule struct {
	Pos   lexer.Position
	Op    string    `parser:"@Assign"`
	Value *listRule `parser:"@@"`
}

type listRule struct {
	First *itemRule   `parser:"@@"`
	Rest  []*itemRule `parser:"@@*"`
}

type itemRule struct {
	Value *expressionRule `parser:"@@"`
	Comma bool            `parser:"@','?"`
}

type expressionRule struct {
	First *operandRule `parser:"@@"`
	Rest  []*infixRule `parser:"@@*"`
}

type infixRule struct {
	Pos     lexer.Position
	Op      string       `parser:"@Infix"`
	Operand *operandRule `parser:"@@"`
}

type operandRule struct {
	Pos      lexer.Position
	Prefixes []*prefixRule `parser:"@@*"`
	Atom     *atomRule     `parser:"@@"`
	Suffixes []*suffixRule `parser:"@@*"`
}

type prefixRule struct {
	Pos lexer.Position
	Op  string `parser:"@('-' | '+' | '~' | 'not')"`
}

type atomRule struct {
	Pos      lexer.Position
	Name     string        `parser:"  @Name"`
	Number   string        `parser:"| @Number"`
	String   string        `parser:"| @String"`
	Constant string        `parser:"| @('true' | 'false' | 'none' | 'True' | 'False' | 'None' | '...')"`
	Bracket  string        `parser:"| @('(' | '[')"`
	Items    []*itemRule   `parser:"  @@* (')' | ']')"`
	Function *functionRule `parser:"| @@"`
}

type functionRule struct {
	Params []*argumentRule `parser:"'fn' '(' @@* ')'"`
	Block  *blockRule      `parser:"( @@"`
	Result *expressionRule `parser:"| '=' @@ )"`
}

type suffixRule struct {
	Pos        lexer.Position
	Call       bool             `parser:"  @'('"`
	Arguments  []*argumentRule  `parser:"  @@* ')'"`
	Subscripts []*subscriptRule `parser:"| '[' @@* ']'"`
	Field      string           `parser:"| '.' @Name"`
}

// argumentRule is an argument or a parameter: e, or name=e.
type argumentRule struct {
	First *expressionRule `parser:"@@"`
	Value *expressionRule `parser:"('=' @@)?"`
	Comma bool            `parser:"@','?"`
}

// subscriptRule is one piece of what stands between the brackets of an index.
type subscriptRule struct {
	Pos   lexer.Position
	Mark  string          `parser:"  @(':' | ',')"`
	Value *expressionRule `parser:"| @@"`
}
