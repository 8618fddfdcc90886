package tests

import (
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/graph"
	"github.com/tdsl/tdsl/jit/cpu"
	"github.com/tdsl/tdsl/runtime"
	"github.com/tdsl/tdsl/tests/emulator"
	"github.com/tdsl/tdsl/tests/generate"
	"github.com/tdsl/tdsl/tests/oracle"
	"github.com/tdsl/tdsl/tests/tier"
)

var (
	presets      = []string{"map", "tile", "row", "column", "split", "row+column", "scatter", "scan"}
	reportedStep = regexp.MustCompile(`(?m)^\d+ +(\S+)`)
)

// A tally records how much a set of programs has shown.
type tally struct {
	sync.Mutex
	programs, outputs int
	sharpness         float64        // summed over the outputs
	reached           map[string]int // the programs with a kernel of each preset
}

func (s *tally) add(report string, expected []oracle.Expected) {
	s.Lock()
	defer s.Unlock()
	if s.programs++; s.reached == nil {
		s.reached = map[string]int{}
	}
	for _, e := range expected {
		s.outputs++
		s.sharpness += e.Sharpness()
	}
	steps := reportedStep.FindAllStringSubmatch(report, -1)
	for _, preset := range presets {
		if slices.ContainsFunc(steps, func(step []string) bool { return step[1] == preset }) {
			s.reached[preset]++
		}
	}
}

// require fails if the programs were too few or too vague to mean much.
func (s *tally) require(t *testing.T, presets []string) {
	sharp := s.sharpness / float64(s.outputs)
	t.Logf("%d programs on %s; %.1f%% of elements tightly bounded; presets %v", s.programs, device, 100*sharp, s.reached)
	assert.Greater(t, sharp, 0.75, "the share of elements that the oracle bounds tightly")
	for _, preset := range presets {
		assert.NotZero(t, s.reached[preset], "no program reached the %s preset", preset)
	}
}

// hold runs a program and compares its results with what the language allows.
func (s *tally) hold(t require.TestingT, b backend.Backend, p generate.Program) []*array.Array {
	expected, report := oracle.Expect(p.Inputs, p.Outputs...), explain(t, b, p).Report
	s.add(report, expected)
	results := execute(t, b, p)
	for i, e := range expected {
		if mismatch := e.Mismatch(results[i]); mismatch != "" {
			t.Errorf("output %d: %s\n%v%s", i, mismatch, p, report)
			t.FailNow()
		}
	}
	return results
}

// TestRandomPrograms runs all its programs on one engine, so that they meet each other's plans, kernels and memory.
func TestRandomPrograms(t *testing.T) {
	e := open(t, runtime.Options{})
	var shown tally
	inShards(t, shards, func(t *rapid.T, salt uint64) {
		recipe := generate.Recipes(salt, largest).Draw(t, "recipe")
		shown.hold(t, e, recipe.Build(generate.First))
		if again := generate.Variant(rapid.IntRange(0, 15).Draw(t, "variant")); again != generate.First && again < generate.Variants {
			shown.hold(t, e, recipe.Build(again))
		}
	})
	if t.Failed() {
		return
	}
	assert.Zero(t, e.Stats().LiveBytes, "bytes still held")
	if programs >= 1000 && largest >= 300_000 {
		shown.require(t, presets)
	} else {
		shown.require(t, nil)
	}
}

func TestRunsRepeatBitForBit(t *testing.T) {
	e := open(t, runtime.Options{Deterministic: true})
	inShards(t, shards/8, func(t *rapid.T, salt uint64) {
		p := generate.Recipes(^salt, largest).Draw(t, "recipe").Build(generate.First)
		holdBits(t, p, new(tally).hold(t, e, p), execute(t, e, p))
	})
}

// On a GPU a plan's first run may have baseline code, which strict mode would keep from it, and its second never has.
func TestBaselineCodeGivesTheSameBits(t *testing.T) {
	if !strings.HasPrefix(device, "cuda") || emulator.Active() {
		t.Skip("needs a GPU, and TDSL_DEVICE=cuda")
	}
	t.Setenv("TDSL_STRICT", "0")
	t.Setenv("TDSL_CACHE", t.TempDir())
	t.Setenv("CUDA_CACHE_DISABLE", "1")
	e := open(t, runtime.Options{Deterministic: true})
	compare := func(t require.TestingT, p generate.Program) { holdBits(t, p, execute(t, e, p), execute(t, e, p)) }
	inShards(t, shards, func(t *rapid.T, salt uint64) {
		compare(t, generate.Recipes(salt<<16, largest).Draw(t, "recipe").Build(generate.First))
	})
	t.Run("idiom", func(t *testing.T) {
		for name, build := range schedulePrograms(7) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				compare(t, build())
			})
		}
	})
	stats := e.Stats()
	t.Logf("%d of %d kernels had baseline code", stats.Baselines, stats.Compiles)
	require.NotZero(t, stats.Baselines, "baseline code needs NVRTC 13 and three cores")
}

