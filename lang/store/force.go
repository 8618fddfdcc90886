package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/value"
)

// A purpose says what a force may do besides computing.
type purpose uint8

const (
	computeOnly    purpose = iota // nothing
	computeAndFree                // overwrite the arrays that die, and free the dead
	clearBacklog                  // that too; and since the program asked for nothing, a bad index waits for the read that needs it
)

// A force is one job on its way to the backend. It finds out what will die by letting each node that it is going to
// store let go of its operands ahead of time. If the job fails, they take hold of them again.
type force struct {
	*Store
	touched []*entry // all that the job reads or computes
	kept    []*entry // what it will store
	held    []*entry // what the force has a reference to
}

// force stores the wanted nodes. It also computes read, unless that is nil, and gives a reference to its elements.
func (s *Store) force(wanted []*graph.Node, read *graph.Node, why purpose) backend.Buffer {
	s.requests++
	s.countRoots()
	s.cutStored()
	f := &force{Store: s}
	defer f.finish()
	wanted = append(wanted, s.Outstanding()...)
	f.touchAll(wanted, read)
	if s.mode != differentiating {
		small := append(f.readersOfUpdated(), s.viewsOfAbandoned()...)
		f.touch(small)
		wanted = append(wanted, small...)
	}
	if pieces := f.split(); pieces != nil {
		f.untouch()
		for _, piece := range pieces {
			s.runPiece(piece, why)
		}
		if wanted = slices.DeleteFunc(wanted, s.IsStored); len(wanted) == 0 && read == nil {
			return nil
		}
		f.touchAll(wanted, read)
	}
	return f.compute(wanted, read, why)
}

// compute runs the job that has been touched, and gives a reference to the elements of read, unless that is nil.
func (f *force) compute(wanted []*graph.Node, read *graph.Node, why purpose) backend.Buffer {
	s := f.Store
	frees := why != computeOnly && s.mode != differentiating
	if frees {
		s.freeDead()
	}
	f.choose(wanted, read)

	outputs := sortedByID(value.Each(f.kept, func(e *entry) *graph.Node { return e.node }))
	keepsRead := read != nil && s.nodes.entries.get(read).kept
	if read != nil && !keepsRead {
		outputs = append(outputs, read)
	}
	job := backend.Job{Outputs: outputs, Stored: s.bufferOf}
	if frees {
		job.Dying = func(n *graph.Node) bool { return !s.nodes.isLive(n) }
	}
	f.untouch()
	results := f.run(job, why)
	if frees {
		s.sweep()
	}
	s.nodes.forcedAt, s.nodes.fresh = s.graph.NextID(), backlog{}
	if read == nil {
		return nil
	}
	buffer := results[slices.Index(outputs, read)]
	if keepsRead {
		buffer.Retain()
	}
	return buffer
}

// hold keeps e alive until the force is over.
func (f *force) hold(e *entry) {
	f.nodes.hold(e)
	f.held = append(f.held, e)
}

func (f *force) touchAll(wanted []*graph.Node, read *graph.Node) {
	if read != nil {
		f.touch([]*graph.Node{read})
	}
	f.touch(wanted)
}

// touch adds outputs to the job, with all that they need, and uploads the constants among that.
func (f *force) touch(outputs []*graph.Node) {
	checkComputable(outputs)
	work := value.Each(outputs, f.nodes.entry)
	for _, e := range work {
		f.hold(e)
	}
	for len(work) > 0 {
		e := work[len(work)-1]
		if work = work[:len(work)-1]; e.touched {
			continue
		}
		e.touched, f.touched = true, append(f.touched, e)
		f.nodes.visits++
		switch {
		case e.buffer != nil:
		case e.node.Kind == graph.Input:
			f.upload(e.node)
		default:
			for i := range e.operands {
				work = append(work, e.operands[i].operand)
			}
		}
	}
}

// untouch forgets what the job touches. Its outputs stay held.
func (f *force) untouch() {
	for _, e := range f.touched {
		e.touched = false
	}
	f.touched = nil
}

// run runs the job, and stores the outputs that are kept. If it fails it stores nothing, unless the job has overwritten
// an input or is clearing the backlog: then the outputs that it could not compute are spoiled, and give the error
// whenever they are read.
func (f *force) run(job backend.Job, why purpose) []backend.Buffer {
	results, err := f.backend.Run(f.Context, job)
	bad, isIndex := errors.AsType[*backend.IndexError](err)
	if isIndex {
		place := *bad.Check // cutting the node would erase it
		bad.Check = &place
	}
	for i, buffer := range results {
		switch e := f.nodes.entries.get(job.Outputs[i]); {
		case e.kept && (err == nil || isIndex && (bad.Overwrote || why == clearBacklog)):
			f.store(e, buffer, err)
		case err != nil && buffer != nil:
			buffer.Release()
		}
	}
	if f.cutStored(); !isIndex || why != clearBacklog {
		value.Check(err)
	}
	return results
}

// finish undoes what the force did to the counts, however it has ended. A node that has been cut has no operands to
// take hold of again.
func (f *force) finish() {
	for _, e := range f.kept {
		e.kept = false
		f.nodes.attach(e)
	}
	f.untouch()
	for _, e := range f.held {
		f.nodes.release(e)
	}
}

// store gives a node the buffer that a job has computed for it. If that is nil, the node is spoiled by an error.
func (s *Store) store(e *entry, buffer backend.Buffer, err error) {
	if s.history.uncut = append(s.history.uncut, e.node); buffer == nil {
		e.spoiled, s.unbuffered = err, true
		return
	}
	s.fill(e, buffer)
	s.lastSweep.bytesSince += e.node.Bytes()
}

func checkComputable(outputs []*graph.Node) {
	if slices.ContainsFunc(outputs, func(n *graph.Node) bool { return n.Open }) {
		value.Failf("this needs the value of an array, but under vmap each lane has its own, as has each iteration of a staged loop, " +
			"and source knows only its shape: keep it as an array, and use the result afterwards")
	}
}

// upload sends a constant to the device. The host keeps its copy only of a small one.
func (s *Store) upload(n *graph.Node) {
	e := s.nodes.entries.get(n)
	if e == nil || e.constant == nil && e.spoiled == nil {
		value.Failf("this array has been freed: no variable held it")
	}
	value.Check(e.spoiled)
	buffer, err := s.backend.Constant(e.constant.Data)
	value.Check(err)
	if s.fill(e, buffer); n.Bytes() > smallBytes {
		e.constant = nil
	}
}

func byID(a, b *graph.Node) int { return cmp.Compare(a.ID, b.ID) }

// sortedByID puts nodes in an order that follows from the program, so that equal work makes equal plans, and drops repeats.
func sortedByID(nodes []*graph.Node) []*graph.Node {
	slices.SortFunc(nodes, byID)
	return slices.Compact(nodes)
}

// sortEntries puts entries in the order of their IDs, in which operands come before their users.
func sortEntries(entries []*entry) {
	type keyed struct { // so that sorting follows no pointers
		id int
		*entry
	}
	list := value.Each(entries, func(e *entry) keyed { return keyed{e.node.ID, e} })
	slices.SortFunc(list, func(a, b keyed) int { return a.id - b.id })
	for i, k := range list {
		entries[i] = k.entry
	}
}
