package spill

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// A List is stored as blocks of 64-bit words. A block begins with its number of words and its size in bytes,
// in 32 bits each. Then comes a byte for each word, which gives its stored length, and then the words. Each
// word is stored as its difference from the same word of the previous value, without leading zero bytes.
// That shrinks trace events to about a third.
const (
	blockWords = 4096
	headerSize = 8
	wordSize   = 8
)

var le = binary.LittleEndian

// List is a sequence that is appended to and read in order. Values are stored as raw memory, so T must hold no
// pointer, string or slice, and must have the alignment of an int64. The zero List is empty. It must be closed.
type List[T any] struct {
	// Seekable lets readers Seek, at the cost of a value in memory for each block. Set it before the first Append.
	Seekable bool
	// Shared is for a list whose readers keep close to each other. They then unpack each block only once.
	Shared bool

	file    File
	pending []T
	block   []byte
	// starts has the first value and the offset of each block, if Seekable is set.
	starts []blockStart[T]
	// recent is nil unless Shared is set.
	recent *recentBlocks[T]
}

type blockStart[T any] struct {
	value  T
	offset int64
}

// wordsPerValue returns the words in a value.
func wordsPerValue[T any]() int {
	var v T
	if unsafe.Alignof(v) != wordSize {
		panic("spill: a value is not made of words")
	}
	return int(unsafe.Sizeof(v) / wordSize)
}

func wordsOf[T any](values []T) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*wordsPerValue[T]())
}

// Append adds a value at the end.
func (l *List[T]) Append(value T) {
	l.pending = append(l.pending, value)
	if len(l.pending)*int(unsafe.Sizeof(value)) >= blockWords*wordSize {
		l.flush()
	}
}

// appendAll adds values at the end, in blocks of their own.
func (l *List[T]) appendAll(values []T) {
	l.flush()
	for len(values) > 0 {
		n := min(len(values), blockWords/wordsPerValue[T]()+1)
		l.store(values[:n])
		values = values[n:]
	}
}

// flush stores the pending values, and returns the offset at which the next block begins.
func (l *List[T]) flush() int64 {
	if len(l.pending) > 0 {
		l.store(l.pending)
		l.pending = l.pending[:0]
	}
	return l.file.Size()
}

func (l *List[T]) store(values []T) {
	if l.Seekable {
		l.starts = append(l.starts, blockStart[T]{values[0], l.file.Size()})
	}
	if l.Shared && l.recent == nil {
		l.recent = &recentBlocks[T]{}
	}
	words := wordsOf(values)
	l.block = simd.Resize(l.block, headerSize+len(words)*(1+wordSize))
	size := pack(l.block[headerSize:], words, wordsPerValue[T]())
	le.PutUint64(l.block, uint64(size)<<32|uint64(len(words)))
	l.file.Append(l.block[:headerSize+size])
}

// pack encodes the words of a block, in which each value has stride words, and returns the encoded size.
func pack(dst []byte, words []uint64, stride int) (size int) {
	size = len(words)
	for i, w := range words {
		if i >= stride {
			w -= words[i-stride]
		}
		w = w<<1 ^ uint64(int64(w)>>63)
		n := (bits.Len64(w) + 7) / 8
		le.PutUint64(dst[size:], w)
		dst[i], size = byte(n), size+n
	}
	return size
}

var lowBytes = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// unpack reverses pack. src must have one word of padding after the encoded bytes.
func unpack(words []uint64, src []byte, stride int) {
	at := len(words)
	for i, n := range src[:len(words)] {
		w := le.Uint64(src[at:at+wordSize]) & lowBytes[n&15]
		w = w>>1 ^ -(w & 1)
		if i >= stride {
			w += words[i-stride]
		}
		words[i], at = w, at+int(n)
	}
}

// Err returns the first failure to write or read.
func (l *List[T]) Err() error { return l.file.Err() }

// Close frees the memory and the disk space. Err still works.
func (l *List[T]) Close() {
	l.file.Close()
	l.pending, l.block, l.starts, l.recent = nil, nil, nil, nil
}

// Seal stores the values that are pending. From then until the next Append, any number of goroutines may read.
// It returns the position after them, for Between.
func (l *List[T]) Seal() int64 { return l.flush() }

// Read returns a reader of the values that the list has now. Several readers may be in use at once.
func (l *List[T]) Read() *Reader[T] { return l.Between(0, l.flush()) }

// Between returns a reader of the values between two positions.
func (l *List[T]) Between(from, to int64) *Reader[T] {
	return &Reader[T]{list: l, next: from, end: to}
}
