// Package jit turns CUDA or HIP source into code for one GPU, through a cache on disk. It is not API.
// Its folders hold the generators: cudac and library for GPUs, cpu for processors. A plan's kernels compile as a batch: see batch.go.
//
// Loading NVRTC takes longer than everything else that a short script does. So the disk cache holds, beside the
// kernels, the outcome of the search for NVRTC, under a key made of the names, sizes and times of all the libraries that
// the search would consider. A process that finds that entry knows its compiler without loading it, and loads it only if
// a kernel is missing.
package jit

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cudac"
	"github.com/tdsl/tdsl/nvrtc"
)

// A Compiler compiles for one NVIDIA GPU through the disk cache. It is safe for concurrent use.
type Compiler struct {
	Choice
	Images
	arch int
	load func() (*nvrtc.Compiler, error)
}

// A Choice is the NVRTC library that a search settled on.
type Choice struct {
	Path    string
	Version nvrtc.Version
	Stamp   string // of its file
}

func newCompiler(arch int, disk *cache.Disk) *Compiler {
	c := &Compiler{arch: arch}
	c.Images = Images{disk: disk, tool: c, dialect: cudac.CUDA}
	return c
}

// Preload loads and tries NVRTC if the cache is empty, so that New will be quick. It needs no GPU, and so can run while the
// driver starts.
func Preload(driver nvrtc.Version, disk *cache.Disk) {
	if disk.IsAbsent() {
		_, _ = nvrtc.Find(driver, 0)
	}
}

// New finds a compiler for a driver and a GPU. If it has to load and try one, which is slow, it calls meanwhile first.
func New(driver nvrtc.Version, arch int, disk *cache.Disk, meanwhile func()) (*Compiler, error) {
	c := newCompiler(arch, disk)
	installed := nvrtc.Installed()
	search := cache.NewKey("NVRTC choice", driver.String(), fmt.Sprint(arch), stamp(installed...), stamp(builtins(installed)...))
	open := func() (*nvrtc.Compiler, error) { return nvrtc.Open(c.Path) }
	if c.read(search) {
		c.Stamp = stamp(c.Path)
	} else {
		if len(installed) > 0 {
			meanwhile()
		}
		library, err := nvrtc.Find(driver, arch)
		if err != nil {
			return nil, err
		}
		c.Choice = Choice{library.Path(), library.Version(), stamp(library.Path())}
		if open = func() (*nvrtc.Compiler, error) { return library, nil }; filepath.IsAbs(c.Path) {
			c.write(search)
		}
	}
	c.load = sync.OnceValues(func() (*nvrtc.Compiler, error) {
		c.write(authorKey(driver, arch))
		return open()
	})
	return c, nil
}

// FromCache stands in for the NVRTC that last added to a cache, on a machine that has none. It has that compiler's
// kernels, and fails with the given reason for any other. It is nil if the cache has nothing for this driver and GPU.
func FromCache(driver nvrtc.Version, arch int, disk *cache.Disk, reason error) *Compiler {
	c := newCompiler(arch, disk)
	c.load = func() (*nvrtc.Compiler, error) { return nil, reason }
	if !c.read(authorKey(driver, arch)) {
		return nil
	}
	return c
}

// authorKey leaves out the driver's minor version, which does not matter to machine code.
func authorKey(driver nvrtc.Version, arch int) cache.Key {
	return cache.NewKey("NVRTC in use", fmt.Sprint(driver.Major, arch))
}

func (c *Compiler) read(key cache.Key) bool {
	record, ok := c.disk.Get(key)
	return ok && json.Unmarshal(record, &c.Choice) == nil
}

func (c *Compiler) write(key cache.Key) {
	if record, err := json.Marshal(c.Choice); err == nil {
		c.disk.Put(key, record)
	}
}

// builtins lists the companions without which some NVRTC libraries cannot compile. The search must be made again when
// one comes or goes.
func builtins(libraries []string) (paths []string) {
	for _, library := range libraries {
		if target, err := filepath.EvalSymlinks(library); err == nil {
			library = target
		}
		folder := filepath.Dir(library)
		names, _ := fs.Glob(os.DirFS(folder), "*nvrtc-builtins*")
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// Options gives the options with which a version of NVRTC compiles every kernel for an architecture. Contraction is off,
// because a product would otherwise be rounded in one kernel and not in another.
func Options(v nvrtc.Version, arch int) []string {
	options := []string{"--fmad=false", "--std=c++17"}
	if atLeast(v, 12, 4) {
		options = append(options, "--minimal") // leaves out declarations that no kernel uses, and the time to parse them
	}
	if hasWarpgroups(v, arch) {
		options = append(options, "--gpu-architecture=sm_90a")
	}
	return options
}

// Warpgroups reports whether kernels are compiled for sm_90a, the variant of sm_90 that has the wgmma instructions.
func (c *Compiler) Warpgroups() bool { return hasWarpgroups(c.Version, c.arch) }

func hasWarpgroups(v nvrtc.Version, arch int) bool { return arch == 90 && atLeast(v, 12, 0) }

// Clusters reports whether the compiler can group blocks into clusters on this GPU.
func (c *Compiler) Clusters() bool { return c.arch >= 90 && atLeast(c.Version, 11, 8) }

func atLeast(v nvrtc.Version, major, minor int) bool {
	return slices.Compare([]int{v.Major, v.Minor}, []int{major, minor}) >= 0
}

func (c *Compiler) key(source string) cache.Key {
	return cache.NewKey("cuda", source, strings.Join(Options(c.Version, c.arch), " "), fmt.Sprint(c.arch), c.Version.String(), c.Stamp)
}

func (c *Compiler) start() (compile, error) {
	library, err := c.load()
	return func(source string, extra ...string) ([]byte, error) {
		return library.Compile(source, c.arch, append(Options(c.Version, c.arch), extra...)...)
	}, err
}

func (c *Compiler) baselineOptions() []string {
	if !atLeast(c.Version, 13, 0) {
		return nil
	}
	return []string{"--Ofast-compile=mid"} // max makes so much more code that it takes longer
}

// stamp describes some files well enough to notice when one is replaced.
func stamp(paths ...string) string {
	var b strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&b, "%q", path)
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&b, info.Size(), info.ModTime().UnixNano())
		}
	}
	return b.String()
}
