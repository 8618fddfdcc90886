//go:build avo

package main

import (
	"go/constant"
	"go/token"
	"math"
	"strings"

	"github.com/mmcloughlin/avo/operand"
)

// lacksInstruction reports whether AVX2 cannot do a step.
func lacksInstruction(t *term) bool {
	if len(t.operands) == 0 {
		return false
	}
	x := t.operands[0].element
	isFullUnsigned := x.cName == "u32" || x.cName == "u64"
	switch {
	case t.kind == conversion && x.isFloat() != t.isFloat():
		return x.cName != "i32" && t.cName != "i32" && (x.isFloat() || x.size() >= 4)
	case t.kind != operation || x.isFloat():
		return false
	}
	switch t.operator {
	case token.QUO, token.REM:
		return true
	case token.SHR:
		return x.cName == "i64"
	case token.LSS, token.LEQ, token.GTR, token.GEQ:
		return isFullUnsigned
	}
	return false
}

// number gives a term as its type has it, and so a condition as 0 or 1.
func (l vectorLoop) number(t *term) vector {
	if v, ok := l.vectors[t]; ok && v.isMask {
		return l.apply(4, l.VPSRLD, operand.U8(31), l.mask(t, 4))
	} else if ok {
		return v
	}
	var bits uint64
	switch t.cName {
	case "f32":
		x, _ := constant.Float32Val(t.constant)
		bits = uint64(math.Float32bits(x))
	case "f64":
		x, _ := constant.Float64Val(t.constant)
		bits = math.Float64bits(x)
	case "u64":
		bits, _ = constant.Uint64Val(constant.ToInt(t.constant))
	default:
		x, _ := constant.Int64Val(constant.ToInt(t.constant))
		bits = uint64(x)
	}
	return l.fill(t.laneSize(), bits)
}

// mask gives a condition in lanes of some size.
func (l vectorLoop) mask(t *term, size int) vector {
	v := l.vectors[t]
	if !v.isMask {
		v = l.apply(4, l.VPCMPGTD, l.fill(4, 0), l.number(t))
	}
	return asMask(l.resize(v, size, true))
}

func asMask(v vector) vector { return vector{v.VecVirtual, v.size, true} }

func (l vectorLoop) not(v vector) vector {
	inverse := l.apply(v.size, l.VPXOR, l.fill(v.size, math.MaxUint64), v)
	inverse.isMask = v.isMask
	return inverse
}

// resize extends or truncates integers.
func (l vectorLoop) resize(v vector, size int, isSigned bool) vector {
	const evenLanes = 0x88
	switch {
	case size == v.size:
		return v
	case size == 4:
		return l.apply(4, l.VSHUFPS, operand.U8(evenLanes), l.apply(4, l.VEXTRACTI128, operand.U8(1), v), v.AsX())
	case isSigned:
		return l.apply(8, l.VPMOVSXDQ, v)
	}
	return l.apply(8, l.VPMOVZXDQ, v)
}

// wrap brings an integer of 8 or 16 bits back within its range.
func (l vectorLoop) wrap(e element, v vector) vector {
	switch spare := operand.U8(32 - 8*e.size()); {
	case e.size() >= 4:
		return v
	case e.isSigned():
		return l.apply(4, l.VPSRAD, spare, l.apply(4, l.VPSLLD, spare, v))
	}
	return l.apply(4, l.VPAND, l.fill(4, 1<<(8*e.size())-1), v)
}

func (l vectorLoop) step(t *term) vector {
	switch {
	case t.kind == conversion:
		return l.convert(t.operands[0].element, t.element, l.number(t.operands[0]))
	case t.kind == choice:
		return l.where(t)
	case t.kind == call:
		return l.machine(t)
	case t.operator == token.NOT:
		return l.not(l.vectors[t.operands[0]])
	case t.operator == token.XOR && len(t.operands) == 1:
		return l.wrap(t.element, l.not(l.number(t.operands[0])))
	case len(t.operands) == 1 && t.isFloat():
		return l.negate(l.number(t.operands[0]))
	case len(t.operands) == 1:
		return l.wrap(t.element, l.apply(t.laneSize(), bySize(t.size(), l.VPSUBD, l.VPSUBQ), l.number(t.operands[0]), l.fill(t.laneSize(), 0)))
	}
	return l.binary(t, t.operands[0], t.operands[1])
}

