package runtime

// One stream orders all of a GPU's memory, so the pool needs no events. But on it, one goroutine's long plan would hold up
// the short calls of all others. So once goroutines have been seen to meet on a device, a long plan runs aside, on a second
// stream. That stream first waits for the main one, and the run returns only when it has finished. To everything on the main
// stream, the plan has then happened all at once.

import (
	"cmp"

	"github.com/tdsl/tdsl/runtime/cuda"
)

// openSiding gives the second stream if an execution should use it. Without the memory for it, the main one will do.
func (g *gpu) openSiding(e *execution) *cuda.Stream {
	if !e.isLong || !e.device.isShared.Load() || e.device.profile != nil {
		return nil
	}
	if g.toolkit.blas.value.Load() != nil {
		if _, err := g.toolkit.asideBLAS.get(); err != nil {
			return nil
		}
	}
	stream, _ := g.siding.get()
	return stream
}

// runAside carries out actions on the second stream. However they end, it waits for them, since their memory is about to go
// back to the pool.
func (g *gpu) runAside(e *execution, stream *cuda.Stream, actions []action) (err error) {
	q := &e.queue
	if q.handover == nil {
		if q.handover, err = g.live().NewEvent(false); err != nil {
			return err
		}
	}
	if err := cmp.Or(q.handover.Record(), stream.After(q.handover)); err != nil {
		return err
	}
	q.stream, q.isAside = stream, true
	defer func() {
		err, q.isAside = cmp.Or(err, q.catchUp()), false
	}()
	return e.runAll(actions)
}

// catchUp waits for what the execution has queued aside, so that the main stream can read it.
func (q *queue) catchUp() error {
	if !q.isAside {
		return nil
	}
	err := cmp.Or(q.handover.RecordOn(q.stream), q.handover.Wait())
	if err != nil {
		q.stream.Drain()
	}
	return err
}
