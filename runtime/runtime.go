// Package runtime owns a device's memory and runs plans on it. It is not API.
//
// A Device is a memory pool and a machine: the CPU, where a step has finished when its call returns, or a GPU, where it
// has only been queued. What the two have in common is written once, over the machine interface.
//
// A GPU has a main stream, which all goroutines share. A buffer is released only after its last use has been queued, so
// whatever its next owner queues comes later, and the pool can hand it out again at once, with no event and no wait.
// The price is that small kernels from different goroutines do not overlap. Long plans do: see gpu_aside.go.
//
// Load does everything that can be done once for a plan. Run allocates all the memory that the plan needs, so that a
// refusal changes nothing, writes the addresses where prebuilt launches read them, and goes down the list.
package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/runtime/cuda"
	"github.com/tdsl/tdsl/runtime/ranks"
)

// Options choose a device and set its limits.
type Options struct {
	Device        string       // auto, cpu, cuda, cuda:N, hip or hip:N; if empty, TDSL_DEVICE, or else auto
	Memory        int          // the most bytes that the pool may reserve; if 0, all that the device has
	TF32          bool         // f32 matrix products may round their operands to ten bits
	Deterministic bool         // float scatters give the same bits on every run
	Profile       bool         // time every step: see Device.Profile
	Warn          func(string) // told when auto passes over a GPU, and when cuBLAS or the C compiler first fails; may be nil

	// Ranks, if not nil, are the processes with which collectives are exchanged. They must all open their devices together.
	Ranks *ranks.Group

	// Progress, if not nil, is told every so often how far a plan's outermost Loop has come. In the last call for a
	// loop, the iteration equals the count.
	Progress func(label string, iteration, count int)
}

// A machine is what differs between devices.
type machine interface {
	allocator
	describe() description
	source(*kernel.Kernel) string
	// err returns the failure that made the machine unusable, if one has.
	err() error

	upload(to span, r io.Reader) error
	// download calls meanwhile, unless it is nil, before it waits. It does not wait for the work that meanwhile queues.
	download(from span, w io.Writer, meanwhile func() error) error
	copy(to, from span) error
	fill(to span, value byte) error
	sync() error

	// preparer sets about a plan, given how many times a run carries out each step that is not a Loop.
	preparer(p *plan.Plan, times map[plan.Step]int) (preparer, error)
	// loop gives the function that runs a Loop in an execution.
	loop(e *execution, step *plan.Loop, body []action) func() error
	// run carries out an execution's actions.
	run(e *execution, actions []action) error
	// measure runs an action to its end, and returns the time that the device spent on it.
	measure(run func() error) (time.Duration, error)

	compiles() int
	compilerStats() backend.CompilerStats
	// finishOverdue and stopCompilers are for compilers that run in the background: see Device.PrepareExit.
	finishOverdue(context.Context)
	stopCompilers()
	close()
}

// A preparer compiles one of a plan's steps. It is called for several at once.
type preparer func(plan.Step, *task) error

type description struct {
	name, hardware string
	target         target.Target
	memory         int
}

// ErrDeviceName is wrapped by the error for a device name that is not one of the accepted forms.
var ErrDeviceName = errors.New("use auto, cpu, cuda, cuda:N, hip or hip:N")

// Open opens a device. It fails if a device was asked for by name and cannot be used.
func Open(options Options) (*Device, error) {
	if options.Memory < 0 {
		return nil, fmt.Errorf("the memory limit is negative: %d", options.Memory)
	}
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	m, err := choose(cmp.Or(options.Device, os.Getenv("TDSL_DEVICE"), "auto"), options)
	if err != nil {
		return nil, err
	}
	d := newDevice(m, options)
	if options.Ranks != nil {
		if d.link, err = newLink(m, options); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return d, nil
}

func choose(name string, options Options) (machine, error) {
	switch name {
	case "cpu":
		return newProcessor(options), nil
	case "auto":
		return chooseAuto(options), nil
	}
	prefix, digits, isNumbered := strings.Cut(name, ":")
	number, err := strconv.ParseUint(digits, 10, 16)
	i := slices.IndexFunc(vendors, func(v *vendor) bool { return v.name == prefix })
	if i < 0 || isNumbered && err != nil {
		return nil, fmt.Errorf("unknown device %q: %w", name, ErrDeviceName)
	}
	ordinal := int(number)
	if !isNumbered {
		ordinal = localGPU(vendors[i], options)
	}
	g, err := openGPU(vendors[i], ordinal, options)
	if err != nil {
		return nil, fmt.Errorf("device %s is not available: %w", name, err)
	}
	return g, nil
}

// chooseAuto leaves AMD's GPUs alone, since that path has not run on hardware.
func chooseAuto(options Options) machine {
	g, err := openGPU(&nvidia, localGPU(&nvidia, options), options)
	if err == nil {
		if err = g.noCompiler; err == nil {
			err = g.checkFree()
		}
		if err == nil {
			return g
		}
		g.close()
	}
	if !errors.Is(err, cuda.ErrNoDriver) && !errors.Is(err, cuda.ErrNoGPU) {
		options.Warn("using the CPU, since the GPU is not available: " + err.Error())
	}
	return newProcessor(options)
}
