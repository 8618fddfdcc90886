package syntax

import (
	"cmp"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// A lowering turns the grammar's structs into the tree.
type lowering struct {
	file *File
}

func (l *lowering) pos(p lexer.Position) Pos { return Pos{l.file, p.Line, p.Column} }

func (l *lowering) block(rules []*statementRule) []Stmt {
	body := make([]Stmt, len(rules))
	for i, rule := range rules {
		body[i] = l.statement(rule)
	}
	return body
}

func (l *lowering) statement(rule *statementRule) Stmt {
	pos := l.pos(rule.Pos)
	switch {
	case rule.Define != nil:
		f := l.function(pos, rule.Define.Params, rule.Define.Block, l.list(rule.Define.Result))
		f.Name = rule.Define.Name
		return &Assign{Pos: pos, Targets: []Expr{&Name{Pos: pos, Name: f.Name}}, Value: f}
	case rule.If != nil:
		return l.conditional(pos, rule.If)
	case rule.While != nil:
		return &While{pos, l.branch(rule.While)}
	case rule.For != nil:
		return &For{Pos: pos, Target: target(l.list(rule.For.Target)), Over: l.list(rule.For.Over), Body: l.block(rule.For.Block.Statements)}
	case rule.Return != nil:
		return &Return{pos, l.list(rule.Return.Value)}
	case rule.Simple != nil:
		return l.simple(pos, rule.Simple)
	}
	return &Jump{pos, rule.Jump == "break"}
}

func (l *lowering) branch(rule *branchRule) Branch {
	return Branch{l.expression(rule.Condition), l.block(rule.Block.Statements)}
}

func (l *lowering) conditional(pos Pos, rule *ifRule) Stmt {
	s := &If{Pos: pos, Branches: []Branch{l.branch(rule.First)}}
	for _, other := range rule.Rest {
		switch {
		case s.Else != nil:
			failf(l.pos(other.Pos), "unexpected else: this if has had its else")
		case other.Branch != nil:
			s.Branches = append(s.Branches, l.branch(other.Branch))
		default:
			s.Else = l.block(other.Block.Statements)
		}
	}
	return s
}

func (l *lowering) simple(pos Pos, rule *simpleRule) Stmt {
	value := l.list(rule.First)
	if len(rule.Rest) == 0 {
		return &Bare{Pos: pos, X: value}
	}
	s := &Assign{Pos: l.pos(rule.Rest[0].Pos)}
	for _, next := range rule.Rest {
		s.Targets, s.Op = append(s.Targets, target(value)), strings.TrimSuffix(next.Op, "=")
		if s.Op != "" && (len(rule.Rest) > 1 || Root(value) == nil) {
			failf(l.pos(next.Pos), "%s takes a single target", next.Op)
		}
		value = l.list(next.Value)
	}
	s.Value = value
	return s
}

// target checks that e can be assigned to. [a, b] unpacks as (a, b) does.
func target(e Expr) Expr {
	if list, ok := e.(*List); ok {
		e = (*Tuple)(list)
	}
	if tuple, ok := e.(*Tuple); ok {
		for i, item := range tuple.Items {
			tuple.Items[i] = target(item)
		}
	} else if _, ok := e.(*Call); ok {
		failf(*e.At(), "cannot assign to a call; a function is written fn f(x) = e")
	} else if Root(e) == nil {
		failf(*e.At(), "cannot assign to this: a target is a name, or an element or a field of one")
	}
	return e
}

// function takes its body from a block or, without one, from a result.
func (l *lowering) function(pos Pos, params []*argumentRule, block *blockRule, result Expr) *Function {
	f := &Function{Pos: pos}
	for i, param := range params {
		l.needComma(i == 0 || params[i-1].Comma, param.First)
		name := l.name(param.First, "a parameter is a name")
		switch {
		case slices.Contains(f.Params, name.Name):
			failf(name.Pos, "two parameters are named %s", name.Name)
		case param.Value != nil:
			f.Defaults = append(f.Defaults, l.expression(param.Value))
		case f.Defaults != nil:
			failf(name.Pos, "%s needs a default, because the parameter before it has one", name.Name)
		}
		f.Params = append(f.Params, name.Name)
	}
	if block != nil {
		f.Body = l.block(block.Statements)
	} else {
		f.Body = []Stmt{&Return{*result.At(), result}}
	}
	return f
}

func (l *lowering) name(rule *expressionRule, complaint string) *Name {
	name, ok := l.expression(rule).(*Name)
	if !ok {
		failf(l.pos(rule.First.Pos), "%s", complaint)
	}
	return name
}

// list lowers items that have no brackets around them. It gives nil for nil.
func (l *lowering) list(rule *listRule) Expr {
	if rule == nil {
		return nil
	}
	rules := append([]*itemRule{rule.First}, rule.Rest...)
	for i, item := range rule.Rest {
		if !rules[i].Comma {
			l.unexpected(item.Value, cmp.Or(statementHabits[l.firstToken(rules[i].Value).Value], "a statement ends at a new line or ;"))
		}
	}
	return l.tuple(l.pos(rule.First.Value.First.Pos), rules)
}

// tuple gives a lone item with no comma as itself.
func (l *lowering) tuple(pos Pos, rules []*itemRule) Expr {
	if len(rules) == 1 && !rules[0].Comma {
		return l.expression(rules[0].Value)
	}
	return &Tuple{pos, l.items(rules)}
}

func (l *lowering) items(rules []*itemRule) []Expr {
	items := make([]Expr, len(rules))
	for i, item := range rules {
		l.needComma(i == 0 || rules[i-1].Comma, item.Value)
		items[i] = l.expression(item.Value)
	}
	return items
}

func (l *lowering) needComma(present bool, next *expressionRule) {
	if !present {
		l.unexpected(next, "is a comma missing before it?")
	}
}

func (l *lowering) unexpected(rule *expressionRule, advice string) {
	token := l.firstToken(rule)
	if token.Type == stringToken && strings.HasSuffix(l.file.Text[:token.Pos.Offset], "f") {
		advice = `there are no f-strings, so write sprintf("%.3f", x)`
	}
	failf(l.pos(token.Pos), "%s", outOfPlace(token, advice))
}

func (l *lowering) firstToken(rule *expressionRule) lexer.Token {
	token, _ := (&scanner{text: l.file.Text, pos: rule.First.Pos}).next()
	return token
}
