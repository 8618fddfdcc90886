package runtime

import (
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/jit/cudac"
)

// Work is counted in the bytes that memory could move in the same time.
const (
	longWork            = 1 << 29 // a fifth of a millisecond on an H100
	briefWork           = 1 << 31 // several times this is still far less than a compile
	launchWork          = 1 << 22
	productsPerByte     = 8
	instructionsPerByte = 16
)

// isLongAndPlain reports whether a plan is worth running aside, and uses no library that is tied to the main stream.
func isLongAndPlain(p *plan.Plan, times map[plan.Step]int) bool {
	work := 0.0
	for step, n := range times {
		each := float64(launchWork)
		switch s := step.(type) {
		case *plan.Launch:
			each += float64(s.Bytes)
			if s.Kernel.Has(kernel.Loop) { // whose time has nothing to do with its bytes
				each = longWork
			}
		case *plan.Product:
			each += float64(s.Batch*s.M) * float64(s.N) * float64(s.K) / productsPerByte
		case *plan.Call:
			if s.Routine.Transforms() || s.Routine.TakesMatrices() {
				return false
			}
			each += float64(p.Buffers[s.Result].Bytes)
		case *plan.Collective:
			return false
		}
		work += each * float64(n)
	}
	plan.Walk(p.Steps, func(step plan.Step) {
		if loop, ok := step.(*plan.Loop); ok && loop.While {
			work = longWork
		}
	})
	return work >= longWork
}

// isBrief reports whether the kernels that could have baseline code are sure to be done in about a millisecond, and
// none is in a graph, which would keep that code.
func isBrief(p *plan.Plan) bool {
	work := 0.0
	for _, step := range p.Steps {
		switch s := step.(type) {
		case *plan.Loop:
			return false
		case *plan.Launch:
			if s.Kernel.Has(kernel.Loop) {
				return false
			}
			if grid := s.Kernel.Schedule; s.Kernel.Contraction == nil {
				vectors := float64(s.Domain.Rows) * float64(s.Domain.Cols) / float64(grid.Items*grid.Vector)
				work += max(float64(s.Bytes), vectors*float64(cudac.Length(s.Kernel))/instructionsPerByte)
			}
		}
	}
	return work <= briefWork
}
