//go:build unix

package runtime

import "golang.org/x/sys/unix"

func mapMemory(size int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		adviseHugePages(memory)
	}
	return memory, err
}

func unmapMemory(memory []byte) { _ = unix.Munmap(memory) }
