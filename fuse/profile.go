package fuse

import (
	"slices"

	"github.com/tdsl/tdsl/fuse/internal/index"
	"github.com/tdsl/tdsl/internal/kernel"
)

// A profile is what a scheduler knows of a kernel.
type profile struct {
	frame    frame
	algebra  *index.Algebra
	col      *index.Expr
	cell     *index.Expr // its position in an array of the frame's shape
	cost     int         // instructions for each cell
	accesses []access

	split      bool // the reductions leave partial results
	peaked     bool // and one of them is relative to its part's peak
	reductions int
	totalBytes int // of registers, for the reductions of one row
	sweeps     int
	keptBytes  int // for each column, if the row is resident
	acrosses   int
	scans      bool
	atomic     *access // or nil
}

// An access is a Load, Store or Atomic in a sweep.
type access struct {
	*value
	elements int // in its buffer
}

func (d *draft) profile() profile {
	p := profile{frame: d.frame, algebra: d.Algebra, col: d.col, cell: d.cell, peaked: d.peaked, cost: d.cost, split: d.split}
	k := d.place(kernel.Schedule{Resident: true})
	listed := map[*kernel.Value]bool{}
	for _, phase := range k.Phases {
		for _, v := range phase.Sweep {
			listed[v] = true
		}
		p.sweeps += min(1, len(phase.Sweep))
	}
	p.keptBytes = keptBytes(k)
	for _, v := range d.values {
		switch {
		case !listed[v.Value]:
		case v.Kind == kernel.Load:
			p.accesses = append(p.accesses, access{v, d.sources[v.N].Size()})
		case v.Kind == kernel.Reduce:
			p.reductions++
			p.totalBytes += max(v.DType.Size(), 4)
		case v.Kind == kernel.Across:
			p.acrosses++
		case v.Kind == kernel.Scan:
			p.scans = true
		}
	}
	for _, r := range d.results {
		if a := (access{r.sink, r.task.node.Size()}); listed[a.Value] && a.place != nil {
			if p.accesses = append(p.accesses, a); a.Kind == kernel.Atomic {
				p.atomic = &a
			}
		}
	}
	return p
}

// isDense reports whether an access touches every cell's own element. One with a limit has a buffer that ends sooner.
func (v *value) isDense(cell *index.Expr) bool {
	return v.place == cell && v.scope == 0 && (v.Kind == kernel.Store || v.Kind == kernel.Load && len(v.args) == 1)
}

// keptBytes is the most that any one boundary between sweeps must keep for each column.
func keptBytes(k *kernel.Kernel) int {
	live := make([]int, len(k.Phases))
	for _, v := range k.Kept() {
		first, last := len(k.Phases), 0
		for i, phase := range k.Phases {
			kernel.Walk(phase.Sweep, func(u *kernel.Value) {
				if u == v || slices.Contains(u.Args, v) {
					first, last = min(first, i), i
				}
			})
		}
		for i := first; i < last; i++ {
			live[i] += v.DType.Size()
		}
	}
	return slices.Max(live)
}

// streams lists the accesses that carry the kernel's traffic: those that touch a new element for most cells.
func (p profile) streams() []access {
	return slices.DeleteFunc(slices.Clone(p.accesses), func(a access) bool { return !a.isStream(p.frame) })
}

func (a access) isStream(f frame) bool { return a.Kind != kernel.Load || isMajor(a.elements, f.size()) }

// loads counts the loads for each cell.
func (p profile) loads() int {
	return len(slices.DeleteFunc(slices.Clone(p.accesses), func(a access) bool { return a.IsSink() }))
}

// stores reports whether the kernel writes something for each cell.
func (p profile) stores() bool { return slices.ContainsFunc(p.accesses, access.IsSink) }

// transposes reports whether some stream is contiguous down the table.
func (p profile) transposes() bool {
	return p.frame.rows > 1 && slices.ContainsFunc(p.streams(), func(a access) bool {
		return a.stride(kernel.AlongRows) == 1 && a.stride(kernel.AlongCols) > 1
	})
}

// skew is where the row starts for the stream that most needs whole vectors: a store, or else a load. It is nil unless
// that stream runs along the row, from a start that is known before the first sweep. With sums across the rows it must
// also be a fixed step from each row to the next.
func (p profile) skew() *index.Expr {
	var skew *index.Expr
	for _, a := range p.streams() {
		start := p.algebra.Add(a.place, p.col, -1)
		isKnown := a.scope == 0 && !start.Uses(func(meaning any) bool {
			v := meaning.(*value)
			return v.level&byCol != 0 || v.phase > 0
		})
		if isKnown && (p.acrosses == 0 || a.place == p.cell) && (skew == nil || a.Kind == kernel.Store) {
			skew = start
		}
	}
	return skew
}

// stride is the distance in memory between the first two cells along an axis. A computed index counts as far.
func (a access) stride(axis kernel.Axis) int { return a.strideWith(axis, farStride) }

// strideWith is stride, if a computed index grows by so much from cell to cell.
func (a access) strideWith(axis kernel.Axis, computed int) int {
	at := func(step int) int {
		return a.place.Eval(func(meaning any) int {
			switch v := meaning.(*value); {
			case v.Kind == coordinates[axis]:
				return step
			case v.Kind != coordinates[1-axis] && !(vectors{axis: axis, width: 2}).uniform(v):
				return step * computed
			}
			return 0
		})
	}
	return max(at(1)-at(0), at(0)-at(1))
}

const farStride = 1 << 10

var coordinates = [...]kernel.Kind{kernel.AlongCols: kernel.Col, kernel.AlongRows: kernel.Row}

// contiguousAxis is the axis along which neighbouring lanes waste the least of the memory that they fetch.
func (p profile) contiguousAxis() kernel.Axis {
	var bytes [2]int
	for _, a := range p.streams() {
		for axis := range bytes {
			if bytes[axis] += min(max(a.stride(kernel.Axis(axis)), 1)*a.DType.Size(), sectorBytes); a.IsSink() {
				bytes[axis] += min(a.stride(kernel.Axis(axis)), 2) // between equals, favour the stores
			}
		}
	}
	if bytes[kernel.AlongRows] < bytes[kernel.AlongCols] && p.frame.rows > 1 {
		return kernel.AlongRows
	}
	return kernel.AlongCols
}
