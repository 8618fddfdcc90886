package runtime

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/sizes"
)

// An execution is the state of one run. It is kept for later runs, because its actions are costly to build. They read
// its spans and numbers, so the next run has only to write those.
type execution struct {
	*Program
	actions []action
	queue   queue // on a GPU
	meter   meter

	replacements []*task // compiled during a run, for steps whose first form failed
	scratchBytes int     // the most that a task needs

	ctx      context.Context
	consumes bool      // see Consume
	spans    []span    // by BufferID
	buffers  []*buffer // by BufferID, for inputs and outputs only
	values   []dtype.Bits
	scratch  span     // the tasks' scratch memory
	blocks   []*block // what goes back to the pool after the run

	iteration dtype.Bits // see plan.Iteration
}

// An action is a step that is bound to an execution.
type action struct {
	run    func() error
	size   int // the operations that it puts on a GPU's stream
	onHost bool
}

// inputAlignment is what kernels assume of every pointer.
const inputAlignment = 16

// Run runs the program, and returns one reference for each output, and the plan's fault words if it has Checks.
// On a GPU the work may still be in flight. After an error nothing has changed, unless the device itself failed
// between two steps: the inputs that the plan overwrites are then spoiled, and any later use of them is an error.
func (p *Program) Run(ctx context.Context, inputs []backend.Buffer, numbers []dtype.Bits) (outputs []backend.Buffer, faults []int64, err error) {
	return p.run(ctx, inputs, numbers, false)
}

// Consume is Run for a caller that can do without the inputs that the plan overwrites. It may be interrupted at any
// step, which spoils them.
func (p *Program) Consume(ctx context.Context, inputs []backend.Buffer, numbers []dtype.Bits) (outputs []backend.Buffer, faults []int64, err error) {
	return p.run(ctx, inputs, numbers, true)
}

