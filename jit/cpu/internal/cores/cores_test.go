package cores

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryItemIsDoneOnce(t *testing.T) {
	done := make([]int, 1001)
	Ranges(len(done), 10, func(from, to int) {
		for i := from; i < to; i++ {
			done[i]++
		}
	})
	require.Equal(t, slices.Repeat([]int{1}, len(done)), done)
}

func TestAPanicReachesTheCaller(t *testing.T) {
	require.PanicsWithValue(t, "bad task", func() { Spread(100, func(int) { panic("bad task") }) })
}
