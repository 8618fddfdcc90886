package runtime

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tdsl/tdsl/internal/backend"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/nvrtc"
	"github.com/tdsl/tdsl/runtime/cuda"
	"github.com/tdsl/tdsl/tests/emulator"
)

func TestDeviceNames(t *testing.T) {
	for _, name := range []string{"gpu", "CPU", "cuda:", "cuda:-1", "cuda:+1", "cuda:x", "hip:", "hip:x", "rocm", "0", "cuda:99999999999999999999"} {
		_, err := Open(Options{Device: name})
		require.ErrorIs(t, err, ErrDeviceName, name)
	}
	t.Setenv("TDSL_DEVICE", "abacus")
	_, err := Open(Options{})
	require.EqualError(t, err, `unknown device "abacus": use auto, cpu, cuda, cuda:N, hip or hip:N`)
	require.Equal(t, "cpu", open(t, Options{Device: "cpu"}).Name())
	_, err = Open(Options{Device: "cpu", Memory: -1})
	require.ErrorContains(t, err, "negative")
}

func TestStrictOnlyWhenAsked(t *testing.T) {
	require.True(t, os.Getenv("TDSL_STRICT") != "" || flag.Lookup("test.bench").Value.String() != "", "package strict asks")
	for setting, want := range map[string]bool{"": false, "0": false, "1": true} {
		t.Setenv("TDSL_STRICT", setting)
		require.Equal(t, want, open(t, Options{Device: "cpu"}).strict, setting)
	}
}

// refused checks that cuda fails with a message, and that auto uses the CPU, and returns auto's warning.
func refused(t *testing.T, words ...string) (warning string) {
	t.Setenv("TDSL_CACHE", t.TempDir()) // a filled one would stand in for NVRTC
	_, err := Open(Options{Device: "cuda"})
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
	require.Equal(t, "cpu", open(t, Options{Device: "auto", Warn: func(w string) { warning += w }}).Name())
	require.Equal(t, []string{"cpu"}, Available())
	return warning
}

func TestNoDriver(t *testing.T) {
	if _, err := cuda.Load(); !errors.Is(err, cuda.ErrNoDriver) {
		t.Skip("needs a machine without the NVIDIA driver")
	}
	warning := refused(t, "no NVIDIA driver was found", "install an NVIDIA driver")
	require.Empty(t, warning)
	require.False(t, Diagnose()[0].Found)
}

func TestNoGPU(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		_, err := Open(Options{Device: "cuda:1"})
		require.ErrorContains(t, err, "there is no GPU 1: the NVIDIA driver sees 1")
		emulator.Fail("cuInit", 100, 0, -1)
		warning := refused(t, "sees no GPU", "nvidia-smi")
		require.Empty(t, warning)
	})
}

func TestUnusableGPU(t *testing.T) {
	for name, c := range map[string]struct {
		config emulator.Config
		words  []string
	}{
		"old driver": {emulator.Config{Driver: 11020}, []string{"supports CUDA 11.2", "needs 11.4", "470"}},
		"old GPU":    {emulator.Config{Driver: 12000, Arch: 70}, []string{"sm_70", "sm_75"}},
		"new NVRTC":  {emulator.Config{Driver: 12020, NVRTC: 13000}, []string{"NVRTC 13.0", "CUDA 12.2", "pip install nvidia-cuda-nvrtc-cu12"}},
		"no NVRTC":   {emulator.Config{Env: []string{"TDSL_NVRTC=/no/such/libnvrtc.so"}}, []string{"/no/such/libnvrtc.so", "pip install"}},
	} {
		t.Run(name, func(t *testing.T) {
			emulate(t, c.config, func(t *testing.T) {
				t.Setenv("TDSL_NVRTC", nvrtc.Installed()[0]) // lest the search go on to a real one
				warning := refused(t, c.words...)
				require.Contains(t, warning, "using the CPU")
				require.Contains(t, warning, c.words[0])
			})
		})
	}
}

