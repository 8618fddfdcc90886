package cudac

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tdsl/tdsl/internal/kernel"
)

// loadWaves sorts a sweep's loads into waves that can each be in flight together: a gather follows the load of its
// index. A load whose address needs a loop or a scan is in no wave, and happens where it stands.
func loadWaves(values []*kernel.Value) [][]*kernel.Value {
	const never = 1 << 30
	var waves [][]*kernel.Value
	after := map[*kernel.Value]int{} // the waves that must be over before a value is known
	for _, v := range values {
		for _, arg := range v.Args {
			after[v] = max(after[v], after[arg])
		}
		switch wave := after[v]; {
		case v.Kind == kernel.Loop || v.Kind == kernel.Scan:
			after[v] = never
		case v.Kind == kernel.Load && wave < never:
			if wave == len(waves) {
				waves = append(waves, nil)
			}
			waves[wave] = append(waves[wave], v)
			after[v]++
		}
	}
	return waves
}

// heldName names the registers that hold a value for every item.
func heldName(v *kernel.Value, phase int) string { return fmt.Sprintf("held%d_%d", v.ID, phase) }

// pattern is how a load is issued. One lane is one address, whatever is known of it.
func (g *generator) pattern(v *kernel.Value) kernel.Pattern {
	if g.Vector == 1 {
		return kernel.Uniform
	}
	return v.Access.Pattern
}

// packed reports whether a value is held as a Vec.
func (g *generator) packed(v *kernel.Value) bool {
	return v.Kind != kernel.Load || g.pattern(v) == kernel.Contiguous && v.Access.Shift == 0
}

// unpacked gives a held element its register type, which overloaded helpers need.
func (g *generator) unpacked(v *kernel.Value, element string) string {
	if v.DType.IsHalf() {
		return "float(" + element + ")"
	}
	return element
}

// loadWave issues one wave of loads for every item. Their addresses are computed from values.
func (g *generator) loadWave(wave, values []*kernel.Value, phase int, start string) {
	var vectors, scattered []*kernel.Value
	elements := map[*kernel.Value]string{}
	for _, v := range wave {
		name, element := heldName(v, phase), inMemory(v.DType)
		elements[v] = name + g.item() + g.lane()
		switch g.pattern(v) {
		case kernel.Scattered:
			g.line("%s %s[%d][%d];", element, name, g.Items, g.Vector)
			scattered = append(scattered, v)
			continue
		case kernel.Uniform:
			elements[v] = name + g.item()
		case kernel.Contiguous:
			element = fmt.Sprintf("Vec<%s, %d>", inMemory(v.DType), g.Vector)
			if v.Access.Shift != 0 {
				element = fmt.Sprintf("Shifted<%s, %d, %d>", inMemory(v.DType), g.Vector, v.Access.Shift)
			}
		}
		g.line("%s %s[%d];", element, name, g.Items)
		vectors = append(vectors, v)
	}
	// Unconditional loads go first, so that the compiler can reuse them for the shifted ones of a stencil.
	slices.SortStableFunc(vectors, func(a, b *kernel.Value) int { return cmp.Compare(len(a.Args), len(b.Args)) })
	g.items(start, func() {
		if len(scattered) > 0 {
			g.unrolled("lane", g.Vector, func() {
				g.addresses(scattered, values)
				for _, v := range scattered {
					g.line("%s = %s;", elements[v], g.scalarLoad(v, g.real()))
				}
			})
		}
		if len(vectors) > 0 && g.Vector > 1 {
			g.line("const int lane = 0;")
		}
		g.addresses(vectors, values)
		for _, v := range vectors {
			g.line("%s%s = %s;", heldName(v, phase), g.item(), g.vectorLoad(v))
		}
	})
	for _, v := range wave {
		g.names[v.ID] = g.unpacked(v, elements[v])
	}
}

// addresses computes the operands of loads.
func (g *generator) addresses(loads, values []*kernel.Value) {
	isLoad := func(v *kernel.Value) bool { return slices.Contains(loads, v) }
	g.values(slices.DeleteFunc(needed(values, isLoad), isLoad), "")
}

func (g *generator) vectorLoad(v *kernel.Value) string {
	if g.pattern(v) == kernel.Uniform {
		return g.scalarLoad(v, "")
	}
	aligned := func(offset int) string {
		at := g.name(v.Args[0])
		if offset != 0 {
			at += fmt.Sprintf(" + %d", offset)
		}
		if len(v.Args) > 1 {
			return fmt.Sprintf("load<%d>(%s, %s, %s)", g.Vector, g.buffer(v.N), at, g.name(v.Args[1]))
		}
		if g.Bins == 0 && g.k.Has(kernel.Atomic) && g.Vector*v.DType.Size() == 16 && !g.k.Buffers[v.N].Written {
			// The cache is better spent on the scatter's target.
			return fmt.Sprintf("load_once((const Vec<%s, %d>*)(%s + (%s)))", inMemory(v.DType), g.Vector, g.buffer(v.N), at)
		}
		return fmt.Sprintf("load<%d>(%s + (%s))", g.Vector, g.buffer(v.N), at)
	}
	if shift := v.Access.Shift; shift != 0 {
		return "{" + aligned(-shift) + ", " + aligned(g.Vector-shift) + "}"
	}
	return aligned(0)
}
