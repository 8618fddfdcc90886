package native

import (
	"runtime"

	"github.com/tdsl/tdsl/internal/dylib"
)

// A library is loaded native code with a function named run, and one named repeat if it is a kernel. It is unloaded once nothing refers to it, because each
// takes five of the 65,530 memory mappings that Linux allows a process.
type library struct {
	entry, repeat dylib.Func
	_             *byte // Go packs small objects without pointers together, and would then put off the cleanup
}

func open(path string) (*library, error) {
	file, err := dylib.Open(path)
	if err != nil {
		return nil, err
	}
	l := new(library)
	if err := file.Bind(map[string]*dylib.Func{"run": &l.entry}); err != nil {
		file.Close()
		return nil, err
	}
	l.repeat = file.Func("repeat")
	runtime.AddCleanup(l, dylib.Library.Close, file)
	return l, nil
}

//go:uintptrescapes
func (l *library) run(args ...uintptr) {
	l.entry.Call(args...)
	runtime.KeepAlive(l)
}
