package fuse

import (
	"slices"

	"github.com/tdsl/tdsl/fuse/internal/index"
	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
)

// A draft is a kernel in the making.
type draft struct {
	*lowerer
	*layout
	tasks    []*task
	row, col *index.Expr
	results  []result

	kernel *kernel.Kernel
	domain kernel.Domain
}

// A result is the sink that writes a task's value, or its partial results, to memory.
type result struct {
	sink *value
	task *task
}

// faultSlot is the buffer number of the fault buffer, until buffers are assigned.
const faultSlot = -1

// These tell a kernel's size arguments apart.
const (
	rowsArgument = iota
	colsArgument
	partColsArgument
	bandRowsArgument
	firstLimit
)

// launch appends the kernel for a group, and then those that finish its deferred reductions.
// main is the note of the kernel whose last step this is, or nil.
func (b *block) launch(tasks []*task, main *note) {
	l, _ := b.arrange(tasks, main != nil)
	now := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return l.roles[t] == late })
	if l.frame.runs == nil {
		l.frame = b.elementwiseFrame(now, l.size)
	}
	b.finished(now...)
	d := b.draft(now, l, dtype.I32)
	if d.overflows {
		d = b.draft(now, l, dtype.I64)
	}
	partials := d.partials()
	launch := &plan.Launch{Kernel: d.kernel, Domain: d.domain}
	touched := d.assignBuffers(partials)
	for _, s := range touched {
		launch.Buffers = append(launch.Buffers, s.id)
	}
	launch.Scalars = d.assignScalars()
	main = d.describe(launch, main)
	b.add(launch, touched...)

	for _, r := range []role{along, across, totalCells, totalRows} {
		var rest []*task
		for _, t := range tasks {
			if partial := partials[t]; partial != nil && l.roles[t] == r {
				b.define(t, b.Reduce(t.def.Monoid, partial, []int{0}))
				b.survey(t)
			} else if l.follows[t] != r {
				continue
			}
			rest = append(rest, t)
		}
		if rest != nil {
			b.launch(rest, main)
		}
	}
}

// draft lowers and schedules tasks, with indices of a given type.
func (b *block) draft(tasks []*task, l *layout, indexType dtype.DType) *draft {
	d := &draft{lowerer: b.newLowerer(newBuilder(index.New(), indexType)), layout: l, tasks: tasks}
	d.row, d.col = d.coordinate(kernel.Row, byRow, l.frame.rows), d.coordinate(kernel.Col, byCol, l.frame.cols)
	d.fit(l.size)
	cell := l.frame.position(d.Algebra, d.row, d.col)
	for _, t := range tasks {
		d.lower(t, cell)
	}
	for _, v := range d.values {
		v.reread = v.Kind == kernel.Load && v.level == byCol && l.frame.rows > 1
	}
	d.domain = kernel.Domain{Rows: l.frame.rows, Cols: l.frame.cols, PartCols: l.frame.cols, BandRows: 1}
	var s kernel.Schedule
	if b.target.GPU {
		s = scheduleGPU(b.target, d.profile(), &d.domain)
		d.annotate(s)
	} else {
		s = scheduleCPU(d.profile(), &d.domain)
	}
	d.fit(d.domain.Rows + s.BlockRows()*d.domain.BandRows)
	d.fit(d.domain.Cols + d.domain.PartCols)
	d.kernel = d.place(s)
	return d
}

