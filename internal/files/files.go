// Package files reads and writes the data files of load and save: .npy, .npz, .safetensors and tables, each also
// as .gz. It is not API.
//
// It knows nothing of devices. Elements pass as streams of little-endian bytes, so a large file goes to a device, or
// comes from one, with no second copy in host memory. Files are reached through a file system that the caller supplies.
//
// A header is never believed: what it claims is checked against the file before the caller is asked to make room.
// A file is read as its author meant it or refused, and every error starts with the file's name.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tdsl/tdsl/internal/array"
	"github.com/tdsl/tdsl/internal/dtype"
)

// A Header describes one array of a file.
type Header struct {
	Name  string // the field of a record; empty where the file holds one array
	DType dtype.DType
	Shape array.Shape
}

// Bytes is the size of the array's elements.
func (h Header) Bytes() int { return h.Shape.Size() * h.DType.Size() }

// An Incoming is an array being loaded.
type Incoming struct {
	Header
	// Data gives exactly Bytes bytes, row-major for Shape. It is valid until the receiver returns.
	Data io.Reader
	// Transposed says that the file is in Fortran order: the array meant is this one with its axes reversed.
	// The receiver does that with a view, which costs no copy.
	Transposed bool
}

// An Outgoing is an array being saved.
type Outgoing struct {
	Header
	// Write writes exactly Bytes bytes, row-major.
	Write func(io.Writer) error
}

// Options are the keywords of load. Only tables take them.
type Options struct {
	DType   dtype.DType // of the result: dtype=, or else the default float
	Columns []Column    // nil means all
	Vector  bool        // give the one column of Columns as a vector
}

// A Column picks a column of a table.
type Column struct {
	Name     string
	Position int // counts if Name is empty; a negative one counts from the end
}

// A Kind says what a file holds.
type Kind int

// The kinds of file.
const (
	Array  Kind = iota // one array
	Table              // one array, as text; it takes Options
	Record             // named arrays
)

// KindOf tells from a file's extension what it holds.
func KindOf(path string) (Kind, error) {
	f, _, err := formatOf(path)
	return f.kind, inFile(path, err)
}

// Load reads a file and calls receive for each array in it: exactly once, unless it is a Record.
// An error may come after some arrays have been received; the caller then discards them.
func Load(ctx context.Context, fsys fs.FS, path string, options Options, receive func(Incoming) error) error {
	return inFile(path, errors.ErrUnsupported)
}

// Save replaces a file, atomically, by one that holds the arrays: exactly one, unless it is a Record.
// The caller flattens nested records into dotted names. Fsys must be Host or come from Folder.
func Save(ctx context.Context, fsys fs.FS, path string, arrays []Outgoing) error {
	return inFile(path, errors.ErrUnsupported)
}

type format struct{ kind Kind }

var formats = map[string]format{".npy": {Array}, ".npz": {Record}, ".safetensors": {Record}, ".csv": {Table}, ".tsv": {Table}}

// formatOf finds a file's format, and whether it is gzipped, from its name.
func formatOf(path string) (f format, gzipped bool, err error) {
	name, gzipped := strings.CutSuffix(strings.ToLower(path), ".gz")
	f, ok := formats[filepath.Ext(name)]
	if !ok {
		return f, false, errors.New("unknown kind of file: the name must end in .npy, .npz, .safetensors, .csv or .tsv, with or without .gz")
	}
	return f, gzipped, nil
}

// inFile puts the file's name in front of an error, in place of the name that the system gave it.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if system, ok := err.(*fs.PathError); ok {
		err = system.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
