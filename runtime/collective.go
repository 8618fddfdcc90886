package runtime

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/runtime/cuda"
	"github.com/tdsl/tdsl/runtime/ranks"
)

// A link joins a device to those of the other ranks.
type link struct {
	group *ranks.Group
	// move carries out a collective on which the ranks have agreed.
	move  func(e *execution, step *plan.Collective) error
	route string // for people

	communicator *cuda.Communicator // once a collective has needed NCCL
}

// Route says how collectives travel between devices, or is empty if there are no other ranks.
func (d *Device) Route() string {
	if d.link == nil {
		return ""
	}
	return d.link.route
}

// Ranks gives this process's rank, and the number of ranks. Both are 0 if the device was opened without any.
func (d *Device) Ranks() (own, count int) {
	if d.link == nil {
		return 0, 0
	}
	return d.link.group.Rank(), d.link.group.Size()
}

// localGPU is the GPU that a rank takes unless it names one.
func localGPU(v *vendor, options Options) int {
	if options.Ranks == nil {
		return 0
	}
	return options.Ranks.Local % max(v.count(), 1)
}

// newLink has the ranks settle on a route. They use NCCL if each has it, and has a GPU to itself.
func newLink(m machine, options Options) (*link, error) {
	l := &link{group: options.Ranks, route: "MPI"}
	g, onGPU := m.(*gpu)
	var nccl *cuda.NCCL
	offer := "!it is on the CPU"
	if onGPU {
		host, _ := os.Hostname()
		bus, err := g.device.BusID()
		if err == nil {
			nccl, err = g.toolkit.findNCCL()
		}
		if offer = g.vendor.name + " " + host + " " + bus; err != nil {
			offer = "!" + err.Error()
		}
	}
	offers, err := l.group.Poll(context.Background(), offer)
	switch obstacle := obstacleToNCCL(offers); {
	case err != nil:
		return nil, err
	case !onGPU:
		l.move = func(e *execution, s *plan.Collective) error {
			return l.group.Exchange(s, e.spans[s.To].host, e.spans[s.From].host)
		}
	case obstacle == "":
		l.route = nccl.Title + " " + nccl.Version
		l.move = func(e *execution, s *plan.Collective) error { return l.betweenGPUs(g, nccl, e, s) }
	default:
		l.route = "MPI, through the host's memory, because " + obstacle
		l.move = func(e *execution, s *plan.Collective) error { return l.throughHost(g, e, s) }
		if l.group.Rank() == slices.IndexFunc(offers, func(offer string) bool { return offer != "!it is on the CPU" }) {
			options.Warn("collectives go by " + l.route)
		}
	}
	return l, nil
}

// obstacleToNCCL reads each rank's offer, which names its GPU's vendor and place, or else is "!" and the reason why
// it cannot take part.
func obstacleToNCCL(offers []string) string {
	holder := map[string]int{}
	for rank, offer := range offers {
		if reason, isRefusal := strings.CutPrefix(offer, "!"); isRefusal {
			return fmt.Sprintf("of rank %d: %s", rank, reason)
		}
		if strings.Fields(offer)[0] != strings.Fields(offers[0])[0] {
			return fmt.Sprintf("ranks 0 and %d have GPUs of different makes", rank)
		}
		if other, isTaken := holder[offer]; isTaken {
			return fmt.Sprintf("ranks %d and %d share a GPU", other, rank)
		}
		holder[offer] = rank
	}
	return ""
}

// prepare makes the task for a collective. The ranks' hosts compare notes before each one, so no graph can hold it. They
// do not wait for their GPUs to do that.
func (l *link) prepare(step *plan.Collective, t *task) error {
	if l == nil {
		return errors.New("internal error: a collective on a device that has no other ranks")
	}
	intent := ranks.Intend(step)
	t.onHost = true
	t.bind = func(e *execution) func() error {
		move := func() error { return l.move(e, step) }
		return func() error { return l.group.Together(e.ctx, intent, move) }
	}
	return nil
}

func (l *link) throughHost(g *gpu, e *execution, s *plan.Collective) error {
	from, to := bytes.NewBuffer(alignedBytes(e.spans[s.From].size)[:0]), alignedBytes(e.spans[s.To].size)
	if err := g.download(e.spans[s.From], from, nil); err != nil {
		return err
	}
	if err := l.group.Exchange(s, to, from.Bytes()); err != nil {
		return err
	}
	return g.upload(e.spans[s.To], bytes.NewReader(to))
}

func (l *link) betweenGPUs(g *gpu, nccl *cuda.NCCL, e *execution, s *plan.Collective) error {
	if l.communicator == nil { // connecting takes seconds, and hundreds of megabytes that the pool may be holding
		g.releaseIdle()
		if err := l.connect(e.ctx, g, nccl); err != nil {
			return err
		}
	}
	return l.communicator.Exchange(e.queue.stream, s, e.spans[s.To].address, e.spans[s.From].address)
}

// connect hands rank 0's id to the others over MPI.
func (l *link) connect(ctx context.Context, g *gpu, nccl *cuda.NCCL) (err error) {
	var id cuda.CliqueID
	if l.group.Rank() == 0 {
		id, err = nccl.NewID()
	}
	all, failure := l.group.Gather(ctx, slices.Clone(id.Bytes[:]))
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	if copy(id.Bytes[:], all); id == (cuda.CliqueID{}) {
		return errors.New("rank 0 could not start " + nccl.Title)
	}
	l.communicator, err = nccl.Connect(g.live(), id, l.group.Rank(), l.group.Size())
	return err
}

// Disconnect frees what connects the device to other ranks' GPUs. Its work must have finished.
func (d *Device) Disconnect() {
	if d.link != nil && d.link.communicator != nil {
		d.link.communicator.Close()
	}
}

func diagnoseNCCL(driver *cuda.Driver, nvrtcPath string) Finding {
	library, err := cuda.FindNCCL(nvrtcPath)
	if err != nil {
		detail := err.Error() + "; only jobs on several GPUs use it"
		return Finding{Name: "NCCL", Detail: detail, Advice: ncclPackage.advice(driver.Version)}
	}
	return Finding{Name: "NCCL", Found: true, Detail: library.Version + " at " + library.Path}
}
