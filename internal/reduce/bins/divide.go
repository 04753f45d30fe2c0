package bins

// FloorDiv divides by a positive b and rounds down, also for a time before the origin.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// CeilDiv is FloorDiv, but rounds up.
func CeilDiv(a, b int64) int64 { return -FloorDiv(-a, b) }
