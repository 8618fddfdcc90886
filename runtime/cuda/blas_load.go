package cuda

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/tdsl/tdsl/internal/dylib"
)

// A BLASLibrary is a loaded cuBLAS.
type BLASLibrary struct {
	Path, Version string

	create, destroy, setStream, setWorkspace, setMathMode, gemm dylib.Func
}

// FindBLAS loads a cuBLAS that the driver can run: the one that TDSL_CUBLAS names, or else the first in the places where
// NVRTC is sought, starting with a given folder. That takes about half a second.
func (d *Driver) FindBLAS(folder string) (*BLASLibrary, error) {
	switch named := os.Getenv("TDSL_CUBLAS"); named {
	case "":
	case "none":
		return nil, errors.New("cuBLAS is turned off by TDSL_CUBLAS=none")
	default:
		return d.openBLAS(named)
	}
	var names, paths []string
	for major := min(d.Version.Major(), 13); major >= 11; major-- {
		name := fmt.Sprintf(dylib.Name("libcublas.so.%d", "cublas64_%d.dll"), major)
		names = append(names, name)
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	paths = append(paths, dylib.FindCUDA(names...)...)
	failure := fmt.Errorf("no cuBLAS for CUDA %v or earlier was found", d.Version)
	for i, path := range slices.Concat(paths, names) {
		library, err := d.openBLAS(path)
		if err == nil {
			return library, nil
		}
		if i < len(paths) {
			failure = err
		}
	}
	return nil, failure
}

func (d *Driver) openBLAS(path string) (*BLASLibrary, error) {
	dylib.Preload(path, strings.Replace(filepath.Base(path), "cublas", "cublasLt", 1))
	library, err := dylib.Open(path)
	if err != nil {
		return nil, err
	}
	b := &BLASLibrary{Path: path}
	var property dylib.Func
	err = library.Bind(map[string]*dylib.Func{
		"cublasCreate_v2": &b.create, "cublasDestroy_v2": &b.destroy, "cublasGetProperty": &property,
		"cublasSetStream_v2": &b.setStream, "cublasSetWorkspace_v2": &b.setWorkspace, "cublasSetMathMode": &b.setMathMode,
		"cublasGemmStridedBatchedEx": &b.gemm,
	})
	if err != nil {
		return nil, fmt.Errorf("%s is not cuBLAS 11 or later: %w", path, err)
	}
	var version [2]int32 // properties 0 and 1 are the major and minor version
	for i := range version {
		property.Call(uintptr(i), uintptr(unsafe.Pointer(&version[i])))
	}
	b.Version = fmt.Sprintf("%d.%d", version[0], version[1])
	if int(version[0]) > d.Version.Major() {
		return nil, fmt.Errorf("%s is cuBLAS %s, too new for a driver that supports CUDA %v", path, b.Version, d.Version)
	}
	return b, nil
}