func (p *Program) run(ctx context.Context, inputs []backend.Buffer, numbers []dtype.Bits, consumes bool) (outputs []backend.Buffer, faults []int64, err error) {
	if len(inputs) != len(p.plan.Inputs) || len(numbers) < p.numbers {
		return nil, nil, fmt.Errorf("the plan takes %d inputs and %d numbers, not %d and %d",
			len(p.plan.Inputs), p.numbers, len(inputs), len(numbers))
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if err := p.device.enter(); err != nil {
		return nil, nil, err
	}
	defer p.device.leave()
	p.device.arrive()
	defer p.device.depart()
	e, err := p.borrow()
	if err != nil {
		return nil, nil, err
	}
	defer e.finish()
	if err := p.optimise(ctx); err != nil {
		return nil, nil, err
	}
	if backend.IsWarming(ctx) {
		if err := p.warm(ctx); err != nil {
			return nil, nil, err
		}
	}
	e.ctx, e.consumes = ctx, consumes
	copy(e.values, numbers)
	if err := e.setUp(inputs); err != nil {
		return nil, nil, err
	}
	if faults, err = e.execute(); err != nil {
		e.spoil(err)
		return nil, nil, err
	}
	p.device.launches.Add(int64(p.launches))
	return e.outputs(), faults, nil
}

func (p *Program) newExecution() *execution {
	n := len(p.plan.Buffers)
	e := &execution{Program: p, spans: make([]span, n), buffers: make([]*buffer, n), values: make([]dtype.Bits, p.numbers)}
	e.actions, e.scratchBytes = e.bind(p.plan.Steps), p.scratchBytes
	return e
}

func (e *execution) dispose() {
	e.queue.dispose()
	for _, t := range e.replacements {
		t.release()
	}
}

func (e *execution) bind(steps []plan.Step) []action {
	actions := make([]action, len(steps))
	for i, step := range steps {
		if loop, ok := step.(*plan.Loop); ok {
			body := e.bind(loop.Steps)
			if loop.While {
				actions[i] = e.while(loop, body)
				continue
			}
			size, onHost := summarize(body)
			actions[i] = action{e.nested(e.metered(loop, e.device.machine.loop(e, loop, body))), repeated(size, loop.Count), onHost}
			continue
		}
		t := e.tasks[step]
		actions[i] = action{t.bind(e), max(t.launches, 1), t.onHost}
		if e.device.profile != nil {
			actions[i].run, actions[i].onHost = e.timed(step, actions[i].run), true
		}
	}
	return actions
}

// nested makes a loop leave the number of the iteration as the loop around it has set that.
func (e *execution) nested(loop func() error) func() error {
	return func() error {
		defer func(outer dtype.Bits) { e.iteration = outer }(e.iteration)
		return loop()
	}
}

func summarize(actions []action) (size int, onHost bool) {
	for _, a := range actions {
		size, onHost = size+a.size, onHost || a.onHost
	}
	return size, onHost
}

// scalar points to the value of a kernel's argument.
func (e *execution) scalar(s plan.Scalar) *dtype.Bits {
	switch s.Number {
	case plan.Fixed:
		return &s.Bits
	case plan.Iteration:
		return &e.iteration
	}
	return &e.values[s.Number]
}

// setUp gives every buffer its memory. It changes no input, so a failure here changes nothing.
func (e *execution) setUp(inputs []backend.Buffer) error {
	for i, input := range inputs {
		if err := e.setInput(e.plan.Inputs[i], input); err != nil {
			return err
		}
	}
	if e.hasLoop && len(e.overwritten) > 0 && !e.consumes {
		return errors.New("internal error: a plan with a loop overwrites an input, so nothing could interrupt it")
	}
	for _, i := range e.overwritten {
		if e.buffers[e.plan.Inputs[i]].block == nil {
			return fmt.Errorf("internal error: the plan overwrites input %d, which is the caller's memory", i)
		}
	}
	if err := e.allocate(); err != nil {
		return err
	}
	if e.device.strict {
		return e.verifyAliases()
	}
	return nil
}

func (e *execution) setInput(id plan.BufferID, input backend.Buffer) error {
	b, err := e.device.own(input)
	if err != nil {
		return err
	}
	size := e.plan.Buffers[id].Bytes
	if b.size < size {
		return fmt.Errorf("an input has %d bytes where the plan needs %d", b.size, size)
	}
	e.buffers[id], e.spans[id] = b, b.part(0, size)
	if b.address%inputAlignment == 0 {
		return nil
	}
	if e.spans[id], err = e.temporary(size); err != nil { // only the caller's memory can be misaligned
		return err
	}
	return e.device.machine.copy(e.spans[id], b.part(0, size))
}

// allocate takes the outputs from the pool first and the arena last. The arena goes back first, so the next run finds the
// pool's free lists in the same order, gets the same addresses, and can replay this run's graphs.
func (e *execution) allocate() (err error) {
	for id, b := range e.plan.Buffers {
		if b.Class == plan.Output {
			if e.buffers[id], err = e.device.allocate(b.Bytes); err != nil {
				return err
			}
			e.spans[id] = e.buffers[id].span
		}
	}
	var arena span
	scratchStart := sizes.RoundUp(e.plan.Arena, plan.Alignment)
	if size := scratchStart + e.scratchBytes; size != 0 {
		if arena, err = e.temporary(size); err != nil {
			return err
		}
	}
	e.scratch = arena.part(scratchStart, e.scratchBytes)
	for id, b := range e.plan.Buffers {
		if b.Class == plan.Temp {
			e.spans[id] = arena.part(b.Offset, b.Bytes)
		}
	}
	return nil
}

// growScratch makes the scratch memory hold at least size bytes, from now on.
func (e *execution) growScratch(size int) error {
	if size <= e.scratchBytes {
		return nil
	}
	larger, err := e.temporary(size)
	if err == nil {
		e.scratch, e.scratchBytes = larger, size
	}
	return err
}

func (e *execution) temporary(size int) (span, error) {
	b, err := e.device.take(size)
	if err != nil {
		return span{}, err
	}
	e.blocks = append(e.blocks, b)
	return b.part(0, size), nil
}

func (e *execution) execute() (faults []int64, err error) {
	m := e.device.machine
	if e.plan.Checks == 0 {
		return nil, m.run(e, e.actions)
	}
	words := e.spans[e.plan.Faults].part(0, 8*e.plan.Checks)
	if err := m.fill(words, 0); err != nil {
		return nil, err
	}
	checked := len(e.actions) - e.plan.Unchecked
	if err := m.run(e, e.actions[:checked]); err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if err := m.download(words, &data, func() error { return m.run(e, e.actions[checked:]) }); err != nil {
		return nil, err
	}
	faults = make([]int64, e.plan.Checks)
	_, err = binary.Decode(data.Bytes(), binary.LittleEndian, faults)
	return faults, err
}

// runAll carries out actions in order, and stops early if the run is interrupted.
func (e *execution) runAll(actions []action) error {
	for i := range actions {
		if err := e.interrupted(); err != nil {
			return err
		}
		if err := actions[i].run(); err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) repeat(iterations int, body []action) (err error) {
	for i := 0; i < iterations && len(body) > 0 && err == nil; i++ {
		e.iteration = dtype.Bits(i)
		err = e.runAll(body)
	}
	return err
}

// interrupted reports why the run should stop here. A run that overwrites an input never stops early, since that would
// leave the input half changed, unless it consumes the input.
func (e *execution) interrupted() error {
	switch {
	case len(e.overwritten) > 0 && !e.consumes:
		return nil
	case e.device.closed.Load():
		return ErrClosed
	}
	return e.ctx.Err()
}

func (e *execution) spoil(cause error) {
	for _, i := range e.overwritten {
		e.buffers[e.plan.Inputs[i]].spoiled.Store(&cause)
	}
}

func (e *execution) outputs() []backend.Buffer {
	outputs := make([]backend.Buffer, len(e.plan.Outputs))
	for i, id := range e.plan.Outputs {
		e.buffers[id].Retain()
		outputs[i] = e.buffers[id]
	}
	return outputs
}

// finish releases what the run allocated.
func (e *execution) finish() {
	for _, b := range e.blocks {
		e.device.pool.put(b)
	}
	for id, b := range e.buffers {
		if b != nil && e.plan.Buffers[id].Class == plan.Output {
			b.Release()
		}
	}
	clear(e.buffers)
	clear(e.spans)
	clear(e.blocks)
	e.ctx, e.blocks = nil, e.blocks[:0]
	e.giveBack(e)
}
