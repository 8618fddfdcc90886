package jit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/dylib"
	"github.com/tdsl/tdsl/internal/rtc"
	"github.com/tdsl/tdsl/internal/target"
	"github.com/tdsl/tdsl/jit/cache"
	"github.com/tdsl/tdsl/jit/cudac"
)

// A HIPCompiler is hipRTC, compiling for one AMD GPU through the disk cache. It is safe for concurrent use.
type HIPCompiler struct {
	Images
	library rtc.Library
	code    rtc.Output
	options []string
	stamp   string // of the library's file
}

// NewHIP loads the hipRTC at a path. It refuses a chip that is not among target.Chips, on which hipRTC could crash.
func NewHIP(path, chip string, disk *cache.Disk) (*HIPCompiler, error) {
	if _, err := target.HIP(chip, 1); err != nil {
		return nil, err
	}
	library, err := dylib.Open(path)
	if err != nil {
		return nil, err
	}
	c := &HIPCompiler{stamp: stamp(path), options: []string{
		"--offload-arch=" + chip, "-std=c++17", "--hiprtc-no-builtin-header",
		"-ffp-contract=off",    // a product would otherwise be rounded in one kernel and not in another
		"-fno-strict-aliasing", // kernels move elements as words and vectors
		// The hardware's float atomics fail on the host's memory, which no kernel adds to, and some flush subnormals,
		// which atomic_add_f32 keeps from them.
		"-munsafe-fp-atomics",
	}}
	c.Images = Images{disk: disk, tool: c, dialect: cudac.HIP}
	err = c.library.Bind(library, "hipRTC", map[string]*dylib.Func{"hiprtcGetCodeSize": &c.code.Size, "hiprtcGetCode": &c.code.Read})
	if err != nil {
		return nil, fmt.Errorf("%s is not hipRTC: %w", path, err)
	}
	return c, nil
}

func (c *HIPCompiler) key(source string) cache.Key {
	return cache.NewKey("hip", source, strings.Join(c.options, " "), c.stamp)
}

func (c *HIPCompiler) start() (compile, error) {
	return func(source string, extra ...string) ([]byte, error) {
		image, err := c.library.Compile(source, slices.Concat(c.options, extra), c.code)
		if refusal, ok := errors.AsType[*rtc.Refusal](err); ok && refusal.Log == "" {
			err = fmt.Errorf("%w, and gave no reason; it needs to write in %s, which TMPDIR sets", err, os.TempDir())
		}
		return image, err
	}, nil
}

func (*HIPCompiler) baselineOptions() []string { return nil }
