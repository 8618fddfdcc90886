// Package cache keeps compiled kernels, on disk and in memory. It is not API.
//
// A cache only ever saves time: whatever goes wrong with it is a miss. Processes share the disk cache without locks,
// because an entry appears whole, by a rename, and ends in a checksum of its key and contents. The checksum also stands
// in for a sync, which would cost more than some compiles. Entries are code that will be loaded, so they live in a
// folder that only their user can write to, and a folder that fails that test is not used.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A Key identifies an entry.
type Key [sha256.Size]byte

// NewKey hashes everything that decides an entry's contents: the source, options, architecture and compiler.
func NewKey(parts ...string) Key {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return Key(h.Sum(nil))
}

// A Disk is a cache in a folder. It is safe for concurrent use. A nil Disk holds nothing and keeps nothing.
type Disk struct {
	root  string // the folder that the user named; empty if there is none
	limit int64
}

// Open returns the user's cache: the folder that TDSL_CACHE names, or else tdsl in the system's place for caches.
// It creates nothing until the first Put.
func Open() *Disk {
	if dir := os.Getenv("TDSL_CACHE"); dir != "" {
		return At(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return &Disk{}
	}
	return At(filepath.Join(dir, "tdsl"))
}

// At returns the cache in dir.
func At(dir string) *Disk {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	return &Disk{root: dir, limit: diskLimit}
}

// Dir is the cache's folder, or "" if there is none.
func (d *Disk) Dir() string {
	if d == nil {
		return ""
	}
	return d.root
}

// Get returns the data stored under key.
func (d *Disk) Get(key Key) (data []byte, ok bool) {
	if d.trusted() != nil {
		return nil, false
	}
	path := d.path(key)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > d.limit || !private(info) {
		return nil, false
	}
	entry, err := os.ReadFile(path)
	end := len(entry) - sha256.Size
	if err != nil || end < 0 || !bytes.Equal(entry[end:], checksum(key, entry[:end])) {
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > time.Hour {
		_ = os.Chtimes(path, now, now) // trimming goes by this time
	}
	return entry[:end:end], true
}

// IsAbsent reports whether nothing has ever been stored, or the folder cannot be used.
func (d *Disk) IsAbsent() bool { return d.trusted() != nil }

// Has reports whether there is an entry for key, without reading it. Get may still find it damaged.
func (d *Disk) Has(key Key) bool {
	if d.IsAbsent() {
		return false
	}
	_, err := os.Lstat(d.path(key))
	return err == nil
}

// Path is Get for a shared library: it checks the entry and returns a file that holds the data, and then a checksum
// that a loader ignores. Another process may remove the file at any time, which the caller must take for a miss.
func (d *Disk) Path(key Key) (path string, ok bool) {
	if _, ok := d.Get(key); !ok {
		return "", false
	}
	return d.path(key), true
}

// Put stores data under key, if it can.
func (d *Disk) Put(key Key, data []byte) {
	file, err := d.create()
	if err != nil {
		return
	}
	_, err = file.Write(append(data[:len(data):len(data)], checksum(key, data)...))
	if file.Close() != nil || err != nil || os.Rename(file.Name(), d.path(key)) != nil {
		_ = os.Remove(file.Name())
	}
	if key[0]%trimEvery == 0 {
		d.trim()
	}
}

// Check reports why Put would keep nothing, or returns nil.
func (d *Disk) Check() error {
	file, err := d.create()
	if err != nil {
		return err
	}
	_ = file.Close()
	return os.Remove(file.Name())
}

// create opens a new file beside the entries.
func (d *Disk) create() (*os.File, error) {
	if d.Dir() != "" {
		if err := os.MkdirAll(d.entries(), 0o700); err != nil {
			return nil, err
		}
	}
	if err := d.trusted(); err != nil {
		return nil, err
	}
	return os.CreateTemp(d.entries(), "*"+partialSuffix)
}

// trusted checks that nobody else can put code among the entries, or swap their folder for another.
func (d *Disk) trusted() error {
	if d.Dir() == "" {
		return errNoFolder
	}
	root, err := os.Stat(d.root)
	if err != nil {
		return err
	}
	entries, err := os.Lstat(d.entries())
	if err != nil {
		return err
	}
	if !guarded(root) || !entries.IsDir() || !private(entries) {
		return fmt.Errorf("%s is not private to this user", d.entries())
	}
	return nil
}

// entries is a folder of the cache's own, so that the user may name one that holds other things.
func (d *Disk) entries() string { return filepath.Join(d.root, "kernels") }

func (d *Disk) path(key Key) string {
	return filepath.Join(d.entries(), hex.EncodeToString(key[:])+entrySuffix)
}

func checksum(key Key, data []byte) []byte {
	h := sha256.New()
	h.Write(key[:])
	h.Write(data)
	return h.Sum(nil)
}
