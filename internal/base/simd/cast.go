package simd

import "unsafe"

// Number is a type of which every bit pattern is a value.
type Number interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int32 | ~int64 | ~float64
}

// Cast views the memory of src as values of another type. Both supported architectures are
// little-endian, as are Arrow, Parquet and the capture, so a view as bytes is also the encoding.
func Cast[To, From Number](src []From) []To {
	size := len(src) * int(unsafe.Sizeof(From(0))) / int(unsafe.Sizeof(To(0)))
	if size == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(src))), size)
}

// Resize returns a slice of length n, in buf if that has room. Its contents are unspecified.
func Resize[T any](buf []T, n int) []T {
	if n <= cap(buf) {
		return buf[:n]
	}
	return make([]T, n, n+n/4)
}
