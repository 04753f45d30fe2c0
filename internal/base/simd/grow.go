package simd

import "slices"

// Append is append for a list that may grow long. It at least doubles the capacity, where append adds only a quarter,
// so much less memory is copied and touched for the first time.
func Append[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}