func (l vectorLoop) negate(x vector) vector {
	return l.apply(x.size, l.VPXOR, l.fill(x.size, 1<<(8*x.size-1)), x)
}

func (l vectorLoop) convert(from, to element, x vector) vector {
	switch size := to.laneSize(); {
	case from == to:
		return x
	case from.isFloat() && to.isFloat():
		return l.apply(size, bySize(size, l.VCVTPD2PSY, l.VCVTPS2PD), x)
	case from.isFloat():
		return l.apply(4, bySize(x.size, l.VCVTTPS2DQ, l.VCVTTPD2DQY), x)
	case to.isFloat():
		return l.apply(size, bySize(size, l.VCVTDQ2PS, l.VCVTDQ2PD), x)
	}
	return l.wrap(to, l.resize(x, to.laneSize(), from.isSigned()))
}

func (l vectorLoop) where(t *term) vector {
	size := t.laneSize()
	return l.apply(size, l.VPBLENDVB, l.mask(t.operands[0], size), l.number(t.operands[1]), l.number(t.operands[2]))
}

// The predicates of a comparison of floats.
var predicates = map[token.Token]operand.U8{token.EQL: 0, token.LSS: 1, token.LEQ: 2, token.NEQ: 4, token.GEQ: 13, token.GTR: 14}

func (l vectorLoop) binary(t, a, b *term) vector {
	bitwise := map[token.Token]instruction{token.AND: l.VPAND, token.LAND: l.VPAND, token.OR: l.VPOR, token.LOR: l.VPOR, token.XOR: l.VPXOR}[t.operator]
	if x := l.vectors[a]; bitwise != nil && x.isMask && l.vectors[b].isMask {
		return asMask(l.apply(x.size, bitwise, l.mask(b, x.size), x))
	}
	x, size := l.number(a), a.laneSize()
	if t.operator == token.SHL || t.operator == token.SHR {
		return l.shift(t, x, b)
	}
	y := l.number(b)
	predicate, compares := predicates[t.operator]
	switch {
	case compares && a.isFloat():
		return asMask(l.apply(size, bySize(size, l.VCMPPS, l.VCMPPD), predicate, y, x))
	case compares:
		return l.compare(t.operator, x, y)
	case bitwise != nil:
		return l.apply(size, bitwise, y, x)
	case t.operator == token.AND_NOT:
		return l.apply(size, l.VPANDN, x, y)
	case a.isFloat():
		return l.apply(size, map[token.Token]instruction{
			token.ADD: bySize(size, l.VADDPS, l.VADDPD), token.SUB: bySize(size, l.VSUBPS, l.VSUBPD),
			token.MUL: bySize(size, l.VMULPS, l.VMULPD), token.QUO: bySize(size, l.VDIVPS, l.VDIVPD),
		}[t.operator], y, x)
	case t.operator == token.MUL && size == 8: // from the products of halves
		high := func(v vector) vector { return l.apply(8, l.VPSRLQ, operand.U8(32), v) }
		crossed := l.apply(8, l.VPADDQ, l.apply(8, l.VPMULUDQ, high(x), y), l.apply(8, l.VPMULUDQ, x, high(y)))
		return l.apply(8, l.VPADDQ, l.apply(8, l.VPSLLQ, operand.U8(32), crossed), l.apply(8, l.VPMULUDQ, x, y))
	}
	return l.wrap(t.element, l.apply(size, map[token.Token]instruction{
		token.ADD: bySize(size, l.VPADDD, l.VPADDQ), token.SUB: bySize(size, l.VPSUBD, l.VPSUBQ), token.MUL: l.VPMULLD,
	}[t.operator], y, x))
}

