package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

const (
	diskLimit = 512 << 20 // some 10,000 kernels
	trimEvery = 64        // one Put in this many looks at the total

	entrySuffix   = ".bin"
	partialSuffix = ".partial"
)

var errNoFolder = errors.New("there is no folder for caches; set TDSL_CACHE")

// Usage is what a Disk holds.
type Usage struct {
	Entries      int
	Bytes, Limit int64
}

// Usage counts the entries.
func (d *Disk) Usage() (Usage, error) {
	files, err := d.list()
	usage := Usage{Entries: len(files), Limit: diskLimit}
	for _, file := range files {
		usage.Bytes += file.Size()
	}
	return usage, err
}

// Clear removes every entry, and nothing else.
func (d *Disk) Clear() error {
	files, err := d.list()
	for _, file := range files {
		if failure := d.remove(file); err == nil {
			err = failure
		}
	}
	return err
}

// trim removes the least recently used entries beyond the limit, and what killed writers left behind.
func (d *Disk) trim() {
	files, _ := d.list()
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		total += file.Size()
		abandoned := filepath.Ext(file.Name()) == partialSuffix && time.Since(file.ModTime()) > time.Hour
		if total > d.limit || abandoned {
			_ = d.remove(file)
		}
	}
}

// list returns the files whose names the cache could have chosen.
func (d *Disk) list() ([]fs.FileInfo, error) {
	if d.Dir() == "" {
		return nil, nil
	}
	ours := regexp.MustCompile(`^([0-9a-f]{64}\` + entrySuffix + `|[0-9]+\` + partialSuffix + `)$`)
	entries, err := os.ReadDir(d.entries())
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ours.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	return files, unlessAbsent(err)
}

func (d *Disk) remove(file fs.FileInfo) error {
	return unlessAbsent(os.Remove(filepath.Join(d.entries(), file.Name())))
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
