package fourier

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// loadPairs loads two lines in each instruction, and gives the number of lines that it did. So does storePairs.
func (l Lines[C]) loadPairs(tile []complex128, width int) int {
	return l.movePairs(load64AVX, load128AVX, tile, width)
}

func (l Lines[C]) storePairs(tile []complex128, width int) int {
	return l.movePairs(store64AVX, store128AVX, tile, width)
}

// A pairMover's pitch, apart and step count bytes.
type pairMover func(tile *complex128, data unsafe.Pointer, pairs, length, pitch, apart, step int)

func (l Lines[C]) movePairs(narrow, wide pairMover, tile []complex128, width int) int {
	count := l.Count &^ 1
	if !cpu.X86.HasAVX || count == 0 {
		return 0
	}
	_, _ = tile[(l.Length-1)*width+count-1], l.Data[(count-1)*l.Apart+(l.Length-1)*l.Step] // assembly checks no bounds
	move, bytes := wide, int(unsafe.Sizeof(l.Data[0]))
	if bytes < size {
		move = narrow
	}
	move(&tile[0], unsafe.Pointer(&l.Data[0]), count/2, l.Length, size*width, bytes*l.Apart, bytes*l.Step)
	return count
}

func load64AVX(tile *complex128, data unsafe.Pointer, pairs, length, pitch, apart, step int)
func load128AVX(tile *complex128, data unsafe.Pointer, pairs, length, pitch, apart, step int)
func store64AVX(tile *complex128, data unsafe.Pointer, pairs, length, pitch, apart, step int)
func store128AVX(tile *complex128, data unsafe.Pointer, pairs, length, pitch, apart, step int)
