package portable

import (
	"bytes"
	"sync/atomic"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu/internal/lanes"
)

// movers makes the steps that move elements, and so care only about their size.
type movers interface {
	move(n int, dst, src, _, _ unsafe.Pointer)
	fill(dst, src place) func(*machine)
	load(in *lanes.Instr, o operands) func(*machine)
	store(in *lanes.Instr, o operands) func(*machine)
}

func moversOf(d dtype.DType) movers {
	return [...]movers{1: sized[uint8]{}, 2: sized[uint16]{}, 4: sized[uint32]{}, 8: sized[uint64]{}}[d.Size()]
}

type (
	word interface {
		uint8 | uint16 | uint32 | uint64
	}
	index interface{ int32 | int64 }

	sized[T word] struct{}
)

func buffer[T any](m *machine, n int) []T { return lanes.Elements[T](m.buffers.Buffers[n]) }

func (sized[T]) move(n int, dst, src, _, _ unsafe.Pointer) {
	copy(unsafe.Slice((*T)(dst), n), unsafe.Slice((*T)(src), n))
}

// fill writes whole cache lines, for which every register has the slack.
func (sized[T]) fill(dst, src place) func(*machine) {
	size, copies := int(unsafe.Sizeof(T(0))), ^uint64(0)/uint64(^T(0))
	return func(m *machine) {
		x := uint64(*at[T](m, src)) * copies
		line := [slack / 8]uint64{x, x, x, x, x, x, x, x}
		lines := first[[slack / 8]uint64](m, dst, sizes.CeilDiv(m.most*size, slack))
		for i := range lines {
			lines[i] = line
		}
	}
}

func (sized[T]) load(in *lanes.Instr, o operands) func(*machine) {
	n, wide := in.At.Buffer, in.Wide
	switch {
	case in.At.Stride != nil:
	case in.At.Index.DType == dtype.I32:
		return gather[T, int32](n, o)
	default:
		return gather[T, int64](n, o)
	}
	return func(m *machine) {
		dst, src, i, stride := first[T](m, o.dst, m.count(wide)), buffer[T](m, n), m.integer(o.index), m.integer(o.stride)
		if o.limit != 0 {
			dst, i = clip(dst, i, stride, m.integer(o.limit))
		}
		if stride == 1 && len(dst) > 0 {
			copy(dst, src[i:i+len(dst)])
			return
		}
		for lane := range dst {
			dst[lane] = src[i]
			i += stride
		}
	}
}

// clip zeroes the lanes at either end whose indices are outside a limit, and returns the rest and their first index.
func clip[T word](dst []T, i, stride, limit int) ([]T, int) {
	for len(dst) > 0 && uint(i) >= uint(limit) {
		dst[0] = 0
		dst, i = dst[1:], i+stride
	}
	for len(dst) > 0 && uint(i+(len(dst)-1)*stride) >= uint(limit) {
		dst[len(dst)-1] = 0
		dst = dst[:len(dst)-1]
	}
	return dst, i
}

func gather[T word, I index](n int, o operands) func(*machine) {
	return func(m *machine) {
		dst, src := first[T](m, o.dst, m.lanes), buffer[T](m, n)
		if o.limit != 0 {
			src = src[:m.integer(o.limit)]
		}
		for lane, i := range first[I](m, o.index, len(dst)) {
			if o.limit != 0 && uint(i) >= uint(len(src)) {
				dst[lane] = 0
			} else {
				dst[lane] = src[i]
			}
		}
	}
}

func (sized[T]) store(in *lanes.Instr, o operands) func(*machine) {
	n, wide := in.At.Buffer, in.Wide
	switch {
	case in.At.Stride.Is(0) && o.args[1] != 0 && unsafe.Sizeof(T(0)) == 8:
		return report(n, wide, o)
	case in.At.Stride != nil:
	case in.At.Index.DType == dtype.I32:
		return scatter[T, int32](n, o)
	default:
		return scatter[T, int64](n, o)
	}
	return func(m *machine) {
		dst, src, i, stride := buffer[T](m, n), first[T](m, o.args[0], m.count(wide)), m.integer(o.index), m.integer(o.stride)
		mask, none := condition(m, o, len(src))
		switch {
		case none:
		case mask == nil && stride == 1:
			copy(dst[i:i+len(src)], src)
		default:
			for lane, x := range src {
				if mask == nil || mask[lane] != 0 {
					dst[i] = x
				}
				i += stride
			}
		}
	}
}

// moveRows takes four columns at a time, of which the last four overlap those before.
func moveRows(in *lanes.Instr, o operands, width int) func(*machine) {
	move := map[lanes.Kind]func(rows []uint32, i, stride int, a, b, c, d []uint32){lanes.LoadRows: loadFour, lanes.StoreRows: storeFour}[in.Kind]
	return func(m *machine) {
		rows, scratch := buffer[uint32](m, in.At.Buffer), buffer[uint32](m, in.Scratch)
		for col := 0; col < in.Run; col += 4 {
			j := min(col, in.Run-4)
			columns := scratch[j*width:]
			move(rows, m.integer(o.index)+j, m.integer(o.stride), columns[:m.lanes], columns[width:], columns[2*width:], columns[3*width:])
		}
	}
}

func loadFour(rows []uint32, i, stride int, a, b, c, d []uint32) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for lane := range a {
		x := rows[i : i+4 : i+4]
		a[lane], b[lane], c[lane], d[lane] = x[0], x[1], x[2], x[3]
		i += stride
	}
}

func storeFour(rows []uint32, i, stride int, a, b, c, d []uint32) {
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for lane := range a {
		x := rows[i : i+4 : i+4]
		x[0], x[1], x[2], x[3] = a[lane], b[lane], c[lane], d[lane]
		i += stride
	}
}

// report is a conditional store of all lanes to one word, which is how a kernel reports a fault. Several cores may do that
// at once. Any one's value will do, but plain stores would be a race to Go's detector.
func report(n int, wide bool, o operands) func(*machine) {
	return func(m *machine) {
		src := first[uint64](m, o.args[0], m.count(wide))
		mask, none := condition(m, o, len(src))
		for lane := len(src) - 1; lane >= 0 && !none; lane-- {
			if mask == nil || mask[lane] != 0 {
				atomic.StoreUint64(&buffer[uint64](m, n)[m.integer(o.index)], src[lane])
				return
			}
		}
	}
}

func scatter[T word, I index](n int, o operands) func(*machine) {
	return func(m *machine) {
		dst, src := buffer[T](m, n), first[T](m, o.args[0], m.lanes)
		mask, _ := condition(m, o, len(src))
		for lane, i := range first[I](m, o.index, len(src)) {
			if mask == nil || mask[lane] != 0 {
				dst[i] = src[lane]
			}
		}
	}
}

// condition gives the lanes of a Store's condition, or nil if it holds in all, and reports whether it holds in none.
func condition(m *machine, o operands, n int) (mask []byte, none bool) {
	if o.args[1] == 0 {
		return nil, false
	}
	if mask = first[byte](m, o.args[1], n); bytes.IndexByte(mask, 0) < 0 {
		return nil, false
	}
	return mask, bytes.IndexByte(mask, 1) < 0
}
