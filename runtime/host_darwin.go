package runtime

import "golang.org/x/sys/unix"

func hostMemory() int {
	size, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return unknownMemory
	}
	return int(size)
}

func adviseHugePages([]byte) {}
