package nvrtc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tdsl/tdsl/internal/dylib"
)

// names holds the library's file name in each major version, the newest first.
var names = []string{
	dylib.Name("libnvrtc.so.13", "nvrtc64_130_0.dll"),
	dylib.Name("libnvrtc.so.12", "nvrtc64_120_0.dll"),
	dylib.Name("libnvrtc.so.11.2", "nvrtc64_112_0.dll"),
}

const newestMajor = 13

// Installed lists the NVRTC libraries on this machine, in order of preference, without loading any.
//
// If TDSL_NVRTC is set, the list is that one path. Otherwise it covers the loader's path, $CUDA_HOME, $CUDA_PATH,
// the active conda or virtual environment, /usr/local/cuda*, pip's packages for the Python on PATH and for the user,
// and the system's library folders.
func Installed() []string {
	named := os.Getenv("TDSL_NVRTC")
	if named == "" {
		return dylib.FindCUDA(names...)
	}
	if absolute, err := filepath.Abs(named); err == nil && filepath.Base(named) != named {
		named = absolute
	}
	return []string{named}
}

// Find loads the first [Installed] library that can compile a trial kernel, and whose code a driver of some version can
// run on a GPU of some architecture. After those it asks the system's loader. A library that is older than the GPU can
// only make PTX, so it is taken only if no other will do. A zero driver or architecture rules nothing out.
// The error says why each library that was found would not do.
func Find(driver Version, arch int) (*Compiler, error) {
	installed := Installed()
	var (
		refusals []string
		outdated []*Compiler
	)
	for _, path := range searchOrder(installed, driver) {
		if len(outdated) > 0 && isTooNew(path, driver) {
			break
		}
		c, err := Open(path)
		if err == nil {
			err = c.suits(driver, arch)
		}
		if err == nil && arch != 0 && !slices.Contains(c.archs, int32(arch)) {
			outdated = append(outdated, c)
			continue
		}
		if err == nil {
			err = c.try(arch)
		}
		if err == nil {
			return c, nil
		}
		if slices.Contains(installed, path) || c != nil && len(installed) == 0 {
			refusals = append(refusals, err.Error())
		}
	}
	slices.SortStableFunc(outdated, func(a, b *Compiler) int { return b.version.compare(a.version) })
	for _, c := range outdated {
		err := c.try(arch)
		if err == nil {
			return c, nil
		}
		refusals = append(refusals, err.Error())
	}
	if len(refusals) == 0 {
		return nil, errors.New("NVRTC, the CUDA compiler library, was not found")
	}
	return nil, errors.New("no usable NVRTC was found: " + strings.Join(refusals, "; "))
}

// searchOrder lists the paths that Find tries. Loading is slow, so the libraries whose names show them to be too new go
// last, and are loaded only to say why they fail.
func searchOrder(installed []string, driver Version) []string {
	paths := installed
	if os.Getenv("TDSL_NVRTC") == "" {
		paths = slices.Concat(installed, names)
	}
	var early, late []string
	for _, path := range paths {
		if isTooNew(path, driver) {
			late = append(late, path)
		} else {
			early = append(early, path)
		}
	}
	return append(early, late...)
}

func isTooNew(path string, driver Version) bool {
	i := slices.Index(names, filepath.Base(path))
	return i >= 0 && driver.Major != 0 && newestMajor-i > driver.Major
}

// sound is the set of paths whose libraries have passed the trial. A library stays loaded, so it need not pass again.
var sound sync.Map

// try compiles a small kernel. A library that lacks its companion, nvrtc-builtins, loads and then fails every compile.
func (c *Compiler) try(arch int) error {
	if _, ok := sound.Load(c.path); ok {
		return nil
	}
	var options []string
	if c.version.compare(Version{12, 4}) >= 0 {
		options = []string{"--minimal"} // it saves the time to parse declarations that the kernel does not use
	}
	if c.version.Major >= 13 {
		options = append(options, "--no-cache") // an answer from the driver's cache would prove nothing
	}
	const trial = `extern "C" __global__ void trial(float* x) { *x = expf(*x); }`
	if _, err := c.Compile(trial, cmp.Or(arch, int(c.archs[len(c.archs)-1])), options...); err != nil {
		return fmt.Errorf("%s cannot compile: %s", c.path, strings.Join(strings.Fields(err.Error()), " "))
	}
	sound.Store(c.path, nil)
	return nil
}

// suits checks that the compiler's images will load. A cubin loads on any driver of the same major version or a later
// one; PTX needs a driver at least as new as its compiler.
func (c *Compiler) suits(driver Version, arch int) error {
	needsPTX := false
	if arch != 0 {
		_, image, err := c.target(arch)
		if err != nil {
			return fmt.Errorf("%s: %w", c.path, err)
		}
		needsPTX = image == c.ptx
	}
	if driver.Major != 0 && (driver.Major < c.version.Major || needsPTX && driver.compare(c.version) < 0) {
		return fmt.Errorf("%s is NVRTC %v, too new for a driver that supports CUDA %v", c.path, c.version, driver)
	}
	return nil
}
