package jit

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/kernel"
)

func TestPack(t *testing.T) {
	const contraction = 2000
	for name, c := range map[string]struct {
		lengths []int
		cores   int
		want    [][]int
	}{
		"long kernels have a core each":        {[]int{300, 500, 400}, 16, [][]int{{500}, {400}, {300}}},
		"short ones share, to spare the lock":  {[]int{5, 500, 5, 5}, 16, [][]int{{500}, {5, 5}, {5}}},
		"few cores get even shares":            {[]int{300, 200, 200, 100}, 2, [][]int{{300, 100}, {200, 200}}},
		"full units are not all the long ones": {slices.Repeat([]int{500, 5}, 8), 1, slices.Repeat([][]int{{500, 500, 500, 500, 5, 5, 5, 5}}, 2)},
		"contractions leave the others apart":  {[]int{contraction, contraction, 300, 300}, 2, [][]int{{contraction}, {contraction}, {300}, {300}}},
	} {
		var builds []*Build
		for _, length := range c.lengths {
			b := &Build{kernel: new(kernel.Kernel), length: length}
			if builds = append(builds, b); length == contraction {
				b.kernel.Contraction = new(kernel.Contraction)
			}
		}
		var got [][]int
		for _, u := range pack(missing(append(builds, new(Build))), c.cores) {
			var lengths []int
			for _, b := range u.builds {
				require.Same(t, u, b.optimised)
				lengths = append(lengths, b.length)
			}
			got = append(got, lengths)
		}
		require.Equal(t, c.want, got, name)
	}
}