func TestAutoLeavesABusyOrFullGPU(t *testing.T) {
	for name, c := range map[string]struct {
		config emulator.Config
		code   int // of cuDevicePrimaryCtxRetain
		want   string
	}{
		"exclusive":              {emulator.Config{}, codeUnavailable, "CUDA_ERROR_DEVICE_UNAVAILABLE"},
		"no room for a context":  {emulator.Config{}, codeOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
		"no room for any arrays": {emulator.Config{Memory: leastRoom / 2}, 0, "cannot give 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			emulate(t, c.config, func(t *testing.T) {
				if c.code != 0 {
					emulator.Fail("cuDevicePrimaryCtxRetain", c.code, 0, -1)
				}
				t.Setenv("TDSL_CACHE", t.TempDir())
				for range 2 { // the second time, the cache knows NVRTC
					var warning string
					require.Equal(t, "cpu", open(t, Options{Device: "auto", Warn: func(w string) { warning += w }}).Name())
					require.Contains(t, warning, "using the CPU")
					require.Contains(t, warning, c.want)
					require.Contains(t, Available(), "cuda:0", "so that doctor tries it, and says what is wrong")
				}
			})
		})
	}
}

// anotherNVRTC puts a copy of the emulator's NVRTC, of some version, at the front of the search. One that is not whole
// lacks the files that it needs in order to compile.
func anotherNVRTC(t *testing.T, version string, whole bool) (path string) {
	original, home := nvrtc.Installed()[0], t.TempDir()
	library, err := os.ReadFile(original)
	require.NoError(t, err)
	path = filepath.Join(home, "lib", filepath.Base(original))
	require.NoError(t, errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, library, 0o700)))
	if whole {
		for _, name := range []string{"shim", "kernels"} {
			require.NoError(t, os.Symlink(filepath.Join(original, "../..", name), filepath.Join(home, name)))
		}
	}
	_, err = nvrtc.Open(original) // a library reads its version as it is loaded
	require.NoError(t, err)
	t.Setenv("EMULATED_NVRTC", version)
	_, err = nvrtc.Open(path)
	require.NoError(t, err)
	t.Setenv("LD_LIBRARY_PATH", filepath.Dir(path)+":"+os.Getenv("LD_LIBRARY_PATH"))
	return path
}

func TestNVRTCThatWillNotDoIsPassedOver(t *testing.T) {
	emulate(t, emulator.Config{Arch: 120}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		good := nvrtc.Installed()[0]
		old, broken := anotherNVRTC(t, "12040", true), anotherNVRTC(t, "13000", false)
		require.Equal(t, []string{broken, old, good}, nvrtc.Installed()[:3])
		require.Equal(t, good, open(t, Options{}).machine.(*gpu).compiler.(*jit.Compiler).Path)

		t.Setenv("TDSL_NVRTC", old)
		require.Equal(t, old, open(t, Options{}).machine.(*gpu).compiler.(*jit.Compiler).Path)
		t.Setenv("TDSL_NVRTC", broken)
		require.Contains(t, refused(t, broken+" cannot compile"), "using the CPU")
	})
}

func TestGPUNewerThanNVRTC(t *testing.T) {
	emulate(t, emulator.Config{Driver: 12020, NVRTC: 11040, Arch: 90}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		require.False(t, open(t, Options{}).Target().HasClusters())
		trials := emulator.Calls("nvrtcGetCUBIN")
		testSteps(t)
		require.NotZero(t, emulator.Calls("nvrtcGetPTX"))
		require.Equal(t, trials, emulator.Calls("nvrtcGetCUBIN"))
	})
}

func TestClustersFitTheGPU(t *testing.T) {
	for fitting, want := range map[int]int{8: 8, 6: 4, 1: 1} {
		t.Run(fmt.Sprint(fitting), func(t *testing.T) {
			emulate(t, emulator.Config{ClusterBlocks: fitting, Multiprocessors: 16}, func(t *testing.T) {
				t.Setenv("TDSL_CACHE", t.TempDir())
				for range 2 {
					require.Equal(t, want, open(t, Options{}).Target().ClusterBlocks)
				}
				require.Equal(t, 1, emulator.Calls("cuOccupancyMaxPotentialClusterSize"))
			})
		})
	}
}

func TestDiagnose(t *testing.T) {
	emulate(t, emulator.Config{Driver: 12020}, func(t *testing.T) {
		var names []string
		for _, finding := range Diagnose() {
			require.True(t, finding.Found, finding)
			names = append(names, finding.Name)
		}
		require.Equal(t, []string{"driver", "GPU", "NVRTC", "cuBLAS", "cuFFT", "cuSOLVER", "NCCL"}, names)
		require.Equal(t, []string{"cpu", "cuda:0"}, Available())
		t.Setenv("TDSL_CUBLAS", filepath.Join(t.TempDir(), "libcublas.so.12"))
		require.Contains(t, Diagnose()[3].Advice, "pip install nvidia-cublas-cu12")
	})
}

