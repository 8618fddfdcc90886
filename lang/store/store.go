// Package store keeps the elements of arrays: it computes pending nodes when their values are needed, decides which
// results to keep, and frees device memory as soon as the program cannot reach it. It is not API.
//
// # Terms
//
// A node is stored if the store has its elements, and pending otherwise. To force a node is to send the backend one
// job that computes it (force.go). A stored node is then cut from its operands, which lets them die.
//
// # Roots
//
// The store knows what the program can reach, because the interpreter keeps all its values in containers of this
// package: a [Scope] or a [Stack] (roots.go). An array that a variable reaches is named. One that only an unfinished
// expression reaches is held. Both are live, with all that they are computed from. Anything else may be freed by the
// methods that say so.
//
// # Cost
//
// Liveness is kept by deferred reference counting. An assignment only notes that a root has changed. When the counts
// are needed, the changes are applied: through the pieces of tuples that are new (roots.go), and on through the
// operands of nodes (entry.go). Values and graphs have no cycles, so the counts are exact. A force therefore costs
// what its job touches plus what has changed since the last one, however much else is alive, and a node that dies
// young is never counted at all.
//
// Errors travel as panics, as package value describes. A Store is for one goroutine.
package store

import (
	"bytes"
	"context"
	"io"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/lang/value"
)

// A Store holds the elements of the nodes of one graph.
type Store struct {
	Context context.Context // ends the jobs that the store runs

	graph   *graph.Graph
	backend backend.Backend
	roots   roots
	nodes   table
	mode    mode
	history history
	token   *Stack // see Token

	requests    int  // see Requests
	unbuffered  bool // some Input may have no buffer: it is a constant, or spoiled, or freed
	bufferBytes int
	lastSweep   sweepState
}

// New returns an empty store for the nodes of a graph.
func New(g *graph.Graph, b backend.Backend) *Store {
	return &Store{Context: context.Background(), graph: g, backend: b, roots: roots{stacks: make([]*Stack, 0, 8)}}
}

// Backend is the device on which the store computes.
func (s *Store) Backend() backend.Backend { return s.backend }

// Close releases all device memory. The arrays that were stored can no longer be read.
func (s *Store) Close() {
	for e := range s.nodes.entries.all() {
		s.empty(e)
	}
}

// Requests counts the times that the elements of an array have been asked of the device.
func (s *Store) Requests() int { return s.requests }

// Visits counts the edges between nodes, and the pieces of values, that the store has visited. Tests measure cost by it.
func (s *Store) Visits() int { return s.nodes.visits }

// IsStored reports whether n needs no computing.
func (s *Store) IsStored(n *graph.Node) bool {
	return n.Kind == graph.Input || len(s.history.uncut) > 0 && s.bufferOf(n) != nil
}

// bufferOf gives the buffer that the store has for n, or nil.
func (s *Store) bufferOf(n *graph.Node) backend.Buffer {
	if e := s.nodes.entries.get(n); e != nil {
		return e.buffer
	}
	return nil
}

// Constant makes an array of host data, which must not change afterwards. It goes to the device when a job needs it.
func (s *Store) Constant(a *array.Array) *graph.Node {
	switch {
	case len(a.Data) == 0:
		return s.graph.Fill(a.DType, a.Shape, 0)
	case len(a.Shape) == 0 && a.DType.IsComplex():
		parts := a.Parts()
		return s.graph.Complex(s.graph.Const(parts.DType, parts.At(0)), s.graph.Const(parts.DType, parts.At(1)))
	case len(a.Shape) == 0:
		return s.graph.Const(a.DType, a.At(0))
	}
	e := s.newInput(a.DType, a.Shape)
	e.constant, s.unbuffered = a, true
	s.lastSweep.bytesSince += len(a.Data)
	return e.node
}

// Adopt makes an array of device memory. The store takes a reference of its own, and so never overwrites the buffer
// while the caller has one.
func (s *Store) Adopt(d dtype.DType, shape array.Shape, buffer backend.Buffer) *graph.Node {
	buffer.Retain()
	e := s.newInput(d, shape)
	s.fill(e, buffer)
	s.lastSweep.bytesSince += e.node.Bytes()
	return e.node
}

// Upload makes an array of the elements that r gives, in row-major order.
func (s *Store) Upload(d dtype.DType, shape array.Shape, r io.Reader) (*graph.Node, error) {
	if shape.Size() == 0 {
		return s.graph.Fill(d, shape, 0), nil
	}
	buffer, err := s.backend.Upload(shape.Size()*d.Size(), r)
	if err != nil {
		return nil, err
	}
	defer buffer.Release()
	return s.Adopt(d, shape, buffer), nil
}

