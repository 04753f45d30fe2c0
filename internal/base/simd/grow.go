package simd

import "slices"

// Append is append for a list that may grow long. It at least doubles the capacity, where append adds only a quarter,
// so much less memory is copied and touched for the first time.
func Append[T any](list []T, items ...T) []T {
	if len(list)+len(items) > cap(list) {
		list = slices.Grow(list, max(len(list), len(items)))
	}
	return append(list, items...)
}

// Zeros is make for memory that is read before it is written, as sums are. Reading a fresh page maps the system's page
// of zeros, and the first write must then replace that on every core. Writing first avoids that.
func Zeros[T any](n int) []T {
	zeros := make([]T, n)
	clear(zeros)
	return zeros
}
