package runtime

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hostMemory is the most that this process could keep in memory. Linux grants more than that, and kills the process
// that uses it, so the pool must do the refusing.
func hostMemory() int {
	limit := unknownMemory
	if info := new(unix.Sysinfo_t); unix.Sysinfo(info) == nil {
		limit = int(info.Totalram) * int(info.Unit)
	}
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		if container, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			limit = min(limit, container)
		}
	}
	return limit
}

// adviseHugePages asks for one page fault in 2 MiB, rather than one in 4 KiB.
func adviseHugePages(memory []byte) {
	if len(memory) >= 4<<20 {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	}
}
