package spill

import (
	"sort"
	"sync"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// Reader is a position in a List.
type Reader[T any] struct {
	list *List[T]
	// buf holds the values of the current block, and at is the position among them.
	buf []T
	at  int
	// next and end are the file offsets of the blocks that have not been fetched yet.
	next, end int64
}

// Seek moves to the last value for which before is true, or else to the first. The list must be Seekable, and no
// such value may follow one for which before is false.
func (r *Reader[T]) Seek(before func(*T) bool) {
	starts := r.list.starts
	if len(starts) == 0 {
		return
	}
	block := max(sort.Search(len(starts), func(i int) bool { return !before(&starts[i].value) })-1, 0)
	end := r.end
	if block+1 < len(starts) {
		end = starts[block+1].offset
	}
	if r.next != end || len(r.buf) == 0 {
		r.next, r.buf = starts[block].offset, r.buf[:0]
		r.fetch()
	}
	r.at = max(sort.Search(len(r.buf), func(i int) bool { return !before(&r.buf[i]) })-1, 0)
}

// Peek returns the value at the current position, or nil at the end. The pointer is valid until the next Peek,
// and the value must not be changed.
func (r *Reader[T]) Peek() *T {
	if r.at < len(r.buf) {
		return &r.buf[r.at]
	}
	return r.fetch()
}

// Skip moves past the value that Peek returned.
func (r *Reader[T]) Skip() { r.at++ }

// Fill reads the next values into dst, and reports whether there were enough.
func (r *Reader[T]) Fill(dst []T) bool {
	for len(dst) > 0 && r.Peek() != nil {
		n := copy(dst, r.buf[r.at:])
		dst, r.at = dst[n:], r.at+n
	}
	return len(dst) == 0
}

// Take moves past some values and returns them, or none at the end. They are valid until the next Peek or Take.
// It is for a loop that cannot afford a call for each value.
func (r *Reader[T]) Take() []T {
	r.Peek()
	values := r.buf[r.at:]
	r.at = len(r.buf)
	return values
}

func (r *Reader[T]) fetch() *T {
	r.buf, r.at = r.buf[:0], 0
	if r.next == r.end {
		return nil
	}
	var b block[T]
	if recent := r.list.recent; recent != nil {
		b = recent.get(r.list, r.next)
	} else {
		b = r.list.load(r.buf, r.next)
	}
	if len(b.values) == 0 {
		return nil
	}
	r.buf, r.next = b.values, b.end
	return &r.buf[0]
}

// block is the values that are stored between two offsets. It has none if they could not be read.
type block[T any] struct {
	values      []T
	offset, end int64
}

// packedBlocks has the memory in which readers hold a block while they unpack it.
var packedBlocks = sync.Pool{New: func() any { return new([]byte) }}

// load unpacks the block at an offset. It reuses the memory of some values.
func (l *List[T]) load(values []T, offset int64) block[T] {
	var header [headerSize]byte
	if !l.file.read(header[:], offset) {
		return block[T]{}
	}
	words, size := int(le.Uint32(header[:])), int(le.Uint32(header[4:]))
	packed, _ := packedBlocks.Get().(*[]byte)
	defer packedBlocks.Put(packed)
	*packed = simd.Resize(*packed, size+wordSize)
	if !l.file.read((*packed)[:size], offset+headerSize) {
		return block[T]{}
	}
	values = simd.Resize(values, words/wordsPerValue[T]())
	unpack(wordsOf(values), *packed, wordsPerValue[T]())
	return block[T]{values, offset, offset + headerSize + int64(size)}
}

// recentBlocks has the blocks of a Shared list that were unpacked last. Their memory is never reused.
type recentBlocks[T any] struct {
	mu     sync.Mutex
	blocks [8]block[T]
	oldest int
}

func (r *recentBlocks[T]) get(l *List[T], offset int64) block[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.blocks {
		if b.values != nil && b.offset == offset {
			return b
		}
	}
	b := l.load(nil, offset)
	r.blocks[r.oldest], r.oldest = b, (r.oldest+1)%len(r.blocks)
	return b
}
