package lanes

import (
	"fmt"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
)

// A keeping is the scratch buffer that holds a value until a later loop reads it. A 16-bit float stays widened, since
// packing and widening it again take longer than the extra bytes do.
type keeping struct {
	buffer int
	unit
}

// A unit is what a scratch buffer has an element for.
type unit uint8

const (
	perCell   unit = iota // of the rows in hand: one, a batch, or one in each lane
	perRow                // of a batch
	perColumn             // with lanes along the columns
)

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
	if _, ok := l.copies[v]; ok {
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
			unit := perCell
			if l.col.base == nil {
				unit = perRow
			}
			l.kept[v] = l.allocateKeeping("kept", v.DType, unit)
		}
		l.storeKept(l.kept[v], l.reg(v))
	}
}

func (l *lowering) allocateKeeping(name string, d dtype.DType, u unit) keeping {
	elements := 1 // for each column
	if l.AlongRows {
		elements = l.Width
	} else if l.batch > 0 && u != perColumn {
		elements = sizes.CeilDiv(l.batch*l.pitch(), int(l.box.colTo.Bits))
	}
	return keeping{l.allocate(name, held(d), elements), u}
}

// pitch is the distance between a batch's rows in scratch.
func (l *lowering) pitch() int { return sizes.RoundUp(int(l.box.colTo.Bits), vectorLanes) }

func (l *lowering) loadKept(k keeping) *Reg { return l.load(l.Buffers[k.buffer].DType, l.keptAt(k)) }

func (l *lowering) storeKept(k keeping, r *Reg) { l.store(r.DType, l.keptAt(k), r) }

func (l *lowering) keptAt(k keeping) Address {
	if l.batch == 0 || k.unit == perColumn {
		return l.address(k.buffer, l.counting(l.columnIn(k.buffer)))
	}
	row := l.subtract(l.row.base, l.batchFrom)
	if k.unit == perRow {
		return l.address(k.buffer, value{base: row, stride: l.row.stride})
	}
	return l.address(k.buffer, l.counting(l.add(l.multiply(row, l.integer(int64(l.pitch()))), l.col.base)))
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
