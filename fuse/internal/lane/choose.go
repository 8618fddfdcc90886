package lane

import (
	"slices"

	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/internal/kernel"
	"github.com/tdsl/tdsl/internal/sizes"
	"github.com/tdsl/tdsl/internal/target"
)

// The choice rests on rough estimates of the cycles that one iteration takes.
const (
	gpuLaunch  = 3000 // a small kernel in a replayed graph
	cpuLaunch  = 250  // a step of a loop that runs inside native code
	passes     = 2    // kernels that go through memory take this many times as long as their arithmetic
	cpuPass    = 5    // a CPU instead spends this on finding and moving each vector, whatever its arithmetic
	schedulers = 4    // each starts one warp's instruction in a cycle; a multiprocessor has so many
	latency    = 3    // cycles for each instruction of a warp that has its scheduler to itself
	cpuVector  = 8
	cpuBlock   = 64 // lanes, for all of which a CPU computes once what they have in common

	blockLatency      = 6   // for warps that wait for each other
	worthMoreCode     = 0.9 // a smaller team must take no more than this share of the time
	minThreadElements = 2

	shuffleCost = 4
	shareCost   = 6  // the wait for shared memory
	barrierCost = 16 // of a block

	maxRegisters  = 200     // for what lasts from one iteration to the next, with some left over for its work
	registerFile  = 1 << 16 // of a multiprocessor
	spillCost     = 4
	maxBodyNodes  = 2000 // lowering recurses through them
	maxOversized  = 2    // guesses, each of which takes some tens of milliseconds to refuse
	maxSingleCost = 1 << 30
)

// teams are the sizes that a GPU tries.
var teams = []int{256, 128, 64, 32, 16, 8, 4, 1}

// A Choice is a layout that a loop fits.
type Choice struct {
	Layout
	Cost   int     // a thread's instructions in one iteration
	Cycles float64 // for an iteration of all the lanes
	once   int     // a thread's instructions outside the loop
}

// Choose finds the best layout for a loop. It fails if there is none, or if launching its body would be faster.
func Choose(g *graph.Graph, loop *graph.Node, t target.Target) (Choice, bool) {
	w := workOf(loop)
	if w.nodes > maxBodyNodes || len(loop.Body.Results) > maxArguments {
		return Choice{}, false
	}
	oversized := 0
	for _, layout := range guesses(loop) {
		if g.Reserve(0); layout.mixes(loop) {
			continue
		}
		best, why := bestTeam(loop, layout, w, t)
		if why == tooLarge {
			oversized++ // a later guess has more in each lane, but this one may have been wrong as well
		}
		if why == "" || why == unsupported || oversized == maxOversized {
			return best, why == "" && best.Cycles <= w.cycles(t)
		}
	}
	return Choice{}, false
}

// bestTeam tries the sizes of team from the largest, which have the least code.
func bestTeam(loop *graph.Node, layout Layout, w work, t target.Target) (best Choice, failure refusal) {
	failure = tooLarge
	for _, layout.Team = range teams {
		each := w.elements / float64(layout.Lanes*layout.Team)
		if layout.Team > 1 && (!t.Has(target.Grid) || each < minThreadElements) || each > maxValues {
			continue
		}
		c, why := measure(loop, layout, t)
		switch {
		case why == tooLarge && failure != "":
			continue
		case why != "" && failure != "":
			return c, why
		case why != "":
			return best, ""
		case failure != "" || c.Cycles < worthMoreCode*best.Cycles || c.Cycles <= best.Cycles && c.Cost <= best.Cost:
			best, failure = c, ""
		}
		if layout.Team <= t.Warp && float64(c.Cost*latency) >= best.Cycles && each > minThreadElements*float64(t.Warp) {
			break // a smaller team has still more to do, one instruction after another
		}
	}
	return best, failure
}

// Fits reports whether a loop can be lowered in a layout.
func Fits(loop *graph.Node, layout Layout, t target.Target) bool {
	k, _ := attempt(loop, layout, t)
	return k != nil
}

func measure(loop *graph.Node, layout Layout, t target.Target) (Choice, refusal) {
	k, why := attempt(loop, layout, t)
	if k == nil {
		return Choice{}, why
	}
	c, s := Choice{Layout: layout}, k.Launch.Kernel.Schedule
	for _, v := range k.Launch.Kernel.Phases[0].Row {
		if v.Kind != kernel.Loop || v.Args[0].Bits == 1 {
			c.once += cost([]*kernel.Value{v}, s)
		}
		if v.Kind != kernel.Loop {
			continue
		}
		if c.Cost = max(c.Cost, 1+cost(v.Body.Values, s)); t.Has(target.Grid) {
			room := min(maxRegisters, registerFile/s.Threads()*3/4)
			spilled := max(0, lasting(v)-room)
			if c.Cost += spillCost * spilled; 4*spilled > room {
				return c, tooLarge
			}
		}
	}
	if t.Has(target.Grid) {
		warps := float64(layout.Lanes*layout.Team) / float64(t.Warp*schedulers*t.Multiprocessors)
		if c.Cycles = float64(c.Cost) * max(latency, warps); layout.Team > t.Warp {
			c.Cycles = max(c.Cycles, float64(c.Cost)*blockLatency)
		}
	} else {
		common := commonCost(k.Launch.Kernel)
		c.Cycles = float64(c.Cost-common)*float64(sizes.CeilDiv(layout.Lanes, cpuVector)) + float64(common*sizes.CeilDiv(layout.Lanes, cpuBlock))
	}
	return c, ""
}

