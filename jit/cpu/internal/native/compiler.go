package native

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tdsl/tdsl/internal/dylib"
	"github.com/tdsl/tdsl/jit/cache"
)

// ErrNoCompiler means that the machine has no compiler, as opposed to one that fails.
var ErrNoCompiler = errors.New("there is no cc, gcc or clang on the PATH")

// A Compiler is a C compiler that takes GCC's options. It is safe for concurrent use.
type Compiler struct{ command []string }

// Find locates a compiler, or the system's if none is named, and checks that it runs.
func Find(ctx context.Context, named string) (*Compiler, error) {
	command, err := locate(named)
	if err != nil {
		return nil, err
	}
	c := &Compiler{command: append(command, options()...)}
	var macros []byte
	err = c.run(ctx, "", "macros", []string{"-E", "-dM"}, func(path string) (err error) {
		macros, err = os.ReadFile(path)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case bytes.Contains(macros, []byte("__clang__")):
	case bytes.Contains(macros, []byte("__GNUC__")):
		c.command = append(c.command, gccOptions...)
	default:
		return nil, fmt.Errorf("%s is not GCC, Clang or a compiler like them", c.Path())
	}
	return c, nil
}

// Path is the compiler's file.
func (c *Compiler) Path() string { return c.command[0] }

// locate takes a program, or a command such as "zig cc".
func locate(named string) ([]string, error) {
	words := strings.Fields(named)
	if len(words) == 0 {
		for _, name := range []string{"cc", "gcc", "clang"} {
			if path, err := exec.LookPath(name); err == nil && installed(path) {
				return []string{path}, nil
			}
		}
		return nil, ErrNoCompiler
	}
	if path, err := exec.LookPath(named); err == nil {
		return []string{path}, nil
	}
	path, err := exec.LookPath(words[0])
	if err != nil {
		return nil, fmt.Errorf("TDSL_CC: %w", err)
	}
	return append([]string{path}, words[1:]...), nil
}

// installed sees through the stand-ins that macOS ships, which open a window that offers to install the real tools.
func installed(path string) bool {
	return runtime.GOOS != "darwin" || filepath.Dir(path) != "/usr/bin" || exec.Command("/usr/bin/xcode-select", "-p").Run() == nil
}

// gccOptions make GCC vectorise loops of unknown length, leave short copies as loops, and mingle the instructions of an
// unrolled loop. A second, narrower loop for the last few lanes would double its time.
//
// With no cost model, GCC would also pack neighbouring scalars into vectors at any price. For a loop that carries a hundred
// of them, that takes seconds to compile and runs ten times slower.
var gccOptions = []string{
	"-fvect-cost-model=unlimited", "-fno-tree-loop-distribute-patterns", "-fschedule-insns", "-fsched-pressure", "--param=vect-epilogues-nomask=0",
	"-fno-tree-slp-vectorize",
}

// run has the compiler turn some source into a file, which lasts until use returns.
func (c *Compiler) run(ctx context.Context, source, output string, options []string, use func(path string) error) error {
	folder, err := os.MkdirTemp("", "tdsl-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	output = filepath.Join(folder, output)
	command := slices.Concat(c.command, options, []string{"-o", output, "-x", "c", "-", "-lm"})
	if err := runProcess(ctx, command, source, folder); err != nil {
		return fmt.Errorf("%s: %w", c.Path(), err)
	}
	return use(output)
}

// Check builds and loads a library, since a compiler that runs may still lack a linker, or a folder from which code may run.
func (c *Compiler) Check(ctx context.Context, disk *cache.Disk) error {
	return c.Build(ctx, &Unit{source: "void run(void) {}", install: func(*library) error { return nil }}, disk)
}

// Build compiles a unit, adds it to the cache, and installs it. The compiler is killed if ctx ends.
func (c *Compiler) Build(ctx context.Context, u *Unit, disk *cache.Disk) error {
	return c.run(ctx, u.source, dylib.Name("kernel.so", "kernel.dll"), []string{"-pipe", "-shared"}, func(path string) error {
		code, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if isCutShort(code) {
			return fmt.Errorf("%s wrote only part of a library", c.Path())
		}
		// The cache's copy comes first. The temporary folder may forbid running code, and Windows cannot remove a loaded file.
		if disk.Put(u.Key(), code); u.Load(disk) {
			return nil
		}
		return u.loadFile(path)
	})
}

// isCutShort reports whether an ELF file ends before its table of sections, which linkers put last. Linux's loader
// would map the missing pages, and crash the process when it touched them.
func isCutShort(file []byte) bool {
	const headerBytes = 64
	if len(file) < headerBytes {
		return true
	}
	order := binary.NativeEndian
	start, entry, count := order.Uint64(file[0x28:]), order.Uint16(file[0x3a:]), order.Uint16(file[0x3c:])
	return bytes.HasPrefix(file, []byte("\x7fELF\x02")) && start+uint64(entry)*uint64(count) > uint64(len(file))
}
