package lanes

import (
	"fmt"
	"slices"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
)

// The widths of blocks. A few dozen registers of blockLanes fit the first-level cache, and an instruction's fixed cost
// is small beside them. Lanes along rows with few columns keep whole rows in that cache, so they are fewer; with many
// columns, each jumps to another page, and is worth a longer run.
const (
	blockLanes  = 256
	narrowLanes = 64
	columnLanes = 512
	fewColumns  = 64
)

// vectorLanes is the number of f32 in the widest vector.
const vectorLanes = 16

type lowering struct {
	builder
	kernel *kernel.Kernel
	box    struct{ rowFrom, rowTo, colFrom, colTo, part, band, drain, share, lastShare *Reg }

	row, col value
	values   []value                  // by ID
	exits    map[*kernel.Value][]*Reg // of each Loop
	totals   map[*kernel.Value]*Reg   // of the Reduces and Scans of the sweep in hand
	escapes  map[*kernel.Value]bool
	kept     map[*kernel.Value]keeping
	tiles    map[*kernel.Value]int     // the buffer of each Load that lies across the lanes
	copies   map[*kernel.Value]keeping // what each Load, Store or Across works on in place of its buffer
	local    map[*kernel.Value]bool    // the values that the loop in hand has lowered, and whether cheaply

	queued    *kernel.Value // the Atomic whose updates wait for a second pass
	batch     int           // if not 0, so many rows go through each phase together
	batchFrom *Reg
	partials  map[*kernel.Value]int // the buffer of each Reduce of the sweep in hand that a FinishFold is to complete

	mayCut bool
	cuts   map[*Reg]bool
}

// Lower lowers a kernel.
func Lower(k *kernel.Kernel) *Program {
	root, shared := &scope{}, scatterOfRows(k)
	var queued *kernel.Value
	if shared == nil {
		queued = worthQueueing(k)
	}
	l := &lowering{
		builder: builder{root: root, current: root, known: map[computation]*Reg{}},
		kernel:  k, values: make([]value, k.Values), escapes: escaping(k),
		exits: map[*kernel.Value][]*Reg{}, kept: map[*kernel.Value]keeping{}, tiles: map[*kernel.Value]int{},
		copies: map[*kernel.Value]keeping{},
	}
	l.AlongRows, l.Width = k.Schedule.Lanes == kernel.AlongRows, width(k)
	l.Cuttable = !atMost(k.Cols, blockLanes) && independentColumns(k) && (queued != nil || !k.Has(kernel.Atomic))
	l.declare()
	l.list(k.Setup)
	if l.AlongRows {
		l.loop(Blocks, l.box.rowFrom, l.box.rowTo, l.blockOfRows)
	} else if shared != nil {
		l.rowsInShare(shared)
	} else if queued != nil {
		l.inTwoPasses(queued)
	} else {
		l.copyTiles()
		l.copyColumns()
		l.inBand(l.rows)
	}
	l.Body = branch(prune(root.body, make([]bool, l.Regs)))
	return new(l.Program)
}

func width(k *kernel.Kernel) int {
	switch {
	case k.Schedule.Lanes == kernel.AlongCols:
		return blockLanes
	case atMost(k.Cols, fewColumns):
		return narrowLanes
	}
	return columnLanes
}

// independentColumns reports whether a row's columns have nothing to do with each other, Atomics apart.
func independentColumns(k *kernel.Kernel) bool {
	for _, phase := range k.Phases {
		if slices.ContainsFunc(phase.Row, (*kernel.Value).IsSink) {
			return false
		}
	}
	return !slices.ContainsFunc([]kernel.Kind{kernel.Reduce, kernel.Scan, kernel.Part}, k.Has)
}

// atMost reports whether an extent is known to be no more than n.
func atMost(extent *kernel.Value, n int64) bool {
	return extent != nil && extent.Kind == kernel.Const && extent.DType.Int(extent.Bits) <= n
}

func (l *lowering) declare() {
	for _, buffer := range l.kernel.Buffers {
		l.Buffers = append(l.Buffers, Buffer{Name: buffer.Name, DType: stored(buffer.DType), NoAlias: buffer.NoAlias})
	}
	for _, bound := range []**Reg{
		&l.box.rowFrom, &l.box.rowTo, &l.box.colFrom, &l.box.colTo, &l.box.part, &l.box.band,
		&l.box.drain, &l.box.share, &l.box.lastShare,
	} {
		*bound = l.register(dtype.I64, false, l.root)
		l.Box = append(l.Box, *bound)
	}
	if cols := l.kernel.Cols; cols.Kind == kernel.Const && !l.Cuttable && !l.kernel.Schedule.Split {
		l.box.colFrom, l.box.colTo = l.integer(0), l.integer(cols.DType.Int(cols.Bits))
	}
	for _, d := range l.kernel.Scalars {
		l.Scalars = append(l.Scalars, l.register(stored(d), false, l.root))
	}
}

func (l *lowering) list(values []*kernel.Value) {
	for _, v := range values {
		if !l.has(v) {
			l.lower(v)
		}
	}
}

func (l *lowering) has(v *kernel.Value) bool { return l.values[v.ID] != value{} }

// get gives a value. A value that is missing belongs to an earlier loop, which either kept it or found it cheap to repeat.
func (l *lowering) get(v *kernel.Value) value {
	if l.has(v) {
		return l.values[v.ID]
	}
	if kept, ok := l.kept[v]; ok {
		l.set(v, value{reg: l.loadKept(kept)})
	} else {
		l.lower(v)
	}
	return l.values[v.ID]
}

