package lanes

import (
	"slices"

	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
)

// leastQueued is the length of row from which a scatter's updates are queued.
const leastQueued = 1 << 14

// atomic needs no atomic instruction, since one goroutine makes all the updates.
func (l *lowering) atomic(v *kernel.Value) {
	if v == l.queued {
		for i, arg := range v.Args {
			l.store(arg.DType, l.inQueue(i), l.reg(arg))
		}
		return
	}
	l.update(v, l.get(v.Args[0]), l.reg(v.Args[1]))
}

func (l *lowering) update(v *kernel.Value, index value, update *Reg) {
	d, at := v.DType, l.address(v.N, index)
	switch {
	case v.Monoid == op.Last:
		l.store(d, at, update)
	case at.Stride.Is(1) || l.block == nil:
		l.store(d, at, l.operate(v.Monoid.Op(), d, d, l.load(d, at), update))
	default:
		in := &Instr{Kind: Update, Wide: true, Monoid: v.Monoid, Args: []*Reg{l.widen(update)}}
		in.At = Address{Buffer: v.N, Index: l.widen(l.inRegister(index, v.Args[0].DType))}
		in.Func = function(v.Monoid.Op().String(), held(d), held(d))
		in.Chain = around(d, in.Func)
		l.effect(in)
	}
}

// worthQueueing finds a kernel's only Atomic, if its rows are long and each of its indices has to be computed.
func worthQueueing(k *kernel.Kernel) *kernel.Value {
	var atomics, loads []*kernel.Value
	k.Walk(func(v *kernel.Value) {
		if v.Kind == kernel.Atomic {
			atomics = append(atomics, v)
		} else if v.Kind == kernel.Load {
			loads = append(loads, v)
		}
	})
	if len(atomics) != 1 || atMost(k.Cols, leastQueued) || !independentColumns(k) || k.Has(kernel.Across) {
		return nil
	}
	v := atomics[0]
	_, arithmetic := slope(v.Args[0], kernel.Col, map[*kernel.Value]int64{})
	if arithmetic || slices.ContainsFunc(loads, func(load *kernel.Value) bool { return load.N == v.N }) {
		return nil
	}
	return v
}

// inTwoPasses makes a program that only queues its updates, unless it is run to drain the queue.
func (l *lowering) inTwoPasses(v *kernel.Value) {
	l.queued, l.Queued = v, true
	for _, arg := range v.Args {
		l.allocate("queue", arg.DType, 1)
	}
	l.loop(Repeat, l.box.drain, l.integer(1), func(*Reg) { l.rows() })
	l.loop(Repeat, l.integer(0), l.box.drain, func(*Reg) {
		l.columns(l.box.colFrom, l.box.colTo, func() {
			l.update(v, value{reg: l.load(v.Args[0].DType, l.inQueue(0))}, l.load(v.DType, l.inQueue(1)))
		})
	})
}

func (l *lowering) inQueue(i int) Address {
	return l.keptAt(keeping{buffer: len(l.kernel.Buffers) + i})
}
