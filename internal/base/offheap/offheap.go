// Package offheap gives large buffers memory outside Go's heap, where the garbage collector would double it.
package offheap

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Map returns size bytes of zeros, of which only as many become resident as are ever used. The error names their
// purpose, and the flag that makes them fewer.
func Map(size int, purpose, flag string) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("cannot set aside %d bytes for %s: %w; use a smaller %s", size, purpose, err, flag)
	}
	return memory, nil
}

// Unmap frees what Map has returned.
func Unmap(memory []byte) error { return unix.Munmap(memory) }

// Discard gives back to the system the whole pages of a mapping from an offset on. They may be used again.
func Discard(memory []byte, from int) {
	page := unix.Getpagesize()
	if from = (from + page - 1) / page * page; from < len(memory) {
		_ = unix.Madvise(memory[from:len(memory)/page*page], unix.MADV_DONTNEED) // at worst they stay resident
	}
}
