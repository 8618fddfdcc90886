package kernel

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/dtype"
)

// Key encodes everything that decides the kernel's code, and none of its names. Kernels with one key are interchangeable.
func (k *Kernel) Key() string {
	key := fmt.Appendf(make([]byte, 0, 128+12*k.Values), "%v%d%d", k.Schedule, k.Index, k.Scalars)
	put := func(numbers ...int) {
		for _, n := range numbers {
			key = binary.AppendUvarint(key, uint64(n))
		}
	}
	refer := func(values ...*Value) {
		put(len(values))
		for _, v := range values {
			put(v.ID)
		}
	}
	var list func([]*Value)
	list = func(values []*Value) {
		put(len(values))
		for _, v := range values {
			put(v.ID, int(v.Kind), int(v.DType), int(v.Op), int(v.Monoid), int(v.Bits), v.N, int(v.Access.Pattern), v.Access.Shift)
			if refer(v.Args...); v.Body != nil {
				list(append([]*Value{v.Body.Iteration}, v.Body.Carries...))
				list(v.Body.Values)
				refer(v.Body.Next...) // the guard follows from these
			}
		}
	}
	put(len(k.Buffers), int(dtype.FromBool(k.PerLane)))
	for _, b := range k.Buffers {
		put(int(b.DType), int(dtype.FromBool(b.Read)), int(dtype.FromBool(b.Written)), int(dtype.FromBool(b.NoAlias)))
	}
	list(k.Setup)
	if k.Contraction != nil {
		var outline strings.Builder
		k.Contraction.outline(&outline, func(title string, values []*Value) {
			outline.WriteString(title)
			list(values)
		})
		return string(key) + outline.String()
	}
	if refer(k.Rows, k.Cols, k.PartCols, k.BandRows); k.Skew != nil {
		refer(k.Skew)
	}
	for _, phase := range k.Phases {
		list(phase.Row)
		list(phase.Sweep)
	}
	return string(key)
}

// Anonymous returns a copy of the kernel whose names follow from its key, and whose own name no other kernel has.
func (k *Kernel) Anonymous() *Kernel {
	anonymous := *k
	anonymous.Name = fmt.Sprintf("%s_%.6x", k.Name, sha256.Sum256([]byte(k.Key())))
	anonymous.Buffers = slices.Clone(k.Buffers)
	for i := range anonymous.Buffers {
		anonymous.Buffers[i].Name = fmt.Sprint("b", i)
	}
	return &anonymous
}
