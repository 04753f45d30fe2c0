package spill

import "unsafe"

// readSize is the bytes that a Reader fetches at a time.
const readSize = 32 << 10

// List is a sequence that is appended to and read in order. T must hold no pointer, string or
// slice: values are stored as their bytes. The zero List is empty. It must be closed.
type List[T any] struct{ file }

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int64(len(values))*sizeOf[T]())
}

func sizeOf[T any]() int64 {
	var v T
	return int64(unsafe.Sizeof(v))
}

// Append adds values at the end.
func (l *List[T]) Append(values ...T) { l.append(bytesOf(values)) }

// Len returns the number of values.
func (l *List[T]) Len() int64 { return l.size() / sizeOf[T]() }

// Read returns a reader of the values that the list has now. Several may be in use at once.
func (l *List[T]) Read() *Reader[T] { return l.slice(0, l.Len()) }

func (l *List[T]) slice(from, to int64) *Reader[T] {
	return &Reader[T]{list: l, next: from, end: to}
}

// Reader is a position in a List.
type Reader[T any] struct {
	list      *List[T]
	buf       []T
	at        int   // in buf
	next, end int64 // the part of the list that is yet to be fetched
}

// Peek returns the value at the position, which is lent until the next Peek, or nil at the end.
func (r *Reader[T]) Peek() *T {
	if r.at < len(r.buf) {
		return &r.buf[r.at]
	}
	return r.fetch()
}

// Skip moves past the value that Peek returned.
func (r *Reader[T]) Skip() { r.at++ }

func (r *Reader[T]) fetch() *T {
	n := min(r.end-r.next, readSize/sizeOf[T]()+1)
	if n == 0 {
		return nil
	}
	if r.buf == nil {
		r.buf = make([]T, n)
	}
	if !r.list.read(bytesOf(r.buf[:n]), r.next*sizeOf[T]()) {
		return nil
	}
	r.buf, r.at, r.next = r.buf[:n], 0, r.next+n
	return &r.buf[0]
}
