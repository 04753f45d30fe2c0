package spm

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	// ringSize is the size of the ring that the driver keeps for each XCC.
	ringSize = 4 << 20
	// headerSize is the size of kfd_ioctl_spm_buffer_header, with which each XCC's slice begins.
	headerSize = 32

	// defaultSlice is larger than the ring, so that one swap can always empty it.
	defaultSlice  = 5 << 20
	maxBufferSize = 1 << 30
)

// buffer is memory that the driver copies samples into, cut into one slice for each XCC. It lies
// outside Go's heap, and only the pages that samples reach become resident, unless it is populated.
type buffer struct {
	memory []byte
	xccs   int
	// slice is the size in bytes of the part for one XCC, with its header.
	slice int
	// spare marks a buffer that was made for one drain, and is freed once it has been read.
	spare bool
}

func newBuffer(size, xccs int) (*buffer, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("allocating a buffer of %d bytes: %w; use a smaller buffer size", size, err)
	}
	// Launching the application must not make these pages copy-on-write under the driver.
	_ = unix.Madvise(memory, unix.MADV_DONTFORK)
	return &buffer{memory: memory, xccs: xccs}, nil
}

// populate makes the whole buffer resident. Otherwise a late swap meets the page faults of its first use,
// which make the next one later still. Kernels before 5.14 refuse, and fault as they go.
func (b *buffer) populate() {
	_ = unix.Madvise(b.memory, unix.MADV_HUGEPAGE) // every pass over the samples then misses the TLB less
	_ = unix.Madvise(b.memory, unix.MADV_POPULATE_WRITE)
}

func (b *buffer) free() { _ = unix.Munmap(b.memory) } // fails only for memory that is not mapped

// segmentsPerSlice is how many whole samples of each XCC fit in a buffer of the given size.
func segmentsPerSlice(size, xccs, segment int) int { return (size/xccs - headerSize) / segment }

// prepare sizes the slices to whole samples, clears their headers, and returns the driver's part.
func (b *buffer) prepare(segment int) []byte {
	b.slice = headerSize + segment*segmentsPerSlice(len(b.memory), b.xccs, segment)
	for xcc := range b.xccs {
		clear(b.memory[xcc*b.slice:][:headerSize])
	}
	return b.memory[:b.xccs*b.slice]
}

// payload returns what the driver put in one XCC's slice, and its loss flag.
func (b *buffer) payload(xcc int) (data []byte, hint bool, err error) {
	slice := b.memory[xcc*b.slice:][:b.slice]
	version := binary.LittleEndian.Uint32(slice)
	size := binary.LittleEndian.Uint32(slice[4:])
	// Any revision will do, but a minor number above 255 is sample data where a header should be.
	if version&0x00FFFF00 != 0 || int64(size) > int64(b.slice-headerSize) {
		return nil, false, fmt.Errorf("XCC %d: the driver's buffer header is impossible "+
			"(version %#x, %d bytes in a slice of %d); "+
			"update the amdgpu driver, and report it with 'rocspm doctor --self-test' if it persists",
			xcc, version, size, b.slice-headerSize)
	}
	return slice[headerSize:][:size], binary.LittleEndian.Uint32(slice[8:]) != 0, nil
}

// fullness reports whether all the slices are empty, and whether any is full.
func (b *buffer) fullness() (empty, full bool, err error) {
	empty = true
	for xcc := range b.xccs {
		data, _, bad := b.payload(xcc)
		if bad != nil {
			return false, false, bad
		}
		empty = empty && len(data) == 0
		full = full || len(data) == b.slice-headerSize
	}
	return empty, full, nil
}
