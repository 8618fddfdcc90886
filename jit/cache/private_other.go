//go:build !unix

package cache

import "io/fs"

// On Windows a folder inherits its access list, and that of the user's cache folder is private.

func private(fs.FileInfo) bool { return true }
func guarded(fs.FileInfo) bool { return true }