func TestWarmCacheStartsNothing(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		folder := t.TempDir()
		t.Setenv("TDSL_CACHE", folder)
		loadsNVRTC := func() bool {
			before := emulator.Calls("nvrtcVersion")
			d := open(t, Options{})
			got, err := evaluate(t.Context(), load(t, d, scaling(d, 1)), numbers(2, 3), 4)
			require.NoError(t, err)
			require.Equal(t, []int32{11}, got)
			require.Equal(t, 1, d.Stats().Compiles)
			require.NoError(t, d.Close())
			return emulator.Calls("nvrtcVersion") > before
		}
		require.True(t, loadsNVRTC())
		require.False(t, loadsNVRTC())

		contexts := emulator.Calls("cuDevicePrimaryCtxRetain")
		require.NoError(t, open(t, Options{}).Close())
		require.Equal(t, contexts, emulator.Calls("cuDevicePrimaryCtxRetain"))
		require.Zero(t, emulator.Calls("cublasCreate_v2"))

		emulator.Fail("cuModuleLoadData", 200, 0, 1) // the driver calls the stored image invalid
		require.True(t, loadsNVRTC())

		entries, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
		require.Len(t, entries, 3, "the search, the NVRTC in use and the kernel")
		for _, entry := range entries {
			require.NoError(t, os.Truncate(entry, 40))
		}
		require.True(t, loadsNVRTC())
		require.False(t, loadsNVRTC())
	})
}

func TestTensorCoreFeatures(t *testing.T) {
	const both = target.WarpProducts | target.WarpgroupProducts
	for name, c := range map[string]struct {
		config emulator.Config
		want   target.Feature
	}{
		"Turing":    {emulator.Config{Arch: 75}, 0},
		"Ada":       {emulator.Config{Arch: 89}, target.WarpProducts},
		"Hopper":    {emulator.Config{Arch: 90}, both},
		"old NVRTC": {emulator.Config{Arch: 90, NVRTC: 11080}, target.WarpProducts},
		"Blackwell": {emulator.Config{Arch: 100}, target.WarpProducts},
	} {
		t.Run(name, func(t *testing.T) {
			emulate(t, c.config, func(t *testing.T) {
				for setting, allowed := range map[string]target.Feature{"": both, "warp": target.WarpProducts, "none": 0} {
					t.Setenv("TDSL_TENSOR_CORES", setting)
					got := open(t, Options{}).Target()
					require.Equal(t, c.want&allowed, got.Features&both, setting)
					require.Equal(t, target.CUDA(c.config.Arch, 1).DynamicSharedBytes, got.DynamicSharedBytes)
				}
				t.Setenv("TDSL_TENSOR_CORES", "some")
				refused(t, `TDSL_TENSOR_CORES is "some"`)
			})
		})
	}
}

func TestLaunchWithDynamicSharedMemory(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		g := open(t, Options{}).machine.(*gpu)
		size := g.target.DynamicSharedBytes
		f, err := g.load(g.compiler.Written(`extern "C" __global__ void last(int size) { dynamic_shared()[size - 1] = 1; }`, "last"), size)
		require.NoError(t, err)
		defer f.Unload()
		launch := f.Prepare(2, 1, size, 1)
		launch.Args[0] = uint64(size)
		require.NoError(t, g.enqueue(func(s *cuda.Stream) error { return s.Launch(launch) }))
		require.NoError(t, g.sync())
	})
}

func TestAFilledCacheStandsInForNVRTC(t *testing.T) {
	emulate(t, emulator.Config{}, func(t *testing.T) {
		t.Setenv("TDSL_CACHE", t.TempDir())
		filler := open(t, Options{})
		load(t, filler, scaling(filler, 2))

		t.Setenv("TDSL_NVRTC", "/no/such/libnvrtc.so")
		d := open(t, Options{Device: "cuda"})
		require.Equal(t, filler.Target(), d.Target())
		load(t, d, scaling(d, 2))
		require.Equal(t, backend.CompilerStats{CacheHits: 1}, d.Stats().CompilerStats)
		g := d.machine.(*gpu)
		_, err := g.load(g.compiler.Written(`extern "C" __global__ void other() {}`, "other"), 0)
		require.ErrorContains(t, err, "is not in the cache")
		require.ErrorContains(t, err, "pip install")

		require.Equal(t, "cpu", open(t, Options{Device: "auto"}).Name(), "which can run any kernel")
		require.Equal(t, []string{"cpu"}, Available())
	})
}
