package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/kernel"
)

// With a short row in each lane, an access that runs along the rows would move one element at a time. So a block's rows
// are transposed to scratch before a sweep that loads them, and from scratch after a sweep that stores them.

// leastTransposed is the side of the squares that vectors transpose.
const leastTransposed = 4

// besidesColumn gives the other summands of an index, if it is the column plus values that a sweep does not change.
func besidesColumn(index *kernel.Value, sweep []*kernel.Value) (others []*kernel.Value, ok bool) {
	all := summands(index)
	others = slices.DeleteFunc(slices.Clone(all), func(v *kernel.Value) bool { return v.Kind == kernel.Col })
	return others, len(others) == len(all)-1 && !slices.ContainsFunc(others, func(v *kernel.Value) bool { return slices.Contains(sweep, v) })
}

func summands(index *kernel.Value) []*kernel.Value {
	if index.Kind != kernel.Offset {
		return []*kernel.Value{index}
	}
	return append(summands(index.Args[0]), summands(index.Args[1])...)
}

// rowsOf gives the first column of a Load or Store in the block's rows, if those are worth transposing.
func (l *lowering) rowsOf(v *kernel.Value, sweep []*kernel.Value) (at Address, ok bool) {
	isPlain := v.Kind == kernel.Load && len(v.Args) == 1 || v.Kind == kernel.Store && len(v.Args) == 2
	if cols := l.box.colTo; !isPlain || v.DType.Size() != 4 || !l.AlongRows || !cols.Const || cols.Bits < leastTransposed || cols.Bits > fewColumns {
		return at, false
	}
	others, ok := besidesColumn(v.Args[0], sweep)
	start := l.uniform(l.integer(0))
	for i := 0; ok && i < len(others); i++ {
		var index value
		if index, ok = l.linear(l.get(others[i])); ok {
			start = value{base: l.add(start.base, index.base), stride: l.add(start.stride, index.stride)}
		}
	}
	return l.address(v.N, start), ok && start.varies() && !start.stride.Is(1)
}

// transposing builds a sweep, between the transposes that it needs.
func (l *lowering) transposing(sweep []*kernel.Value, build func()) {
	var stores []*Instr
	for _, v := range sweep {
		at, ok := l.rowsOf(v, sweep)
		if _, done := l.copies[v]; done || !ok {
			continue
		}
		l.copies[v] = l.allocateKeeping("rows", v.DType, perCell)
		in := &Instr{Kind: LoadRows, Wide: true, At: at, Scratch: l.copies[v].buffer, Run: int(l.box.colTo.Bits)}
		if v.Kind == kernel.Load {
			l.effect(in)
		} else {
			in.Kind, stores = StoreRows, append(stores, in)
		}
	}
	build()
	for _, in := range stores {
		l.effect(in)
	}
}
