//go:build unix

package cache

import (
	"io/fs"
	"os"
	"syscall"
)

// private reports whether only this user can write to a file or folder.
func private(info fs.FileInfo) bool {
	return owner(info) == os.Geteuid() && info.Mode()&0o022 == 0
}

// guarded reports whether strangers are unable to rename what a folder holds. The folder's group is let be, since
// many systems give each user a group of their own and let it write.
func guarded(info fs.FileInfo) bool {
	mine := owner(info) == os.Geteuid() || owner(info) == 0
	return mine && (info.Mode()&0o002 == 0 || info.Mode()&fs.ModeSticky != 0)
}

func owner(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
