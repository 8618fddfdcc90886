package routine

import (
	"math/cmplx"
	"sync"
	"unsafe"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/op"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/jit/cpu/internal/cores"
	"github.com/tdsl/tdsl/jit/cpu/internal/fourier"
)

// A transform goes along one axis at a time. It copies a few lines into a tile that stays in the cache, transforms them
// together in f64, and copies them out again.

const (
	tileElements, mostTileElements = 1 << 10, 1 << 15

	taskTransform = 1 << 14 // elements that are worth a task of their own
)

func (j job) transform() {
	if j.DType == dtype.F32 {
		transformer[float32, complex64]{j}.run()
	} else {
		transformer[float64, complex128]{j}.run()
	}
}

type transformer[R float32 | float64, C complex64 | complex128] struct{ job }

func (t transformer[R, C]) run() {
	last := len(t.Lengths) - 1
	n, spectrum := t.Lengths[last], append(array.Shape{t.Batch}, t.Lengths...)
	half := spectrum.With(last+1, n/2+1)
	switch t.Routine {
	case op.RFFT:
		out := elements[C](t.out)[:half.Size()]
		t.fromReal(t.in[0], out, n)
		t.alongAxes(out, out, half, last)
	case op.IRFFT:
		in := elements[C](t.in[0])[:half.Size()]
		if last > 0 {
			memory := borrow(sizes.CeilDiv(len(in)*t.DType.Size(), 8))
			defer scratch.Put(memory)
			partial := unsafe.Slice((*C)(unsafe.Pointer(&(*memory)[0])), len(in))
			t.alongAxes(in, partial, half, last)
			in = partial
		}
		t.toReal(in, t.out, n)
	default:
		t.alongAxes(elements[C](t.in[0]), elements[C](t.out), spectrum, last+1)
	}
}

// alongAxes transforms some axes of a shape, from the one after the batch.
func (t transformer[R, C]) alongAxes(from, to []C, shape array.Shape, axes int) {
	for axis := axes; axis > 0; axis-- {
		t.along(from, to, shape[:axis].Size(), shape[axis], shape[axis+1:].Size())
		from = to
	}
}

// along transforms the middle axis of an array of shape (outer, n, inner).
func (t transformer[R, C]) along(from, to []C, outer, n, inner int) {
	t.inTiles(fourier.For(n, t.isInverse()), outer*inner, n, loader(from, n, inner), storer(to, n, inner))
}

func (j job) isInverse() bool { return j.Routine == op.IFFT || j.Routine == op.IRFFT }

// fromReal transforms real rows of length n into half spectra.
func (t transformer[R, C]) fromReal(from *array.Array, to []C, n int) {
	h := n/2 + 1
	if n%2 == 0 {
		t.inTiles(fourier.ForReal(n, false), len(to)/h, n/2, loader(elements[C](from), n/2, 1), storer(to, h, 1))
		return
	}
	samples, store := elements[R](from), storer(to, h, 1)
	t.inTiles(fourier.For(n, false), len(to)/h, n, func(tile []complex128, first, width int) {
		for place := range width {
			for k, x := range samples[(first+place)*n:][:n] {
				tile[k*width+place] = complex(float64(x), 0)
			}
		}
	}, func(tile []complex128, first, width int) {
		dropImaginary(tile[:width])
		store(tile, first, width)
	})
}

// toReal is the inverse of fromReal, unscaled.
func (t transformer[R, C]) toReal(from []C, to *array.Array, n int) {
	h := n/2 + 1
	if n%2 == 0 {
		t.inTiles(fourier.ForReal(n, true), len(from)/h, n/2, loader(from, h, 1), storer(elements[C](to), n/2, 1))
		return
	}
	samples, load := elements[R](to), loader(from, h, 1)
	t.inTiles(fourier.For(n, true), len(from)/h, n, func(tile []complex128, first, width int) {
		load(tile, first, width)
		dropImaginary(tile[:width])
		for k := 1; k < h; k++ {
			for place, z := range tile[k*width:][:width] {
				tile[(n-k)*width+place] = cmplx.Conj(z)
			}
		}
	}, func(tile []complex128, first, width int) {
		for place := range width {
			for k := range n {
				samples[(first+place)*n+k] = R(real(tile[k*width+place]))
			}
		}
	})
}

func dropImaginary(x []complex128) {
	for i, z := range x {
		x[i] = complex(real(z), 0)
	}
}

// A mover copies lines into a tile or out of it, from some first one on. Element k of the tile's line i is tile[k*width+i].
type mover func(tile []complex128, first, width int)

// loader and storer move lines that lie along the middle axis of an array of shape (any, n, inner).
func loader[C complex64 | complex128](data []C, n, inner int) mover {
	return inRuns(fourier.Lines[C].Load, data, n, inner)
}

func storer[C complex64 | complex128](data []C, n, inner int) mover {
	return inRuns(fourier.Lines[C].Store, data, n, inner)
}

// inRuns moves together the lines of a tile that are evenly spaced in the array.
func inRuns[C complex64 | complex128](move func(fourier.Lines[C], []complex128, int), data []C, n, inner int) mover {
	return func(tile []complex128, first, width int) {
		for place := 0; place < width; {
			line := first + place
			run := fourier.Lines[C]{Data: data[line/inner*n*inner+line%inner:], Count: width, Length: n, Apart: n, Step: inner}
			if inner > 1 {
				run.Count, run.Apart = min(width-place, inner-line%inner), 1
			}
			move(run, tile[place:], width)
			place += run.Count
		}
	}
}

var scratch = sync.Pool{New: func() any { return new([]complex128) }}

// borrow takes memory for at least some elements from scratch.
func borrow(elements int) *[]complex128 {
	memory := scratch.Get().(*[]complex128)
	if len(*memory) < elements {
		*memory = make([]complex128, elements)
	}
	return memory
}

// A linePlan is either kind of plan in package fourier.
type linePlan interface {
	Room(lines int) int
	Transform(memory []complex128, lines int) []complex128
}

// inTiles transforms some lines of about n elements.
func (j job) inTiles(p linePlan, lines, n int, load, store mover) {
	most := min(lines, tileLines(n))
	cores.Ranges(lines, sizes.RoundUp(1+taskTransform/n, most), func(from, to int) {
		memory := borrow(p.Room(most))
		defer scratch.Put(memory)
		for ; from < to && j.stop() == nil; from += most {
			width := min(most, to-from)
			load(*memory, from, width)
			store(p.Transform(*memory, width), from, width)
		}
	})
}

// tileLines is how many lines of length n make a tile. Where they fit the cache, four at a time fill vectors and use
// more of each cache line that they read.
func tileLines(n int) int {
	if 4*n > mostTileElements {
		return 1
	}
	return sizes.RoundUp(max(tileElements/n, 1), 4)
}
