package tests

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/fuse"
	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/dtype"
	"github.com/tdsl/tdsl/internal/plan"
	"github.com/tdsl/tdsl/internal/reference"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/nvrtc"
	"github.com/tdsl/tdsl/tests/generate"
	"github.com/tdsl/tdsl/tests/tier"
)

// A toolchain is a real compiler, and a GPU to compile for.
type toolchain struct {
	name     string
	target   target.Target
	dialect  *cudac.Dialect
	build    func(source string) ([]byte, error)
	compiled *sync.Map // the sources that it has been given
}

// TestKernelsCompile gives real NVRTC the kernels of the other tests. Operations and atomics, whose code differs by
// architecture, go to every toolchain. The conformance cases go to the newest, and the rest to each in rotation.
// The quick tier takes a sample of the programs, and then of their kernels.
func TestKernelsCompile(t *testing.T) {
	all := toolchains(t)
	rotation := 0
	compile := func(name string, build func() []generate.Program, with ...toolchain) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, p := range build() {
				for _, c := range with {
					job, _ := load(t, reference.New(), p)
					c.compile(t, c.planner(), job)
				}
			}
		})
	}
	compileOne := func(name string, build func() generate.Program) {
		if rotation++; rotation%(len(all)+1) == 0 {
			rotation++ // the dtypes also rotate, and each would otherwise meet only one architecture
		}
		compile(name, func() []generate.Program { return []generate.Program{build()} }, all[rotation%len(all)])
	}
	for i, d := range dtype.All {
		var with []toolchain
		for j, c := range all {
			if tier.Tries(i+j, 11) {
				with = append(with, c)
			}
		}
		compile(d.String(), func() []generate.Program { return slices.Concat(operationPrograms(d), generate.Scatters(d)) }, with...)
	}
	for name, build := range schedulePrograms(17) {
		compileOne(name, build)
	}
	for i := range programs / 8 {
		compileOne(fmt.Sprint("random/", i), func() generate.Program {
			return generate.Recipes(uint64(seed), largest).Example(i).Build(generate.First)
		})
	}
	for i := range programs / 32 {
		compileOne(fmt.Sprint("recurrence/", i), generate.Recipes(uint64(seed), largest).Example(i).Recurrence)
	}
	newest := all[len(all)-1]
	runCases(t, func(t *testing.T, b backend.Backend) backend.Backend {
		return compiling{b, t, newest, newest.planner()}
	}, 11, allCases(t)...)
}

// A kernel's speed must not depend on which others it was compiled with.
func TestAUnitGivesEachKernelTheCodeThatItGetsAlone(t *testing.T) {
	all := toolchains(t)
	c := all[len(all)-1]
	var sources []string
	for _, build := range schedulePrograms(7) {
		if len(sources) >= programs/8+16 {
			break
		}
		job, _ := load(t, reference.New(), build())
		for _, source := range c.sources(t, c.planner(), job) {
			if !slices.Contains(sources, source) {
				sources = append(sources, source)
			}
		}
	}
	code := func(sources ...string) map[string][]byte {
		image, err := c.build(cudac.Join(sources...))
		require.NoError(t, err)
		file, err := elf.NewFile(bytes.NewReader(image))
		require.NoError(t, err)
		kernels := map[string][]byte{}
		for _, section := range file.Sections {
			if strings.HasPrefix(section.Name, ".text.") {
				kernels[section.Name], err = section.Data()
				require.NoError(t, err)
			}
		}
		require.Len(t, kernels, len(sources))
		return kernels
	}
	for unit := range slices.Chunk(sources, 8) {
		together := code(unit...)
		for _, source := range unit {
			for name, alone := range code(source) {
				assert.True(t, bytes.Equal(alone, together[name]), "%s has %d bytes alone, and %d in a unit", name, len(alone), len(together[name]))
			}
		}
	}
}

func TestWarpgroupInstructionsCompile(t *testing.T) {
	const source = `#ifndef __CUDA_ARCH_FEAT_SM90_ALL
#error not sm_90a
#endif
extern "C" __global__ void fence() { asm volatile("wgmma.fence.sync.aligned;"); }`
	for _, c := range toolchains(t) {
		_, err := c.build(source)
		require.Equal(t, c.target.Has(target.WarpgroupProducts), err == nil, "%s: %v", c.name, err)
	}
}

func toolchains(t *testing.T) (all []toolchain) {
	for _, prefix := range filepath.SplitList(os.Getenv("TDSL_TEST_CUDA")) {
		paths, err := filepath.Glob(filepath.Join(prefix, "lib", "libnvrtc.so.1?"))
		require.NoError(t, err)
		require.Len(t, paths, 1, "NVRTC libraries in %s", prefix)
		compiler, err := nvrtc.Open(paths[0])
		require.NoError(t, err)
		for _, arch := range []int{75, 80, 90} {
			build := func(source string) ([]byte, error) {
				return compiler.Compile(source, arch, jit.Options(compiler.Version(), arch)...)
			}
			name := fmt.Sprintf("NVRTC %v for sm_%d", compiler.Version(), arch)
			all = append(all, toolchain{name, target.CUDA(arch, 132), cudac.CUDA, build, new(sync.Map)})
		}
	}
	if all == nil {
		t.Skip("needs NVRTC: set TDSL_TEST_CUDA to a list of conda environments that hold it")
	}
	return all
}

func (c toolchain) planner() *fuse.Planner { return fuse.New(c.target) }

// A compiling is a device that also gives a toolchain the kernels of every job.
type compiling struct {
	backend.Backend
	t       *testing.T
	with    toolchain
	planner *fuse.Planner
}

func (c compiling) Run(ctx context.Context, job backend.Job) ([]backend.Buffer, error) {
	c.with.compile(c.t, c.planner, job)
	return c.Backend.Run(ctx, job)
}

// sources gives those of a job's generated kernels.
func (c toolchain) sources(t *testing.T, planner *fuse.Planner, job backend.Job) (sources []string) {
	p := planner.Plan(planner.Structure(job)).Plan
	require.NoError(t, plan.Verify(p), "%v", p)
	require.NoError(t, plan.VerifyKernels(p, c.target))
	plan.Walk(p.Steps, func(step plan.Step) {
		if launch, ok := step.(*plan.Launch); ok {
			sources = append(sources, c.dialect.Source(launch.Kernel.Anonymous()))
		}
	})
	return sources
}

func (c toolchain) compile(t *testing.T, planner *fuse.Planner, job backend.Job) {
	for _, source := range c.sources(t, planner, job) {
		if !tier.Tries(int(crc32.ChecksumIEEE([]byte(source))), 3) {
			continue
		}
		if _, done := c.compiled.LoadOrStore(source, true); !done {
			_, err := c.build(cudac.Join(source))
			require.NoError(t, err, "%s:\n%s", c.name, source)
		}
	}
}
