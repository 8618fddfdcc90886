package syntax

// The levels of precedence, loosest first.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	compareLevel
	bitOrLevel
	bitXorLevel
	bitAndLevel
	shiftLevel
	sumLevel
	productLevel
	signLevel
	powerLevel
)

var precedence = map[string]int{
	"or": orLevel, "and": andLevel,
	"<": compareLevel, "<=": compareLevel, ">": compareLevel, ">=": compareLevel, "==": compareLevel, "!=": compareLevel,
	"|": bitOrLevel, "^": bitXorLevel, "&": bitAndLevel, "<<": shiftLevel, ">>": shiftLevel,
	"+": sumLevel, "-": sumLevel, "*": productLevel, "/": productLevel, "//": productLevel, "%": productLevel, "@": productLevel,
	"**": powerLevel,
}

// A climber applies precedence to the flat operands and operators of one expression.
type climber struct {
	*lowering
	next     *operandRule
	prefixes []*prefixRule // those of next that are not yet applied
	rest     []*infixRule
	made     map[Expr]int // the level of each chain that has no parentheses around it
	depth    int
}

func (l *lowering) expression(rule *expressionRule) Expr {
	if len(rule.Rest) == 0 && len(rule.First.Prefixes) == 0 {
		return l.operand(rule.First)
	}
	c := climber{lowering: l, next: rule.First, prefixes: rule.First.Prefixes, rest: rule.Rest, made: map[Expr]int{}}
	return c.climb(orLevel)
}

// climb takes the operators of a level, and of all tighter ones.
func (c *climber) climb(loosest int) Expr {
	if c.depth++; c.depth > MaxNesting {
		failf(c.pos(c.next.Pos), "%s", tooDeep)
	}
	e := c.prefixed(loosest)
	for len(c.rest) > 0 && precedence[c.rest[0].Op] >= loosest {
		e = c.chain(e, precedence[c.rest[0].Op])
	}
	c.depth--
	return e
}

func (c *climber) prefixed(loosest int) Expr {
	if len(c.prefixes) == 0 {
		return c.operand(c.next)
	}
	prefix, level := c.prefixes[0], signLevel
	c.prefixes = c.prefixes[1:]
	if prefix.Op == "not" {
		if level = notLevel; loosest > notLevel {
			failf(c.pos(prefix.Pos), "not needs parentheses here: (not x)")
		}
	}
	return &Unary{c.pos(prefix.Pos), prefix.Op, c.climb(level)}
}

func (c *climber) chain(first Expr, level int) Expr {
	chain := &Chain{Pos: c.pos(c.rest[0].Pos), First: first}
	for len(c.rest) > 0 && precedence[c.rest[0].Op] == level {
		infix := c.rest[0]
		c.next, c.prefixes, c.rest = infix.Operand, infix.Operand.Prefixes, c.rest[1:]
		chain.Links = append(chain.Links, Link{c.pos(infix.Pos), infix.Op, c.climb(min(level+1, powerLevel))})
	}
	c.made[chain] = level
	if level == compareLevel {
		if len(chain.Links) > 1 {
			failf(chain.Links[1].Pos, "comparisons do not chain: write each in parentheses and join them with &, as in (a < b) & (b < c)")
		}
		c.compared(chain.First)
		c.compared(chain.Links[0].Y)
	}
	return chain
}

// compared marks the bitwise operators that stand bare beside a comparison.
func (c *climber) compared(e Expr) {
	if level := c.made[e]; level >= bitOrLevel && level <= bitAndLevel {
		chain := e.(*Chain)
		chain.Compared = true
		c.compared(chain.First)
		c.compared(chain.Links[len(chain.Links)-1].Y)
	}
}
