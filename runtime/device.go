package runtime

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/target"
)

// A Device is the CPU or a GPU. It is safe for concurrent use.
type Device struct {
	description
	machine  machine
	pool     *pool
	link     *link    // nil without other ranks
	strict   bool     // poison memory as it is handed out, verify each plan, and check aliases in each run
	profile  *profile // nil unless asked for
	progress func(label string, iteration, count int)

	users    atomic.Int32 // the goroutines that are running a plan, or waiting for one
	isShared atomic.Bool  // there have been several at once

	launches atomic.Int64
	programs sync.Map // the set of *Program that hold resources

	gate   sync.RWMutex // each call holds it for reading; Close takes it for good
	closed atomic.Bool
	once   sync.Once
}

// ErrClosed is the error for any use of a Device or a Program after its Close.
var ErrClosed = errors.New("the device or program is closed")

func newDevice(m machine, options Options) *Device {
	d := &Device{description: m.describe(), machine: m, strict: os.Getenv("TDSL_STRICT") == "1"}
	if options.Deterministic {
		d.target.Features |= target.Deterministic
	}
	limit := d.memory
	if options.Memory != 0 {
		limit = min(limit, options.Memory)
	}
	d.pool = newPool(m, d.name, limit)
	if g, ok := m.(*gpu); ok {
		g.releaseIdle, g.isStrict = d.pool.trim, d.strict
	}
	d.progress = options.Progress
	if options.Profile {
		d.profile = &profile{timings: map[[2]string]*Timing{}}
	}
	return d
}

// Name is cpu, cuda:N or hip:N.
func (d *Device) Name() string { return d.name }

// Hardware says what the device is, for people: "NVIDIA H100 80GB HBM3", or "8 cores".
func (d *Device) Hardware() string { return d.hardware }

// Target describes the device to the planner.
func (d *Device) Target() target.Target { return d.target }

// Source is the code that the device generates for a kernel.
func (d *Device) Source(k *kernel.Kernel) string { return d.machine.source(k) }

// Stats reads the device's counters.
func (d *Device) Stats() backend.Stats {
	stats := d.pool.stats()
	stats.Compiles, stats.Launches = d.machine.compiles(), int(d.launches.Load())
	stats.CompilerStats, stats.LimitBytes = d.machine.compilerStats(), d.pool.limit
	if g, ok := d.machine.(*gpu); ok {
		stats.Baselines = int(g.baselines.Load())
	}
	return stats
}

// enter starts a call, which Close will wait for. If it succeeds, leave must follow.
func (d *Device) enter() error {
	if !d.gate.TryRLock() {
		return ErrClosed
	}
	err := d.machine.err()
	if err != nil {
		d.leave()
	}
	return err
}

func (d *Device) leave() { d.gate.RUnlock() }

// arrive counts a user of the device, until it calls depart.
func (d *Device) arrive() {
	if d.users.Add(1) > 1 && !d.isShared.Load() {
		d.isShared.Store(true)
	}
}

func (d *Device) depart() { d.users.Add(-1) }

func (d *Device) within(call func() error) error {
	if err := d.enter(); err != nil {
		return err
	}
	defer d.leave()
	return call()
}

// Upload makes a buffer of the next size bytes of r.
func (d *Device) Upload(size int, r io.Reader) (backend.Buffer, error) {
	if err := d.enter(); err != nil {
		return nil, err
	}
	defer d.leave()
	b, err := d.upload(size, r)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (d *Device) upload(size int, r io.Reader) (*buffer, error) {
	b, err := d.allocate(size)
	if err != nil {
		return nil, err
	}
	defer b.Release()
	if err := d.machine.upload(b.span, r); err != nil {
		return nil, err
	}
	b.Retain()
	return b, nil
}

// Download writes all of a buffer to w, once the work that fills it is done.
func (d *Device) Download(from backend.Buffer, w io.Writer) error {
	d.arrive()
	defer d.depart()
	return d.within(func() error {
		b, err := d.own(from)
		if err != nil {
			return err
		}
		return d.machine.download(b.span, w, nil)
	})
}

// Sync waits for all work in flight.
func (d *Device) Sync() error {
	d.arrive()
	defer d.depart()
	return d.within(d.machine.sync)
}

// Trim gives the pool's idle memory back to the system.
func (d *Device) Trim() error {
	return d.within(func() error {
		d.pool.trim()
		return d.machine.err()
	})
}

// PrepareExit is for a command that is about to exit, which frees the device sooner than Close would. It kills the
// compilers that run in the background, once those have had a moment for code that many earlier runs went without.
// A GPU's compiler is left to finish.
func (d *Device) PrepareExit(ctx context.Context) {
	d.machine.finishOverdue(ctx)
	d.machine.stopCompilers()
}

// Close stops loops and compilers, waits for other calls, and frees everything, buffers and programs included.
// Releasing or closing any of them afterwards does no harm, and nor does a second Close.
func (d *Device) Close() error {
	var err error
	d.once.Do(func() {
		d.closed.Store(true)
		d.machine.stopCompilers() // before the gate, since a call may be waiting for one
		d.gate.Lock()
		err = d.machine.sync()
		for p := range d.programs.Range {
			p.(*Program).dispose()
		}
		d.Disconnect()
		d.pool.close()
		d.machine.close()
	})
	return err
}

// readFull fills a slice. It never returns io.EOF, which a caller could mistake for a proper end of the data.
func readFull(r io.Reader, into []byte) error {
	_, err := io.ReadFull(r, into)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}
