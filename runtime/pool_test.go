package runtime

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/plan"
)

// A ledger hands out addresses with no memory behind them.
type ledger struct {
	next     uintptr
	reserved int
}

func (l *ledger) alloc(size int) (span, error) {
	l.next, l.reserved = l.next+uintptr(size), l.reserved+size
	return span{address: l.next - uintptr(size), size: size}, nil
}

func (l *ledger) free(s span) { l.reserved -= s.size }
func (*ledger) trim()         {}

func TestSizeClassesWasteLittle(t *testing.T) {
	for size := 0; size < 1<<40; size += size/37 + 1 {
		tight, class := blockSizes(size)
		require.True(t, size <= tight && tight <= class && class%plan.Alignment == 0, "%d", size)
		require.LessOrEqual(t, class-size, plan.Alignment+min(tight/classesPerDoubling, coarsestClass))
		_, again := blockSizes(class)
		require.Equal(t, class, again)
	}
}

func TestDriftingSizesLeaveLittleIdle(t *testing.T) {
	system := &ledger{}
	p := newPool(system, "test", 1<<50)
	for size := 1 << 20; size < 8<<30; size += size / 100 {
		b, err := p.get(size)
		require.NoError(t, err)
		p.put(b)
		require.LessOrEqual(t, system.reserved, 2*size+idleAllowance)
	}
	require.Less(t, p.stats().SystemAllocs, 14*classesPerDoubling+8<<30/coarsestClass)
}

func TestPoolNeverLendsABlockTwice(t *testing.T) {
	const limit = 64 << 20
	system, random := &ledger{}, rand.New(rand.NewPCG(1, 2))
	p := newPool(system, "test", limit)
	var held [16]*block
	for range 5000 {
		i, size := random.IntN(len(held)), random.IntN(1<<random.IntN(23))
		if held[i] != nil {
			p.put(held[i])
			held[i] = nil
		}
		b, err := p.get(size)
		require.NoError(t, err)
		require.GreaterOrEqual(t, b.size, size)
		live := size
		for _, other := range held {
			if other != nil {
				require.False(t, other.overlaps(b.span))
				live += other.used
			}
		}
		held[i] = b
		require.Equal(t, live, p.stats().LiveBytes)
		require.Equal(t, system.reserved, p.stats().ReservedBytes)
		require.LessOrEqual(t, system.reserved, limit)
	}
	p.close()
	require.Zero(t, system.reserved)
}
