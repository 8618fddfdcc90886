package cache

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var key, code = NewKey("source", "options"), []byte("compiled code")

func has(d *Disk, key Key) bool {
	_, ok := d.Get(key)
	return ok
}

func TestKeysKeepTheirPartsApart(t *testing.T) {
	require.NotEqual(t, NewKey("ab", "c"), NewKey("a", "bc"))
	require.NotEqual(t, NewKey("a"), NewKey("a", ""))
}

func TestAnotherProcessFindsAnEntry(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "cache")
	t.Setenv("TDSL_CACHE", dir)
	require.False(t, has(Open(), key))
	require.NoDirExists(t, dir)
	Open().Put(key, code)

	got, ok := At(dir).Get(key)
	require.True(t, ok)
	require.Equal(t, code, got)
	path, ok := At(dir).Path(key)
	require.True(t, ok)
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.HasPrefix(file, code))
}

func TestDamageIsAMiss(t *testing.T) {
	d, other := At(t.TempDir()), NewKey("other")
	d.Put(key, code)
	entry, err := os.ReadFile(d.path(key))
	require.NoError(t, err)
	for i := range entry {
		flipped := bytes.Clone(entry)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{entry[:i], flipped} {
			require.NoError(t, os.WriteFile(d.path(key), damaged, 0o600))
			require.False(t, has(d, key))
		}
	}
	d.Put(key, code)
	require.True(t, has(d, key))
	require.NoError(t, os.Rename(d.path(key), d.path(other)))
	require.False(t, has(d, other))
}

func TestUnusableFolders(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for _, d := range []*Disk{nil, {}, At(file), At(filepath.Join(file, "below"))} {
		d.Put(key, code)
		require.False(t, has(d, key))
		require.Error(t, d.Check())
	}
}

func TestFailedPutLeavesNothing(t *testing.T) {
	d := At(t.TempDir())
	require.NoError(t, os.MkdirAll(filepath.Join(d.path(key), "in the way"), 0o700))
	d.Put(key, code)
	require.False(t, has(d, key))
	files, err := os.ReadDir(d.entries())
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestOnlyPrivateEntriesAreUsed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions")
	}
	d := At(t.TempDir())
	d.Put(key, code)
	for path, private := range map[string]os.FileMode{d.entries(): 0o700, d.path(key): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, private, info.Mode().Perm())
	}
	for _, path := range []string{d.root, d.entries(), d.path(key)} {
		require.NoError(t, os.Chmod(path, 0o777))
		require.False(t, has(d, key), path)
		require.NoError(t, os.Chmod(path, 0o700))
		require.True(t, has(d, key))
	}
	require.NoError(t, os.Chmod(d.root, 0o777|os.ModeSticky)) // as /tmp is
	require.True(t, has(d, key))
}

func TestWritersAndReadersShareAFolder(t *testing.T) {
	dir := t.TempDir()
	var all sync.WaitGroup
	for writer := range byte(8) {
		all.Go(func() {
			for range 20 {
				At(dir).Put(key, bytes.Repeat([]byte{writer}, 10_000))
				if got, ok := At(dir).Get(key); ok {
					assert.Equal(t, bytes.Repeat(got[:1], 10_000), got)
				}
			}
		})
	}
	all.Wait()
	usage, err := At(dir).Usage()
	require.NoError(t, err)
	require.Equal(t, Usage{1, 10_032, diskLimit}, usage)
}

func TestTrimKeepsWhatIsUsed(t *testing.T) {
	d := At(t.TempDir())
	age := func(path string, hours int) {
		then := time.Now().Add(-time.Duration(hours) * time.Hour)
		require.NoError(t, os.Chtimes(path, then, then))
	}
	var keys []Key
	for i := range 5 {
		keys = append(keys, NewKey(fmt.Sprint(i)))
		d.Put(keys[i], make([]byte, 68))
		age(d.path(keys[i]), 10-i)
	}
	abandoned := filepath.Join(d.entries(), "123"+partialSuffix)
	require.NoError(t, os.WriteFile(abandoned, nil, 0o600))
	age(abandoned, 2)
	require.True(t, has(d, keys[0]))

	d.limit = 300
	d.Put(Key{}, make([]byte, 68)) // a key that sets off a trim
	for i, want := range []bool{true, false, false, false, true} {
		require.Equal(t, want, has(d, keys[i]), i)
	}
	require.NoFileExists(t, abandoned)
}

func TestClearSparesOtherFiles(t *testing.T) {
	d := At(t.TempDir())
	require.NoError(t, d.Clear())
	d.Put(key, code)
	others := []string{filepath.Join(d.root, "notes.txt"), filepath.Join(d.entries(), "mine.bin")}
	for _, path := range others {
		require.NoError(t, os.WriteFile(path, nil, 0o600))
	}
	require.NoError(t, d.Clear())
	require.False(t, has(d, key))
	for _, path := range others {
		require.FileExists(t, path)
	}
}
