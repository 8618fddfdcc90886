package syntax

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

var constants = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "none": None{}, "None": None{}, "...": Ellipsis{},
}

// operand lowers an atom and its suffixes. The prefixes take part in precedence.
func (l *lowering) operand(rule *operandRule) Expr {
	e := l.atom(rule.Atom)
	for _, suffix := range rule.Suffixes {
		pos := l.pos(suffix.Pos)
		switch {
		case suffix.Call:
			e = l.call(e, suffix.Arguments)
		case suffix.Field != "":
			pos.Column++
			e = &Field{pos, e, suffix.Field}
		default:
			e = &Index{pos, e, l.subscripts(pos, suffix.Subscripts)}
		}
	}
	return e
}

func (l *lowering) atom(rule *atomRule) Expr {
	pos := l.pos(rule.Pos)
	switch {
	case rule.Name != "":
		return &Name{Pos: pos, Name: rule.Name}
	case rule.Number != "":
		return &Literal{pos, number(pos, rule.Number)}
	case rule.String != "":
		return &Literal{pos, unquote(pos, rule.String)}
	case rule.Constant != "":
		return &Literal{pos, constants[rule.Constant]}
	case rule.Bracket == "(":
		return l.tuple(pos, rule.Items)
	case rule.Bracket == "[":
		return &List{pos, l.items(rule.Items)}
	case rule.Function.Block != nil:
		return l.function(pos, rule.Function.Params, rule.Function.Block, nil)
	}
	return l.function(pos, rule.Function.Params, nil, l.expression(rule.Function.Result))
}

func (l *lowering) call(f Expr, arguments []*argumentRule) Expr {
	call := &Call{Pos: *f.At(), Func: f}
	for i, argument := range arguments {
		l.needComma(i == 0 || arguments[i-1].Comma, argument.First)
		if argument.Value == nil {
			if call.Keywords != nil {
				failf(l.pos(argument.First.First.Pos), "an argument without a keyword cannot follow one with a keyword")
			}
			call.Args = append(call.Args, l.expression(argument.First))
			continue
		}
		name := l.name(argument.First, "a keyword is a name; to compare, write ==")
		if slices.Contains(call.Keywords, name.Name) {
			failf(name.Pos, "the keyword %s is given twice", name.Name)
		}
		call.Keywords, call.Args = append(call.Keywords, name.Name), append(call.Args, l.expression(argument.Value))
	}
	return call
}

func (l *lowering) subscripts(pos Pos, pieces []*subscriptRule) Expr {
	var items []Expr
	for {
		end := slices.IndexFunc(pieces, func(piece *subscriptRule) bool { return piece.Mark == "," })
		switch {
		case end < 0 && items == nil:
			return l.subscript(pos, pieces)
		case len(pieces) == 0:
			return &Tuple{pos, items}
		case end < 0:
			return &Tuple{pos, append(items, l.subscript(pos, pieces))}
		}
		items, pieces = append(items, l.subscript(pos, pieces[:end])), pieces[end+1:]
	}
}

func (l *lowering) subscript(pos Pos, pieces []*subscriptRule) Expr {
	if len(pieces) == 0 {
		failf(pos, "an index is missing between these brackets")
	}
	var parts [3]Expr
	colons := 0
	for _, piece := range pieces {
		if piece.Value != nil {
			l.needComma(parts[colons] == nil, piece.Value)
			parts[colons] = l.expression(piece.Value)
		} else if colons++; colons == len(parts) {
			failf(l.pos(piece.Pos), "unexpected third colon: a slice is start:stop:step")
		}
	}
	if colons == 0 {
		return parts[0]
	}
	return &Slice{l.pos(pieces[0].Pos), parts[0], parts[1], parts[2]}
}

func number(pos Pos, text string) any {
	value, err := ParseNumber(text)
	switch {
	case errors.Is(err, strconv.ErrRange):
		failf(pos, "the integer %s is too large for 64 bits", text)
	case err != nil:
		failf(pos, "%s is not a number", text)
	}
	return value
}

// ParseNumber reads a number as the language spells it, with a sign or none, and gives an int64 or a float64.
func ParseNumber(text string) (any, error) {
	digits := strings.TrimLeft(text, "+-")
	if strings.Trim(digits, "0123456789_") == "" { // leading zeros do not make it octal
		if _, err := strconv.ParseFloat(text, 64); errors.Is(err, strconv.ErrSyntax) {
			return nil, err
		}
		return strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	}
	if i, err := strconv.ParseInt(text, 0, 64); err == nil || errors.Is(err, strconv.ErrRange) && !strings.Contains(text, ".") && digits[0] == '0' {
		return i, err
	}
	f, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		err = nil // 1e999 is infinity
	}
	return f, err
}

func unquote(pos Pos, quoted string) string {
	var text []byte
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		quote := quoted[0]
		if strings.HasPrefix(rest, `\"`) || strings.HasPrefix(rest, `\'`) {
			quote = rest[1]
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, quote)
		switch {
		case err != nil:
			failf(pos, `unknown escape %.2s in this string; a backslash is written \\`, rest)
		case multibyte:
			text = append(text, string(r)...)
		default:
			text = append(text, byte(r))
		}
		rest = tail
	}
	return string(text)
}
