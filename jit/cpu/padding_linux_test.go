package cpu

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/sizes"
)

// beforeAGuard copies a buffer to where the next byte cannot be touched.
func beforeAGuard(t *testing.T, buffer []byte) []byte {
	page := os.Getpagesize()
	size := sizes.RoundUp(len(buffer), page)
	memory, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(memory)) })
	require.NoError(t, unix.Mprotect(memory[size:], unix.PROT_NONE))
	return append(memory[size-len(buffer):][:0], buffer...)
}

func TestPaddingTouchesNothingOutsideARow(t *testing.T) {
	const rows, run, gap = 3, 24, 2
	for _, c := range []struct {
		cols   int
		inRuns bool
	}{{5, false}, {299, false}, {70, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			s := newSketch(kernel.AlongCols, table(rows, c.cols))
			i, size := s.sweep(), rows*(c.cols+gap)-gap
			repeating := i
			if c.inRuns { // The first run and the last are short.
				repeating = s.add(kernel.Rem, s.Index, s.at(s.col, 1, s.index(7)), s.index(run))
			}
			x, y := s.load(noise(dtype.BF16, rows*c.cols), i), s.load(noise(dtype.F64, map[bool]int{true: run, false: rows * c.cols}[c.inRuns]), repeating)
			gapped := s.at(s.row, c.cols+gap, s.col)
			s.sink(kernel.Store, 0, noise(dtype.F64, size), gapped, s.apply(op.Sin, dtype.F64, y))
			s.sink(kernel.Store, 0, noise(dtype.I8, size), gapped, s.apply(op.Cast, dtype.I8, x))
			pair := s.add(kernel.Scale, s.Index, i, s.index(2))
			last := s.add(kernel.Offset, s.Index, pair, s.index(1))
			part, pairs := s.load(noise(dtype.F32, 2*rows*c.cols), last), noise(dtype.F32, 2*rows*c.cols)
			parts := []*kernel.Value{s.apply(op.Neg, dtype.F32, part), s.apply(op.Abs, dtype.F32, part)}
			s.sink(kernel.Store, 0, pairs, pair, parts[0])
			s.sink(kernel.Store, 0, pairs, last, parts[1])
			require.Contains(t, Source(&s.Kernel), "[2 * i + 1] = ")

			k := withCompiler(t).Compile(&s.Kernel)
			<-k.candidate.await()
			require.NotNil(t, k.native.Load(), "%v", shared().Failure())
			requireSame(t, s.portable(1), s.results(func(buffers [][]byte) {
				guarded := slices.Clone(buffers)
				for i := range guarded {
					guarded[i] = beforeAGuard(t, buffers[i])
				}
				_ = k.run(launch{k.native.Load(), guarded, s.scalars, never}, s.domain, 1)
				for i := range guarded {
					copy(buffers[i], guarded[i])
				}
			}))
		})
	}
}
