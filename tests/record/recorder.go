package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tdsl/tdsl/fuse"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/plan"
)

// A recorder is a backend that computes nothing, and writes down the plan of each job that it is asked to explain.
type recorder struct {
	device
	planner *fuse.Planner
	text    bytes.Buffer
	sources []string // of the kernels in text
}

func (r *recorder) Explain(job backend.Job) (backend.Explanation, error) {
	result := r.planner.Explain(r.planner.Structure(job))
	fmt.Fprintf(&r.text, "%d kernels\n%s\n%v%v\n", result.Kernels, result.Report, result.Plan, result.Faults)
	plan.Walk(result.Steps, func(step plan.Step) {
		if launch, ok := step.(*plan.Launch); ok {
			source := r.source(launch.Kernel)
			fmt.Fprintf(&r.text, "\n// %+v\n%s", launch.Domain, source)
			r.sources = append(r.sources, source)
		}
	})
	return backend.Explanation{}, errors.Join(plan.Verify(result.Plan), plan.VerifyKernels(result.Plan, r.target))
}

func (r *recorder) Run(_ context.Context, job backend.Job) ([]backend.Buffer, error) {
	outputs := make([]backend.Buffer, len(job.Outputs))
	for i, n := range job.Outputs {
		outputs[i] = nothing(n.Bytes())
	}
	return outputs, nil
}

func (*recorder) Upload(size int, _ io.Reader) (backend.Buffer, error) { return nothing(size), nil }
func (*recorder) Constant(data []byte) (backend.Buffer, error)         { return nothing(len(data)), nil }
func (*recorder) Sync() error                                          { return nil }
func (*recorder) Stats() backend.Stats                                 { return backend.Stats{} }

func (*recorder) Download(backend.Buffer, io.Writer) error {
	return errors.New("a recorded program cannot read an array")
}

// A nothing is a buffer of so many bytes, with no memory behind it.
type nothing int

func (n nothing) Size() int  { return int(n) }
func (nothing) Retain()      {}
func (nothing) Release()     {}
func (nothing) Shared() bool { return false }
