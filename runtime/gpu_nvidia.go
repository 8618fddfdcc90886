package runtime

import (
	"fmt"
	"sync"

	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/nvrtc"
	"github.com/tdsl/tdsl/runtime/cuda"
)

var nvidia = vendor{
	name: "cuda", load: cuda.Load, dialect: cudac.CUDA, equip: (*gpu).equipNVIDIA,
	preload: func(d *cuda.Driver) { jit.Preload(release(d), cache.Open()) },
	driverAdvice: "install an NVIDIA driver, release 470 or later (on Ubuntu: sudo ubuntu-drivers install; " +
		"in a container: docker run --gpus all), or use the device cpu",
	gpuAdvice:  "see what nvidia-smi lists, and check CUDA_VISIBLE_DEVICES",
	busyAdvice: "nvidia-smi shows its compute mode, and which processes use it",
}

// oldestArch is the first compute capability for which kernels are written.
const oldestArch = 75

func checkArch(device *cuda.Device) error {
	if device.Arch < oldestArch {
		return fmt.Errorf("the %s is sm_%d, and tdsl needs sm_%d or later", device.Name, device.Arch, oldestArch)
	}
	return nil
}

func release(driver *cuda.Driver) nvrtc.Version {
	return nvrtc.Version{Major: driver.Version.Major(), Minor: driver.Version.Minor()}
}

func (g *gpu) equipNVIDIA() error {
	if err := checkArch(g.device); err != nil {
		return err
	}
	driver, arch, disk := g.driver, g.device.Arch, cache.Open()
	c, err := jit.New(release(driver), arch, disk, g.startContext)
	if err != nil {
		err = advise(err, nvrtcPackage.advice(driver.Version))
		if c = jit.FromCache(release(driver), arch, disk, err); c == nil {
			return err
		}
		g.noCompiler = err
	}
	g.compiler = c
	g.toolkit.libraries = libraries{
		findBLAS:   findOnce(blasPackage, driver, func() (*cuda.BLASLibrary, error) { return driver.FindBLAS(c.Path, arch) }),
		findFFT:    findOnce(fftPackage, driver, func() (*cuda.FFTLibrary, error) { return driver.FindFFT(c.Path) }),
		findSolver: findOnce(solverPackage, driver, func() (*cuda.SolverLibrary, error) { return driver.FindSolver(c.Path) }),
		findNCCL:   func() (*cuda.NCCL, error) { return cuda.FindNCCL(c.Path) },
	}
	return g.setNVIDIATarget(c, disk)
}

// findOnce remembers the outcome of a search for a library, and adds to a failure how to install it.
func findOnce[T any](p cudaPackage, driver *cuda.Driver, find func() (*T, error)) func() (*T, error) {
	return sync.OnceValues(func() (*T, error) {
		found, err := find()
		if err != nil {
			return nil, advise(err, p.advice(driver.Version))
		}
		return found, nil
	})
}

// setNVIDIATarget starts from all that the architecture allows, and takes away what this GPU or its compiler does not.
func (g *gpu) setNVIDIATarget(c *jit.Compiler, disk *cache.Disk) (err error) {
	g.target = target.CUDA(g.device.Arch, g.device.Multiprocessors)
	g.target.DynamicSharedBytes = g.device.SharedBytes
	if !c.Warpgroups() {
		g.target.Features &^= target.WarpgroupProducts
	}
	if !g.device.Clusters || !c.Clusters() {
		g.target.ClusterBlocks = 1
		return nil
	}
	g.target.ClusterBlocks, err = g.clusterBlocks(disk)
	return err
}

// amplyMany multiprocessors make a whole large GPU, in which the portable size of cluster always fits. Not asking lets the
// first kernels compile while the context is being made.
const amplyMany = 96

// clusterBlocks gives the most blocks in a cluster, which is less on a small GPU or a MIG slice than its architecture
// allows. The driver answers only for a loaded kernel, so the disk cache keeps the answer for later starts.
func (g *gpu) clusterBlocks(disk *cache.Disk) (int, error) {
	d, most := g.device, g.target.ClusterBlocks
	if d.Multiprocessors >= amplyMany {
		return most, nil
	}
	key := cache.NewKey("cluster blocks", d.Name, fmt.Sprint(d.Arch, d.Multiprocessors, d.Memory, g.driver.Version))
	if answer, ok := disk.Get(key); ok && len(answer) == 1 {
		return int(answer[0]), nil
	}
	g.startContext()
	probe, err := g.load(g.compiler.Written(`extern "C" __global__ void cluster_probe(int* x) { *x = 0; }`, "cluster_probe"), 0)
	if err != nil {
		return 0, err
	}
	defer probe.Unload()
	fitting, err := probe.LargestCluster(most, g.target.BlockThreads)
	if err != nil {
		return 1, g.err()
	}
	for most > max(fitting, 1) { // schedules divide a row by powers of two
		most /= 2
	}
	disk.Put(key, []byte{byte(most)})
	return most, nil
}