// TestCPUExecutorsAgree matters because a kernel moves from one to the other when it has done enough work.
func TestCPUExecutorsAgree(t *testing.T) {
	if _, err := cpu.New(nil).Compiler(); err != nil {
		t.Skip("needs a C compiler: ", err)
	}
	t.Setenv("TDSL_NATIVE", "always")
	native := open(t, runtime.Options{Device: "cpu"})
	t.Setenv("TDSL_NATIVE", "")
	t.Setenv("TDSL_CC", "none")
	portable := open(t, runtime.Options{Device: "cpu"})
	inShards(t, shards/8, func(t *rapid.T, salt uint64) {
		p := generate.Recipes(salt<<32, largest).Draw(t, "recipe").Build(generate.First)
		results := new(tally).hold(t, native, p)
		holdBits(t, p, results, execute(t, portable, p))
	})
}

func holdBits(t require.TestingT, p generate.Program, want, got []*array.Array) {
	for i := range want {
		require.Empty(t, oracle.Expected{Value: want[i]}.Mismatch(got[i]), "output %d of\n%v", i, p)
	}
}

// The last of the tables takes as long as all the others, so it waits for a run that asks for large arrays.
var tables = slices.DeleteFunc(slices.Clone(generate.Tables), func(table [2]int) bool { return table[0]*table[1] > max(1<<21, 2*largest) })

// schedulePrograms yields each idiom on each table, with the float types in rotation. The quick tier takes one program
// in every period.
func schedulePrograms(period int) iter.Seq2[string, func() generate.Program] {
	types := []dtype.DType{dtype.F32, dtype.BF16, dtype.F32, dtype.F64, dtype.F32, dtype.F16}
	return func(yield func(string, func() generate.Program) bool) {
		for i, idiom := range generate.Idioms {
			for j, table := range tables {
				d := types[(i+j+seed)%len(types)]
				name := fmt.Sprintf("%s/%v/%dx%d", idiom.Name, d, table[0], table[1])
				if tier.Tries(5*i+j, period) && !yield(name, func() generate.Program { return idiom.Build(d, table[0], table[1]) }) {
					return
				}
			}
		}
	}
}

func TestSchedules(t *testing.T) {
	e := open(t, runtime.Options{})
	var shown tally
	t.Run("idiom", func(t *testing.T) {
		for name, build := range schedulePrograms(byDevice(7, 17)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				shown.hold(t, e, build())
			})
		}
	})
	if shown.programs == len(generate.Idioms)*len(tables) {
		shown.require(t, presets)
	}
}

func TestLargeProducts(t *testing.T) {
	e := open(t, runtime.Options{})
	for i := range 1 + programs/40 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			new(tally).hold(t, e, generate.LargeProduct(uint64(seed<<20+i)))
		})
	}
}

func TestScatters(t *testing.T) {
	e := open(t, runtime.Options{})
	for _, d := range dtype.All {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			for _, p := range tier.Sample(generate.Scatters(d), byDevice(1, 7)) {
				new(tally).hold(t, e, p)
			}
		})
	}
}

func TestBadIndexSpoilsOnlyWhatReadsIt(t *testing.T) {
	e := open(t, runtime.Options{})
	for _, bad := range []int64{1000, -1001, math.MaxInt64, math.MinInt64, 1 << 32} {
		g := graph.New()
		x, index := g.Input(dtype.F32, array.Shape{1000}), g.Input(dtype.I64, array.Shape{5000})
		p := generate.Program{Inputs: map[*graph.Node]*array.Array{x: array.New(x.DType, x.Shape), index: array.New(index.DType, index.Shape)}}
		p.Inputs[index].Set(4321, dtype.I64.FromInt(bad))
		check := g.Check(index, 1000)
		p.Outputs = []*graph.Node{g.Gather(x, check, 0), g.Cast(x, dtype.F64)}

		job, stored := load(t, e, p)
		buffers, err := e.Run(t.Context(), job)
		var fault *backend.IndexError
		require.ErrorAs(t, err, &fault)
		assert.Same(t, check, fault.Check)
		assert.Equal(t, bad, fault.Index)
		assert.Nil(t, buffers[0])
		assert.Equal(t, make([]byte, 8000), download(t, e, p.Outputs[1], buffers[1]).Data)
		buffers[1].Release()
		release(stored)

		p.Inputs[index].Set(4321, 999)
		new(tally).hold(t, e, p)
	}
	assert.Zero(t, e.Stats().LiveBytes, "bytes still held")
}
