package tensor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tdsl/tdsl/internal/engine"
)

// A queue lets calls that do not fit in memory together take turns.
//
// Calls run side by side until one is refused memory. That one holds back new calls, waits for the others to end, and
// tries again. If it is refused while it has the device to itself, it does not fit.
//
// A call is paused while the Go program has control: in a builtin, or between Call and Scan. The program may then be
// waiting for the very call that waits for it. So neither a paused call nor a waiting one holds anybody up for longer
// than patience.
type queue struct {
	head chan struct{} // full while a call is at the head of the queue

	mutex   sync.Mutex
	changed signal
	running int
	paused  int
	epoch   int // advances when the paused calls are given up on
	waiting int
	barring int // the calls that hold back new ones
	ended   int
}

const patience = time.Second

// A Turn is one call's place in the queue. It is for one goroutine.
type Turn struct {
	device *Device
	ended  int // the queue's count when the call last started or tried again
	epoch  int // the queue's when the call paused
}

// Begin starts a call. If it succeeds, End must follow.
func (t *Turn) Begin(ctx context.Context, d *Device) error {
	q := &d.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.barring > 0 {
		if err := d.await(ctx, func() bool { return q.barring == 0 }); err != nil {
			return err
		}
	}
	q.running++
	*t = Turn{device: d, ended: q.ended}
	return nil
}

// End ends a call, which has released its memory.
func (t *Turn) End() { t.change(func(q *queue) { q.running--; q.ended++ }) }

// Pause hands control to the Go program, until Resume.
func (t *Turn) Pause() { t.change(func(q *queue) { q.running--; q.paused++; t.epoch = q.epoch }) }

// Resume takes control back.
func (t *Turn) Resume() {
	t.change(func(q *queue) {
		if q.running++; t.epoch == q.epoch {
			q.paused--
		}
	})
}

func (t *Turn) change(edit func(*queue)) {
	q := &t.device.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	edit(q)
	q.changed.send()
}

// Retry takes the error of a first attempt. For as long as that is a lack of memory which other calls may have caused,
// it waits for them and attempts again.
func (t *Turn) Retry(ctx context.Context, err error, attempt func() error) error {
	if !engine.IsShortage(err) || !t.hadCompany() {
		return err
	}
	err = t.attemptAlone(ctx, attempt)
	for engine.IsShortage(err) && t.hadRivals() {
		if err = t.wait(ctx); err == nil {
			err = attempt()
		}
	}
	return err
}

func (t *Turn) attemptAlone(ctx context.Context, attempt func() error) error {
	t.change(func(q *queue) { q.barring++ })
	defer t.change(func(q *queue) { q.barring-- })
	if err := t.wait(ctx); err != nil {
		return err
	}
	return attempt()
}

// hadRivals reports whether another call has run since this one last tried.
func (t *Turn) hadRivals() (had bool) {
	t.change(func(q *queue) { had = q.running > 1 || q.paused > 0 || q.ended != t.ended })
	return had
}

// hadCompany also counts the calls that wait, since they may be holding memory.
func (t *Turn) hadCompany() (had bool) {
	t.change(func(q *queue) { had = q.waiting > 0 })
	return had || t.hadRivals()
}

// wait returns when the calls ahead in the queue have gone on, and then either the device is free or patience is over.
func (t *Turn) wait(ctx context.Context) (err error) {
	q := &t.device.queue
	t.change(func(q *queue) { q.running--; q.waiting++ })
	select {
	case q.head <- struct{}{}:
		defer func() { <-q.head }()
	case <-ctx.Done():
		err = ctx.Err()
	}
	t.change(func(q *queue) {
		if err == nil {
			err = t.device.await(ctx, func() bool { return q.running+q.paused == 0 })
		}
		if err == nil && q.running == 0 {
			q.paused, q.epoch = 0, q.epoch+1
		}
		q.running, q.waiting, t.ended = q.running+1, q.waiting-1, q.ended
	})
	return err
}

// await waits, within patience, for a condition on the queue. The caller has locked it.
func (d *Device) await(ctx context.Context, condition func() bool) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(d.life, cancel)()
	if _ = d.queue.changed.await(limited, &d.queue.mutex, condition); d.Closed() {
		return ErrEngineClosed
	}
	return ctx.Err()
}

type turnKey struct{}

// Within runs a part of the call that interprets a script. Its context carries the turn, and also ends at Device.Close.
func (t *Turn) Within(ctx context.Context, run func(context.Context) error) error {
	inner, cancel := context.WithCancel(context.WithValue(ctx, turnKey{}, t))
	defer cancel()
	defer context.AfterFunc(t.device.life, cancel)()
	err := run(inner)
	if errors.Is(err, context.Canceled) && !errors.Is(ctx.Err(), context.Canceled) && t.device.Closed() {
		return ErrEngineClosed
	}
	return err
}

// TurnOf gives the turn of a context that came from Within.
func TurnOf(ctx context.Context) *Turn { return ctx.Value(turnKey{}).(*Turn) }