func (l *lowering) reg(v *kernel.Value) *Reg { return l.inRegister(l.get(v), v.DType) }

func (l *lowering) regs(values []*kernel.Value) []*Reg {
	regs := make([]*Reg, len(values))
	for i, v := range values {
		regs[i] = l.reg(v)
	}
	return regs
}

func (l *lowering) set(v *kernel.Value, to value) {
	l.values[v.ID] = to
	if l.local != nil {
		l.local[v] = l.cheap(v)
	}
}

func (l *lowering) lower(v *kernel.Value) {
	switch v.Kind {
	case kernel.Loop:
		l.serialLoop(v)
	case kernel.Reduce:
		l.reduce(v)
	case kernel.Store:
		if to, ok := l.copies[v]; ok {
			l.storeKept(to, l.reg(v.Args[1]))
			return
		}
		l.store(v.DType, l.address(v.N, l.get(v.Args[0])), l.regs(v.Args[1:])...)
	case kernel.Atomic:
		l.atomic(v)
	case kernel.Across:
		l.across(v)
	default:
		l.set(v, l.compute(v))
	}
}

func (l *lowering) compute(v *kernel.Value) value {
	switch v.Kind {
	case kernel.Const:
		return value{reg: l.literal(v.DType, v.Bits)}
	case kernel.Arg:
		return value{reg: l.unpack(v.DType, l.Scalars[v.N])}
	case kernel.Row:
		return l.row
	case kernel.Col:
		return l.col
	case kernel.Part:
		return l.uniform(l.box.part)
	case kernel.Offset, kernel.Scale, kernel.Quot, kernel.Rem:
		return l.arithmetic(v)
	case kernel.Map:
		if l.mayCut {
			if r, ok := l.compareByCutting(v); ok {
				return value{reg: r}
			}
		}
		return value{reg: l.operate(v.Op, v.Args[len(v.Args)-1].DType, v.DType, l.regs(v.Args)...)}
	case kernel.Load:
		if tile, ok := l.tiles[v]; ok {
			return value{reg: l.load(v.DType, l.inTile(tile))}
		}
		if from, ok := l.copies[v]; ok {
			return value{reg: l.loadKept(from)}
		}
		at := l.address(v.N, l.get(v.Args[0]))
		if len(v.Args) > 1 {
			at.Limit = l.convert(dtype.I64, l.reg(v.Args[1]))
		}
		return value{reg: l.load(v.DType, at)}
	case kernel.Exit:
		return value{reg: l.exits[v.Args[0]][v.N]}
	case kernel.Scan:
		return value{reg: l.scan(v)}
	}
	panic(fmt.Sprintf("lanes: cannot lower %v", v))
}

func (b *builder) load(d dtype.DType, at Address) *Reg {
	return b.unpack(d, b.emit(&Instr{Kind: Load, Wide: at.varies(), At: at}, stored(d), at.varies()))
}

// store takes the value, and perhaps a condition.
func (b *builder) store(d dtype.DType, at Address, args ...*Reg) {
	args[0] = b.pack(d, args[0])
	b.effect(&Instr{Kind: Store, Wide: at.varies() || slices.ContainsFunc(args, isWide), At: at, Args: args})
}

// serialLoop lowers a Loop. A carry is wide if it depends on anything wide that enters the loop.
func (l *lowering) serialLoop(v *kernel.Value) {
	body, inside, entersWide := v.Body, map[*kernel.Value]bool{}, map[*kernel.Value]bool{}
	kernel.Walk([]*kernel.Value{v}, func(w *kernel.Value) {
		inside[w] = true
		for _, arg := range w.Operands() {
			entersWide[arg] = !inside[arg] && l.get(arg).varies()
		}
	})
	wide := kernel.Dependents([]*kernel.Value{v}, func(w *kernel.Value) bool { return entersWide[w] })
	var carries, exits []*Reg
	for i, first := range v.Args[1:] {
		carries = append(carries, l.variable(l.reg(first), wide[body.Carries[i]]))
	}
	l.loop(Repeat, l.integer(0), l.convert(dtype.I64, l.reg(v.Args[0])), func(iteration *Reg) {
		l.set(body.Iteration, l.uniform(iteration))
		for i, carry := range body.Carries {
			carries[i].scope = l.current
			l.set(carry, value{reg: carries[i]})
		}
		l.list(body.Values)
		l.assignAll(carries, l.regs(body.Next))
	})
	if guard := slices.Index(body.Carries, body.Guard); guard >= 0 && !body.Stop {
		repeat := l.current.body[len(l.current.body)-1]
		repeat.Args = append(repeat.Args, carries[guard])
	}
	for w := range inside {
		l.values[w.ID] = value{}
	}
	for _, carry := range carries {
		exits = append(exits, l.copy(carry, carry.Wide))
	}
	l.exits[v] = exits
}

// assignAll changes variables all at once.
func (b *builder) assignAll(variables, values []*Reg) {
	for i, r := range values {
		if r.Mutable && r != variables[i] {
			values[i] = b.copy(r, r.Wide)
		}
	}
	for i, r := range values {
		if r != variables[i] {
			b.assign(variables[i], r)
		}
	}
}
