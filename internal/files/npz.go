package files

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"time"
)

// A .npz file is a zip archive with one .npy member for each array.

func readNPZ(src *source, _ Options, receive func(Incoming) error) error {
	archive, err := openArchive(src)
	if err != nil {
		return err
	}
	taken := names{}
	for _, member := range archive.File {
		if isClutter(member.Name) {
			continue
		}
		name := strings.TrimSuffix(member.Name, ".npy")
		if err := taken.add(name); err != nil {
			return err
		}
		err := readNPY(memberSource(src, member), Options{}, func(in Incoming) error {
			in.Name = name
			return receive(in)
		})
		if err != nil {
			return inArray(name, err)
		}
	}
	return nil
}

func openArchive(src *source) (*zip.Reader, error) {
	size, err := src.size()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(src.readerAt(), size)
	switch {
	case err == nil || errors.Is(err, zip.ErrInsecurePath): // the names are only keys
		return archive, nil
	case !errors.Is(err, zip.ErrFormat):
		return nil, err
	}
	start := make([]byte, 8)
	src.readerAt().ReadAt(start, 0) // only to word the refusal
	if strings.HasPrefix(string(start), "PK") {
		return nil, fmt.Errorf("%w or damaged: the archive's directory cannot be read", errCutShort)
	}
	return nil, wrongFormat(".npz", start)
}

// isClutter reports whether a member was added by a desktop's archiver.
func isClutter(name string) bool {
	return strings.HasSuffix(name, "/") || strings.HasPrefix(name, "__MACOSX/") || path.Base(name) == ".DS_Store"
}

// memberSource believes the directory no more than a header: no member is larger than its archive.
func memberSource(archive *source, member *zip.File) *source {
	return &source{
		ctx:    archive.ctx,
		stored: int64(min(member.CompressedSize64, uint64(archive.stored))),
		packed: archive.packed || member.Method != zip.Store,
		open: func() (io.Reader, error) {
			r, err := member.Open()
			return interruptibleReader{archive.ctx, r}, err
		},
	}
}

func writeNPZ(w io.Writer, arrays []Outgoing) error {
	archive := zip.NewWriter(w)
	epoch := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) // fixed, so that equal records give equal files
	for _, a := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: zip.Store, Modified: epoch})
		if err == nil {
			err = writeNPY(member, []Outgoing{a})
		}
		if err != nil {
			return inArray(a.Name, err)
		}
	}
	return archive.Close()
}