// newInput makes an Input that the next sweep will free, unless a root reaches it by then.
func (s *Store) newInput(d dtype.DType, shape array.Shape) *entry {
	e := s.nodes.entry(s.graph.Input(d, shape))
	s.nodes.dying = append(s.nodes.dying, e)
	return e
}

// fill gives an entry a buffer, and takes over one reference to it.
func (s *Store) fill(e *entry, buffer backend.Buffer) {
	e.buffer = buffer
	s.bufferBytes += e.node.Bytes()
	s.nodes.classify(e)
}

// empty frees the elements of an entry.
func (s *Store) empty(e *entry) {
	if e.buffer != nil {
		e.buffer.Release()
		s.bufferBytes -= e.node.Bytes()
	}
	e.elements, s.unbuffered = elements{}, true
}

// Read copies an array to the host. It frees and overwrites nothing, so the caller may have other nodes in hand that
// no root reaches. Do not modify the result.
func (s *Store) Read(n *graph.Node) *array.Array { return s.read(n, computeOnly) }

// ReadAndFree is Read for a caller whose values are all in roots. It overwrites the arrays that die, and frees the dead.
func (s *Store) ReadAndFree(n *graph.Node) *array.Array { return s.read(n, computeAndFree) }

func (s *Store) read(n *graph.Node, why purpose) *array.Array {
	if e := s.nodes.entries.get(s.underlying(n)); e != nil && e.constant != nil {
		return &array.Array{DType: n.DType, Shape: n.Shape, Data: e.constant.Data}
	}
	if element, ok := n.Splat(); ok && n.Size() <= 1 {
		a := array.New(n.DType, n.Shape)
		for i := range n.Size() {
			a.Set(i, element)
		}
		return a
	}
	if part := s.readPart(n); part != nil {
		return part
	}
	buffer := s.buffer(n, why)
	defer buffer.Release()
	return s.download(n, buffer)
}

func (s *Store) download(n *graph.Node, buffer backend.Buffer) *array.Array {
	s.graph.Reserve(n.Bytes())
	data := bytes.NewBuffer(make([]byte, 0, n.Bytes()))
	value.Check(s.backend.Download(buffer, data))
	return &array.Array{DType: n.DType, Shape: n.Shape, Data: data.Bytes()}
}

// Download streams an array's elements, in row-major order. It frees nothing.
func (s *Store) Download(n *graph.Node, w io.Writer) error {
	if n.Size() == 0 {
		return nil
	}
	buffer := s.Buffer(n)
	defer buffer.Release()
	return s.backend.Download(buffer, w)
}

// Buffer computes n, and gives a reference to its elements that the caller must release. It frees nothing.
func (s *Store) Buffer(n *graph.Node) backend.Buffer { return s.buffer(n, computeOnly) }

func (s *Store) buffer(n *graph.Node, why purpose) backend.Buffer {
	s.requests++
	n = s.underlying(n)
	if buffer := s.bufferOf(n); buffer != nil {
		buffer.Retain()
		return buffer
	}
	return s.force(nil, n, why)
}

// underlying looks through the views of n that leave its bytes as they are.
func (s *Store) underlying(n *graph.Node) *graph.Node {
	for !s.IsStored(n) && (n.Kind == graph.Reshape || n.Kind == graph.Mark || n.Kind == graph.Detach) {
		n = n.Args[0]
	}
	return n
}

// Compute stores arrays, or the bases of those that are views. Like ReadAndFree, it frees what no root reaches.
func (s *Store) Compute(arrays []*graph.Node) { s.ComputeInputs(arrays, nil) }

// ComputeInputs is Compute for what a function is about to read. It stores the arguments, and those of the captured
// arrays that are worth storing.
func (s *Store) ComputeInputs(arguments, captured []*graph.Node) {
	wanted := s.Backing(arguments)
	for _, n := range s.Backing(captured) {
		if !n.Open && !s.isHuge(n) {
			wanted = append(wanted, n)
		}
	}
	if len(wanted) > 0 {
		s.force(wanted, nil, computeAndFree)
	}
}

// ComputeNamed stores the named arrays that are pending and worth storing, and frees all that no root reaches.
func (s *Store) ComputeNamed() {
	s.computeNamed(computeAndFree)
	s.Collect()
}

func (s *Store) computeNamed(why purpose) {
	s.countRoots()
	var wanted []*graph.Node
	for _, e := range s.nodes.named.list() {
		if n := s.backingOf(e.node, s.nodes.isNamed); n == nil {
			s.nodes.named.set(e, false) // it will never need storing again
		} else if !s.isHuge(n) {
			wanted = append(wanted, n)
		}
	}
	if wanted = append(wanted, s.viewsOfAbandoned()...); len(wanted) > 0 {
		s.force(wanted, nil, why)
	}
}
