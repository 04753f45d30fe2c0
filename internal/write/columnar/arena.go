package columnar

import "golang.org/x/sys/unix"

// Arena is memory for buffers that are taken back together, such as a group's columns. It lies
// outside Go's heap, where the collector would let as much garbage again pile up beside it, so a
// long conversion needs no more than a short one.
type Arena struct {
	memory []byte
	used   int
	// huge asks for huge pages, which cost a tenth as much to fault in. They do not suit a live recording,
	// because finding one can take milliseconds and all of it stays resident.
	huge bool
}

// line is the size of a cache line. Buffers are an odd number of lines long, which spreads the
// columns over the cache's sets.
const line = 64

// Reset takes back all buffers, and makes room for so many with size bytes in all.
func (a *Arena) Reset(buffers, size int) {
	a.used = 0
	size += buffers * 2 * line
	if size <= len(a.memory) {
		return
	}
	a.free()
	size += size / 8 // groups differ a little
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return
	}
	a.memory = memory
	if a.huge {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // small pages will do
	}
}

// Take returns an empty buffer with room for size bytes. If the arena has none it returns nil,
// and append will use the heap.
func (a *Arena) Take(size int) []byte {
	start, end := a.used, a.used+((size+line-1)/line|1)*line
	if end > len(a.memory) {
		return nil
	}
	a.used = end
	return a.memory[start:start:end]
}

func (a *Arena) free() {
	if a.memory != nil {
		_ = unix.Munmap(a.memory) // fails only for a slice that Mmap did not return
		a.memory = nil
	}
}

// Arenas is arenas that are freed together.
type Arenas []*Arena

// New returns an arena that has no memory yet.
func (all *Arenas) New() *Arena {
	*all = append(*all, &Arena{})
	return (*all)[len(*all)-1]
}

// Free unmaps their memory. No buffer may be used afterwards.
func (all *Arenas) Free() {
	for _, a := range *all {
		a.free()
	}
}
