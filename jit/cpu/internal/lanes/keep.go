package lanes

import (
	"fmt"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
)

// A keeping is the scratch buffer that holds a value until a later loop reads it. A 16-bit float stays widened, since
// packing and widening it again take longer than the extra bytes do.
type keeping struct {
	buffer int
	perRow bool // else it has an element for each cell
}

// escaping finds the values that some list uses without listing them.
func escaping(k *kernel.Kernel) map[*kernel.Value]bool {
	escapes := map[*kernel.Value]bool{}
	for _, phase := range k.Phases {
		for _, list := range [][]*kernel.Value{phase.Row, phase.Sweep} {
			listed := map[*kernel.Value]bool{}
			kernel.Walk(list, func(v *kernel.Value) {
				for _, arg := range v.Operands() {
					escapes[arg] = escapes[arg] || !listed[arg]
				}
				listed[v] = true
			})
		}
	}
	return escapes
}

// at builds the code for some cells of the table, and then forgets the values that it lowered.
func (l *lowering) at(row, col value, build func()) {
	l.row, l.col, l.local = row, col, map[*kernel.Value]bool{}
	build()
	for v := range l.local {
		l.values[v.ID] = value{}
	}
	l.col, l.local = value{}, nil
}

// cheap reports whether a later loop should compute v again rather than keep it: v is an index, or a sequential read of a
// buffer that does not change.
func (l *lowering) cheap(v *kernel.Value) bool {
	if _, ok := l.transposed[v]; ok {
		return true
	}
	for _, arg := range v.Args {
		if cheap, local := l.local[arg]; local && !cheap {
			return false
		}
	}
	if v.Kind == kernel.Load {
		buffer, index := l.kernel.Buffers[v.N], l.values[v.Args[0].ID]
		return buffer.NoAlias && !buffer.Written && (index.stride.Is(1) || !index.varies())
	}
	return v.Kind.IsAddressing()
}

// keep stores those of some values, just lowered, that a later loop needs.
func (l *lowering) keep(values []*kernel.Value) {
	for _, v := range values {
		if cheap, local := l.local[v]; !local || cheap || !l.escapes[v] {
			continue
		}
		if _, ok := l.kept[v]; !ok {
			perColumn := max(1, l.batch)
			if l.AlongRows {
				perColumn = l.Width
			}
			l.kept[v] = keeping{l.allocate("kept", held(v.DType), perColumn), l.col.base == nil}
		}
		l.store(held(v.DType), l.keptAt(l.kept[v]), l.reg(v))
	}
}

func (l *lowering) keptAt(k keeping) Address {
	if l.batch == 0 {
		return l.address(k.buffer, l.counting(l.columnIn(k.buffer)))
	}
	row := l.subtract(l.row.base, l.batchFrom)
	if k.perRow {
		return l.address(k.buffer, value{base: row, stride: l.row.stride})
	}
	return l.address(k.buffer, l.counting(l.add(l.multiply(row, l.box.colTo), l.col.base)))
}

// allocate adds a scratch buffer.
func (l *lowering) allocate(name string, d dtype.DType, perColumn int) int {
	l.Buffers = append(l.Buffers, Buffer{Name: fmt.Sprint(name, len(l.Buffers)), DType: stored(d), NoAlias: true, PerColumn: perColumn})
	return len(l.Buffers) - 1
}

// columnIn is where a scratch buffer's elements for the column in hand start.
func (l *lowering) columnIn(buffer int) *Reg {
	return l.multiply(l.subtract(l.col.base, l.box.colFrom), l.integer(int64(l.Buffers[buffer].PerColumn)))
}