func (d *draft) lower(t *task, cell *index.Expr) {
	r, position, level := d.roles[t], cell, byRow|byCol
	if r == perRow || r == totalRows {
		position, level = d.row, byRow
	}
	x, target := d.work(t, position)
	sink := kernel.Value{Kind: kernel.Store, DType: t.node.DType, Monoid: t.def.Monoid}
	switch {
	case r == across:
		sink.Kind = kernel.Across
		d.write(t, sink, level, nil, x)
		return
	case t.kind == scatter:
		sink.Kind = kernel.Atomic
	case t.kind == scan:
		x = d.scan(t, x)
	case r == along || r == totalCells:
		x, target, level = d.sweeping(kernel.Reduce, t, x), d.row, byRow
	}
	if !d.deferred(r) {
		d.members[t.node] = x
	} else if d.split {
		part := d.shared(kernel.Value{Kind: kernel.Part, DType: d.index})
		part.level = byRow
		d.write(t, sink, level, nil, d.arithmetic(kernel.Offset, d.arithmetic(kernel.Scale, part, d.rowCount()), d.compute(d.row)), x)
		return
	}
	if d.deferred(r) || d.block.readers[t.node] > 0 || isAssembly(t.node) {
		d.write(t, sink, level, target, d.compute(target), x)
	}
}

func (d *draft) write(t *task, sink kernel.Value, l level, place *index.Expr, args ...*value) {
	if sink.Kind == kernel.Store {
		sink.Monoid = 0
	}
	v := d.fresh(sink, args...)
	v.level, v.place = l, place
	d.results = append(d.results, result{v, t})
}

// sweeping makes a value that accumulates over a sweep.
func (d *draft) sweeping(kind kernel.Kind, t *task, args ...*value) *value {
	v := d.shared(kernel.Value{Kind: kind, DType: t.node.DType, Monoid: t.def.Monoid}, args...)
	v.level = byRow | byCol
	return v
}

func (d *draft) scan(t *task, x *value) *value {
	if d.block.target.GPU && threadsShareScan(d.frame) {
		return d.sweeping(kernel.Scan, t, x, d.sweeping(kernel.Prefix, t, x))
	}
	return d.sweeping(kernel.Scan, t, x)
}

// rowCount is the number of rows. The outermost extent is the likeliest to change, so it is never in the code.
func (d *draft) rowCount() *value {
	if d.frame.rows == 1 {
		return d.builder.size(1)
	}
	return d.sizeArgument(rowsArgument, d.frame.rows)
}

// partials makes the arrays in which deferred reductions leave their partial results, one set in each row.
func (d *draft) partials() map[*task]*graph.Node {
	partials := map[*task]*graph.Node{}
	for _, t := range d.tasks {
		r, sets := d.roles[t], d.domain.Parts()
		switch {
		case !d.deferred(r):
			continue
		case r == across:
			sets = d.kernel.Schedule.Bands(d.domain)
		case r != along:
			sets *= d.domain.Rows
		}
		partials[t] = d.block.Input(t.node.DType, array.Shape{sets, t.node.Size()})
		partials[t].Name = "partial"
		d.block.readers[partials[t]] = 1
	}
	return partials
}

// elementwiseFrame folds elementwise work into a table.
func (b *block) elementwiseFrame(tasks []*task, size int) frame {
	cols := size
	for _, t := range tasks {
		if !b.target.GPU {
			cols = index.GCD(cols, t.period)
		}
	}
	if cols < minCPURun {
		cols = size
	}
	for _, t := range tasks {
		for _, r := range t.reads {
			if run := transposedRun(r.at); run >= minTileSide && size%run == 0 && isMajor(r.source.Size(), size) && t.kind != scatter {
				cols = run
			} else if n := r.source.Size(); n > cachedSize && n < size && size%n == 0 && r.at == b.algebra.Mod(b.position(size), n) {
				cols = n // a broadcast row that is too long for the cache: a tile reads its piece once for several rows
			}
		}
	}
	return plainFrame(size/cols, cols)
}

// transposedRun is the distance between the positions that read neighbouring elements, if the positions between
// them read elements far apart. Otherwise it is 0.
func transposedRun(at *index.Expr) int {
	run, strided := 0, false
	for _, t := range at.Terms {
		x := t.Atom
		if x.IsRem && len(x.Of.Terms) == 1 && x.Of.Terms[0].Of != nil {
			x = x.Of.Terms[0].Atom
		}
		switch stride := max(t.Times, -t.Times); {
		case x.Of == nil:
		case x.IsRem:
			strided = strided || stride > 1
		case stride == 1:
			run = x.By
		}
	}
	if !strided {
		return 0
	}
	return run
}
