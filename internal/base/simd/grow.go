package simd

import "slices"

// Append is append for a list that may grow long. It doubles the capacity where append adds a quarter, which leaves
// a third as much memory to be copied and faulted in.
func Append[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list))
	}
	return append(list, item)
}
