package runtime

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/tests/emulator"
)

// meet makes a device see two goroutines at once.
func meet(t *testing.T, d *Device) {
	d.arrive()
	defer d.depart()
	require.NoError(t, d.Sync())
}

// The emulator puts each stream's work off until something waits for it, so a missing wait between the two reads stale memory.
func TestLongPlansRunAsideOnASharedDevice(t *testing.T) {
	onGPU(t, func(t *testing.T) {
		d := open(t, Options{})
		g := d.machine.(*gpu)
		short, long, products := load(t, d, counting(d, 2)), load(t, d, counting(d, 401)), load(t, d, rotation(d, 3*100+1))
		inputs := []backend.Buffer{uploadBytes(t, d, rotateRows), uploadBytes(t, d, unrotated)}
		mixed := func() {
			x := upload(t, d, 7)
			for _, p := range []*Program{short, long, short, long, short} {
				next := call(t, p, numbers(1), x)
				x.Release()
				x = next
			}
			require.Equal(t, counted(7, 1, 3*2+2*401), consume(t, d, x))
			require.Equal(t, rotated, consumeBytes(t, d, call(t, products, nil, inputs...)))
		}
		mixed()
		require.Nil(t, g.siding.value.Load(), "one goroutine needs no second stream")
		meet(t, d)
		for range 3 {
			mixed()
		}
		require.NotNil(t, g.siding.value.Load())
		require.NotNil(t, g.toolkit.asideBLAS.value.Load())
	})
}

func TestAShortPlanStaysOnTheMainStream(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		d := open(t, Options{})
		meet(t, d)
		for waits, iterations := range []int{2, 401} {
			require.Equal(t, counted(1, 1, iterations), consume(t, d, call(t, load(t, d, counting(d, iterations)), numbers(1), upload(t, d, 1))))
			require.Equal(t, waits, emulator.Calls("cuStreamWaitEvent"))
		}
	})
}
