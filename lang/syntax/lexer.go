package syntax

import (
	"fmt"
	"io"

	"github.com/alecthomas/participle/v2/lexer"
)

// definition is the lexer as participle wants it. Its tokens have matched brackets, nest at most MaxNesting deep, and
// hold exactly one endToken after each statement.
type definition struct{}

func (definition) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Name": nameToken, "Number": numberToken, "String": stringToken, "Symbol": symbolToken,
		"Infix": infixToken, "Assign": assignToken, "Define": defineToken, "End": endToken,
	}
}

func (d definition) Lex(name string, r io.Reader) (lexer.Lexer, error) {
	text, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return d.LexString(name, string(text))
}

func (definition) LexString(_, text string) (lexer.Lexer, error) {
	s := scanner{text: text, pos: lexer.Position{Line: 1, Column: 1}}
	var l layout
	for {
		token, err := s.next()
		if err == nil {
			err = l.add(token)
		}
		if err != nil || token.EOF() {
			return &l, err
		}
	}
}

// A layout collects tokens, and decides which line breaks end statements.
type layout struct {
	tokens []lexer.Token
	// open holds what the parser will be inside: brackets, and each fn whose body may still go on.
	open []lexer.Token
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

// Next hands the tokens to participle.
func (l *layout) Next() (lexer.Token, error) {
	token := l.tokens[0]
	if !token.EOF() {
		l.tokens = l.tokens[1:]
	}
	return token, nil
}

func (l *layout) add(token lexer.Token) error {
	last := l.last()
	switch {
	case token.EOF():
		return l.finish(token)
	case token.Type == endToken:
		if bracket := l.bracket().Value; token.Value == ";" || bracket != "(" && bracket != "[" && !continues(*last) {
			l.end(token)
		}
		return nil
	case token.Type == nameToken && last.Value == "fn":
		last.Type, last.Value = defineToken, "fn "
	case (token.Value == "else" || token.Value == "{") && last.Value == "\n":
		l.tokens = l.tokens[:len(l.tokens)-1]
	}
	switch token.Value {
	case "(", "[", "{", "fn":
		if l.open = append(l.open, token); len(l.open) > MaxNesting {
			return errorAt(token.Pos, tooDeep)
		}
	case ")", "]", "}":
		if err := l.close(token); err != nil {
			return err
		}
	case ",":
		l.closeFunctions()
	}
	l.tokens = append(l.tokens, token)
	return nil
}

var tooDeep = fmt.Sprintf("nesting is deeper than the limit of %d", MaxNesting)

func continues(last lexer.Token) bool { return last.Type == infixToken || last.Type == assignToken }

// last is the latest token. The text starts as if a statement had just ended.
func (l *layout) last() *lexer.Token {
	if len(l.tokens) == 0 {
		return &lexer.Token{Type: endToken}
	}
	return &l.tokens[len(l.tokens)-1]
}

// bracket is the innermost open bracket, or the zero token.
func (l *layout) bracket() lexer.Token {
	for i := len(l.open) - 1; i >= 0; i-- {
		if l.open[i].Value != "fn" {
			return l.open[i]
		}
	}
	return lexer.Token{}
}

func (l *layout) closeFunctions() {
	for len(l.open) > 0 && l.open[len(l.open)-1].Value == "fn" {
		l.open = l.open[:len(l.open)-1]
	}
}

// end ends the statement, if one has begun.
func (l *layout) end(token lexer.Token) {
	l.closeFunctions()
	if last := l.last(); last.Type != endToken && last.Value != "{" {
		l.tokens = append(l.tokens, token)
	}
}

func (l *layout) close(token lexer.Token) error {
	switch bracket := l.bracket(); {
	case bracket.Value == "":
		return errorAt(token.Pos, "unexpected "+token.Value+": no bracket is open")
	case closers[bracket.Value] != token.Value:
		return errorAt(bracket.Pos, fmt.Sprintf("this %s is not closed before the %s on line %d", bracket.Value, token.Value, token.Pos.Line))
	case token.Value == "}":
		l.end(lexer.Token{Type: endToken, Pos: token.Pos})
	}
	l.closeFunctions()
	l.open = l.open[:len(l.open)-1]
	return nil
}

func (l *layout) finish(eof lexer.Token) error {
	var failure *Error
	if bracket := l.bracket(); bracket.Value != "" {
		failure = errorAt(bracket.Pos, "this "+bracket.Value+" is never closed")
	} else if last := l.last(); continues(*last) {
		failure = errorAt(last.Pos, "an expression must follow "+last.Value)
	}
	if failure != nil {
		failure.Incomplete = true
		return failure
	}
	l.end(lexer.Token{Type: endToken, Value: "\n", Pos: eof.Pos})
	l.tokens = append(l.tokens, eof)
	return nil
}