// commonCost counts the instructions of an iteration that are the same in every lane.
func commonCost(k *kernel.Kernel) (most int) {
	row := k.Phases[0].Row
	differs := kernel.Dependents(row, func(v *kernel.Value) bool { return v.Kind == kernel.Row })
	for _, v := range row {
		if v.Kind == kernel.Loop {
			common := slices.DeleteFunc(slices.Clone(v.Body.Values), func(v *kernel.Value) bool { return differs[v] || v.Kind == kernel.Loop })
			most = max(most, cost(common, k.Schedule))
		}
	}
	return most
}

// maxEnvelopeCost is about the instructions that a thread does in the time of a launch.
const maxEnvelopeCost = gpuLaunch / latency

// Envelops reports whether a loop of one iteration around another fits its layout, and adds little to its time.
func Envelops(outer, inner *graph.Node, layout Layout, t target.Target) bool {
	whole, why := measure(outer, layout, t)
	if why != "" {
		return false
	}
	bare, _ := measure(inner, layout, t)
	return whole.Cost <= bare.Cost+bare.Cost/16 && whole.once <= bare.once+maxEnvelopeCost
}

// cost counts the instructions for some values.
func cost(values []*kernel.Value, s kernel.Schedule) (total int) {
	barrier := 1
	if s.ColThreads > s.Warp {
		barrier = barrierCost
	}
	for _, v := range values {
		switch v.Kind {
		case kernel.Map:
			total += v.Op.Cost()
		case kernel.Load, kernel.Store, kernel.Peek:
			total++
		case kernel.Share, kernel.Barrier:
			total += len(v.Args) + 2*barrier + shareCost
		case kernel.Combine:
			for members := s.ColThreads; members > 1; members /= 2 {
				total += shuffleCost
			}
			total += 2 * (barrier - 1)
		case kernel.Loop:
			total = min(total+(1+cost(v.Body.Values, s))*min(int(v.Args[0].Bits), maxSingleCost), maxSingleCost)
		}
	}
	return total
}

// lasting counts the registers that a Loop holds throughout: its carries, and the data that it takes from outside.
func lasting(loop *kernel.Value) (registers int) {
	counted := map[*kernel.Value]bool{}
	count := func(v *kernel.Value) {
		if !counted[v] && !v.Kind.IsAddressing() && v.Kind != kernel.Share {
			registers += sizes.CeilDiv(v.DType.Size(), 4)
		}
		counted[v] = true
	}
	for _, carry := range loop.Body.Carries {
		count(carry)
	}
	kernel.Walk(loop.Body.Values, func(v *kernel.Value) {
		for _, arg := range v.Args {
			count(arg)
		}
		counted[v] = true
	})
	return registers
}

// A work describes one iteration of a loop, in all its lanes.
type work struct {
	nodes    int
	elements float64 // that its code computes, if each nested loop ran once
	cost     float64 // instructions
	steps    float64 // if it were launched
	onCPU    float64 // the cycles that those steps would then take in vectors, without their launches
}

func workOf(loop *graph.Node) work {
	w := work{steps: 1}
	for _, n := range graph.Order(loop.Body.Results, nil) {
		w.nodes++
		elements, each := 0, 1
		switch n.Kind {
		case graph.Map:
			elements, each = n.Size(), n.Op.Cost()
		case graph.Update:
			elements = n.Args[1].Size()
		case graph.Gather:
			elements = n.Size()
		case graph.Dot:
			elements, w.steps = n.Size()*n.Args[0].Shape[n.Rank()-1], w.steps+1
		case graph.Scatter:
			elements, w.steps = n.Args[1].Size(), w.steps+1
		case graph.Reduce, graph.Online, graph.Scan:
			elements, w.steps = n.Args[0].Size(), w.steps+1
		case graph.Call:
			order := n.Args[0].Shape[n.Args[0].Rank()-1]
			elements, each, w.steps = n.Size(), 8*order, w.steps+1
		case graph.Loop, graph.PerLane:
			inner, count := workOf(n), float64(n.Count)
			w = work{w.nodes + inner.nodes, w.elements + inner.elements, w.cost + count*inner.cost, w.steps + 1, w.onCPU + count*inner.onCPU}
		}
		w.elements, w.cost = w.elements+float64(elements), w.cost+float64(elements)*float64(each)
		w.onCPU += float64(sizes.CeilDiv(elements, cpuVector)) * float64(each+cpuPass)
	}
	return w
}

// cycles is the time for an iteration of the launched loop.
func (w work) cycles(t target.Target) float64 {
	if t.Has(target.Grid) {
		return w.steps*gpuLaunch + passes*w.cost/float64(t.Warp*schedulers*t.Multiprocessors)
	}
	return w.steps*cpuLaunch + w.onCPU
}
