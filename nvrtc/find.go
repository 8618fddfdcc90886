package nvrtc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// Find loads the first [Installed] library whose code a driver of some version can run on a GPU of some architecture.
// As a last resort it asks the system's loader. A zero driver or architecture rules nothing out.
// The error says why each library that was found would not do.
func Find(driver Version, arch int) (*Compiler, error) {
	paths := Installed()
	installed := len(paths)
	if os.Getenv("TDSL_NVRTC") == "" {
		paths = append(paths, names...)
	}
	// Loading is slow, so those whose names show them to be too new go last, and are loaded only to say why they fail.
	var early, late []string
	for _, path := range paths {
		if i := slices.Index(names, filepath.Base(path)); i >= 0 && driver.Major != 0 && newestMajor-i > driver.Major {
			late = append(late, path)
		} else {
			early = append(early, path)
		}
	}
	var refusals []string
	for _, path := range append(early, late...) {
		c, err := Open(path)
		if err == nil {
			if err = c.suits(driver, arch); err == nil {
				return c, nil
			}
		}
		if slices.Contains(paths[:installed], path) || c != nil && installed == 0 {
			refusals = append(refusals, err.Error())
		}
	}
	if len(refusals) == 0 {
		return nil, errors.New("NVRTC, the CUDA compiler library, was not found")
	}
	return nil, errors.New("no usable NVRTC was found: " + strings.Join(refusals, "; "))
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
	if driver.Major != 0 && (driver.Major < c.version.Major || needsPTX && driver.before(c.version)) {
		return fmt.Errorf("%s is NVRTC %v, too new for a driver that supports CUDA %v", c.path, c.version, driver)
	}
	return nil
}