// compare is for signed integers, which have only == and >.
func (l vectorLoop) compare(operator token.Token, x, y vector) vector {
	switch operator {
	case token.EQL:
		return asMask(l.apply(x.size, bySize(x.size, l.VPCMPEQD, l.VPCMPEQQ), y, x))
	case token.GTR:
		return asMask(l.apply(x.size, bySize(x.size, l.VPCMPGTD, l.VPCMPGTQ), y, x))
	case token.LSS:
		return l.compare(token.GTR, y, x)
	}
	return l.not(l.compare(map[token.Token]token.Token{token.NEQ: token.EQL, token.LEQ: token.GTR, token.GEQ: token.LSS}[operator], x, y))
}

func (l vectorLoop) shift(t *term, x vector, count *term) vector {
	byConstant, byLane := bySize(x.size, l.VPSLLD, l.VPSLLQ), bySize(x.size, l.VPSLLVD, l.VPSLLVQ)
	if t.operator == token.SHR {
		if byConstant, byLane = bySize(x.size, l.VPSRLD, l.VPSRLQ), bySize(x.size, l.VPSRLVD, l.VPSRLVQ); t.isSigned() {
			byConstant, byLane = l.VPSRAD, l.VPSRAVD
		}
	}
	if count.constant == nil {
		return l.wrap(t.element, l.apply(x.size, byLane, l.resize(l.number(count), x.size, false), x))
	}
	bits, _ := constant.Int64Val(constant.ToInt(count.constant))
	return l.wrap(t.element, l.apply(x.size, byConstant, operand.U8(bits), x))
}

// The modes of rounding to a whole number.
var roundings = map[string]operand.U8{"Round": 8, "Floor": 9, "Ceil": 10, "Trunc": 11}

// machine is the twin of machine.go.
func (l vectorLoop) machine(t *term) vector {
	name, _, _ := strings.Cut(t.callee.inC, "_")
	size := t.laneSize()
	switch name {
	case "bit":
		return l.vectors[t.operands[0]]
	case "lastBit":
		return l.fill(size, uint64(8*t.size()-1))
	case "WhereF32", "WhereF64", "WhereInt":
		return l.where(t)
	}
	x := l.number(t.operands[0])
	switch name {
	case "Float32bits", "Float64bits", "Float32frombits", "Float64frombits":
		return x
	case "Sqrt":
		return l.apply(size, bySize(size, l.VSQRTPS, l.VSQRTPD), x)
	case "Round", "Floor", "Ceil", "Trunc":
		return l.apply(size, bySize(size, l.VROUNDPS, l.VROUNDPD), roundings[name], x)
	case "MulAddF32", "MulAddF64", "fused":
		sum := l.apply(size, l.VMOVDQU, l.number(t.operands[2]))
		emit(bySize(size, l.VFMADD231PS, l.VFMADD231PD), l.number(t.operands[1]), x, sum)
		return sum
	case "Minimum", "Maximum":
		return l.extreme(name == "Maximum", t.element, x, l.number(t.operands[1]))
	}
	panic("no instruction for " + name)
}

// extreme asks for the minimum of floats both ways round. The answers differ only for zeros and NaNs, and joining their
// bits then gives the right one.
func (l vectorLoop) extreme(isMaximum bool, e element, x, y vector) vector {
	switch least := bySize(x.size, l.VMINPS, l.VMINPD); {
	case e.isFloat() && isMaximum:
		return l.negate(l.extreme(false, e, l.negate(x), l.negate(y)))
	case e.isFloat():
		return l.apply(x.size, l.VPOR, l.apply(x.size, least, x, y), l.apply(x.size, least, y, x))
	case x.size == 4 && isMaximum:
		return l.apply(4, l.VPMAXSD, y, x)
	case x.size == 4:
		return l.apply(4, l.VPMINSD, y, x)
	case isMaximum:
		return l.apply(8, l.VPBLENDVB, l.compare(token.GTR, x, y), x, y)
	}
	return l.apply(8, l.VPBLENDVB, l.compare(token.GTR, x, y), y, x)
}
