package library_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/runtime"
	"github.com/tdsl/tdsl/tests/emulator"
	_ "github.com/tdsl/tdsl/tests/strict"
)

func hasRealGPU() bool {
	return strings.HasPrefix(os.Getenv("TDSL_DEVICE"), "cuda") && !emulator.Active()
}

// onGPU runs body, without cuBLAS, on the GPU that TDSL_DEVICE names, or else on an emulated one. That has few
// multiprocessors, so that small problems take the paths that large ones take on hardware.
func onGPU(t *testing.T, body func(t *testing.T, device *runtime.Device)) {
	t.Setenv("TDSL_CUBLAS", "none")
	run := func(t *testing.T) { body(t, open(t)) }
	if hasRealGPU() {
		run(t)
	} else {
		emulator.Run(t, emulator.Config{Multiprocessors: 2}, run)
	}
}

func open(t testing.TB) *runtime.Device {
	device, err := runtime.Open(runtime.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, device.Close()) })
	return device
}

// A job is one step, loaded. Its buffers are its operands, in order, and then its result.
type job struct {
	testing.TB
	device  *runtime.Device
	program *runtime.Program
	inputs  []backend.Buffer
}

func load(t testing.TB, device *runtime.Device, step plan.Step, resultBytes int, operands ...*array.Array) job {
	j := job{TB: t, device: device}
	p := &plan.Plan{Steps: []plan.Step{step}, Outputs: []plan.BufferID{plan.BufferID(len(operands))}}
	for i, operand := range operands {
		input, err := device.Upload(len(operand.Data), bytes.NewReader(operand.Data))
		require.NoError(t, err)
		t.Cleanup(input.Release)
		j.inputs = append(j.inputs, input)
		p.Inputs = append(p.Inputs, plan.BufferID(i))
		p.Buffers = append(p.Buffers, plan.Buffer{Class: plan.Input, Bytes: len(operand.Data)})
	}
	p.Buffers = append(p.Buffers, plan.Buffer{Class: plan.Output, Bytes: resultBytes})
	var err error
	j.program, err = device.Load(p)
	require.NoError(t, err)
	t.Cleanup(j.program.Close)
	return j
}

func (j job) run() backend.Buffer {
	outputs, _, err := j.program.Run(j.Context(), j.inputs, nil)
	require.NoError(j, err)
	return outputs[0]
}

// into runs the job and copies its result to an array.
func (j job) into(result *array.Array) *array.Array {
	output := j.run()
	defer output.Release()
	require.NoError(j, j.device.Download(output, bytes.NewBuffer(result.Data[:0])))
	return result
}

// measure times a warm job.
func (j job) measure(b *testing.B) {
	j.run().Release()
	require.NoError(b, j.device.Sync())
	b.ResetTimer()
	for range b.N {
		j.run().Release()
	}
	require.NoError(b, j.device.Sync())
	b.StopTimer()
}

func openToMeasure(b *testing.B) *runtime.Device {
	if !hasRealGPU() {
		b.Skip("it needs a GPU and TDSL_DEVICE=cuda")
	}
	return open(b)
}
