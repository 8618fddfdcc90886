package main

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strconv"
	"strings"
)

// A translator writes C for Go functions, each after those that it calls.
type translator struct {
	*source
	text  strings.Builder
	costs map[string]int // by name in C, for the functions written so far
	err   error
}

// define translates a function once, and returns the number of operations in it.
func (c *translator) define(in instance) int {
	if c.in(in.decl, "machine") {
		return 1
	}
	if cost, ok := c.costs[in.name()]; ok {
		return cost
	}
	f := &function{translator: c, instance: in}
	if c.in(in.decl, "host") {
		f.refuse(in.decl, "a call of a host function")
		return 0
	}
	var parameters []string
	for i, operand := range in.operands() {
		parameters = append(parameters, operand.cName+" "+in.signature.Params().At(i).Name())
	}
	body := f.block(in.decl.Body, "")
	fmt.Fprintf(&c.text, "INLINE %s %s(%s) %s\n", in.result().cName, in.name(), strings.Join(parameters, ", "), body)
	c.costs[in.name()] = max(f.cost, 1)
	return max(f.cost, 1)
}

// A function is the state of translating one instance.
type function struct {
	*translator
	instance
	cost int
}

func (f *function) refuse(n ast.Node, what string) string {
	if f.err == nil {
		f.err = fmt.Errorf("%v: cannot translate %s", f.files.Position(n.Pos()), what)
	}
	return ""
}

func (f *function) typeOf(e ast.Expr) string { return f.element(f.info.TypeOf(e)).cName }

func (f *function) block(b *ast.BlockStmt, indent string) string {
	text := "{\n"
	for _, s := range b.List {
		text += indent + "  " + f.statement(s, indent+"  ") + "\n"
	}
	return text + indent + "}"
}

func (f *function) statement(s ast.Stmt, indent string) string {
	switch s := s.(type) {
	case *ast.ReturnStmt:
		return "return " + f.expression(s.Results[0]) + ";"
	case *ast.AssignStmt:
		if len(s.Lhs) == 1 {
			return f.assignment(s)
		}
	case *ast.IfStmt:
		if s.Init == nil && s.Else == nil {
			return "if (" + f.expression(s.Cond) + ") " + f.block(s.Body, indent)
		}
	case *ast.ForStmt:
		if s.Init == nil && s.Post == nil {
			return "while (" + f.expression(s.Cond) + ") " + f.block(s.Body, indent)
		}
	case *ast.RangeStmt:
		if turns := f.info.Types[s.X].Value; turns != nil && s.Key == nil {
			count, _ := constant.Int64Val(turns)
			var text []string
			for range count {
				text = append(text, f.block(s.Body, indent))
			}
			return strings.Join(text, " ")
		}
	}
	return f.refuse(s, "this statement")
}

func (f *function) assignment(s *ast.AssignStmt) string {
	left, right := s.Lhs[0].(*ast.Ident).Name, f.expression(s.Rhs[0])
	if s.Tok == token.DEFINE {
		return fmt.Sprintf("%s %s = %s;", f.typeOf(s.Lhs[0]), left, right)
	}
	if s.Tok == token.MUL_ASSIGN && f.typeOf(s.Lhs[0])[0] == 'f' {
		return f.refuse(s, "a product that Go may fuse")
	}
	return fmt.Sprintf("%s %s %s;", left, s.Tok, right)
}

func (f *function) expression(e ast.Expr) string {
	if value := f.info.Types[e].Value; value != nil {
		return literal(value, f.typeOf(e))
	}
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.ParenExpr:
		return f.expression(e.X)
	case *ast.UnaryExpr:
		return f.operation(e, strings.Replace(e.Op.String(), "^", "~", 1)+f.expression(e.X))
	case *ast.BinaryExpr:
		if e.Op == token.MUL && f.typeOf(e)[0] == 'f' {
			return f.refuse(e, "a product that Go may fuse")
		}
		return f.binary(e)
	case *ast.CallExpr:
		return f.call(e)
	}
	return f.refuse(e, "this expression")
}

func (f *function) binary(e *ast.BinaryExpr) string {
	if (e.Op == token.QUO || e.Op == token.REM) && f.typeOf(e)[0] != 'f' {
		f.cost += cheapCost // an unrolled loop runs on into lanes whose divisors may be 0
	}
	return f.operation(e, f.expression(e.X)+" "+strings.Replace(e.Op.String(), "&^", "& ~", 1)+" "+f.expression(e.Y))
}

// operation brackets an operation, since C ranks them differently, and undoes C's widening of narrow integers.
func (f *function) operation(e ast.Expr, text string) string {
	f.cost++
	if t := f.typeOf(e); t == "u8" || t == "u16" {
		return "(" + t + ")(" + text + ")"
	}
	return "(" + text + ")"
}

func (f *function) call(e *ast.CallExpr) string {
	if f.info.Types[e.Fun].IsType() {
		if product, ok := e.Args[0].(*ast.BinaryExpr); ok && product.Op == token.MUL {
			return "(" + f.typeOf(e) + ")" + f.binary(product)
		}
		return "(" + f.typeOf(e) + ")" + f.expression(e.Args[0])
	}
	var arguments []string
	for _, argument := range e.Args {
		arguments = append(arguments, f.expression(argument))
	}
	callee := e.Fun
	if index, ok := callee.(*ast.IndexExpr); ok {
		callee = index.X
	}
	if selector, ok := callee.(*ast.SelectorExpr); ok {
		return selector.Sel.Name + "(" + strings.Join(arguments, ", ") + ")"
	}
	name := callee.(*ast.Ident)
	var typeArguments []types.Type
	for t := range f.info.Instances[name].TypeArgs.Types() {
		typeArguments = append(typeArguments, f.resolve(t))
	}
	if name.Name != "horner" {
		return f.apply(name, name.Name, typeArguments, arguments...)
	}
	sum := arguments[1]
	for _, coefficient := range arguments[2:] {
		sum = f.apply(name, "mad", typeArguments, sum, arguments[0], coefficient)
	}
	return sum
}

func (f *function) apply(at ast.Node, name string, typeArguments []types.Type, arguments ...string) string {
	decl, ok := f.funcs[name]
	if !ok {
		return f.refuse(at, "a call of "+name)
	}
	callee := f.source.instance(decl, typeArguments)
	f.cost += f.define(callee)
	return callee.name() + "(" + strings.Join(arguments, ", ") + ")"
}

// literal spells a constant exactly. One with no type is the count of a shift.
func literal(value constant.Value, cType string) string {
	switch cType {
	case "f32":
		x, _ := constant.Float32Val(value)
		return strconv.FormatFloat(float64(x), 'x', -1, 32) + "f"
	case "f64":
		x, _ := constant.Float64Val(value)
		return strconv.FormatFloat(x, 'x', -1, 64)
	}
	suffix := map[string]string{"u32": "u", "u64": "ull", "i64": "ll"}[cType]
	return constant.ToInt(value).ExactString() + suffix
}
