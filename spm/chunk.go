package spm

import "github.com/rocspm/rocspm/aqlprofile"

// Handler receives a recording's samples, in order, on a goroutine of its own. The delivery and
// its slices are only lent until it returns. After an error it is not called again.
type Handler func(*Delivery) error

// Delivery is what one of the driver's buffers held.
type Delivery struct {
	Layout *aqlprofile.Layout
	// Chunks has at most one entry for each XCC.
	Chunks []Chunk

	// Clock is a recent reading of both clocks, and ClockErrorNs bounds its error.
	Clock        ClockPair
	ClockErrorNs int64

	// BeganNs is set in the first delivery after a Start, and EndedNs in the last before a Stop
	// takes effect. They are CLOCK_BOOTTIME, and all the samples between lie inside them.
	BeganNs, EndedNs int64
	// MissingAtEnd comes with EndedNs. It counts, for each XCC, the samples lost after its last.
	MissingAtEnd []int64
}

// Chunk is a run of whole samples from one XCC, in time order.
type Chunk struct {
	XCC int
	// Data holds the segments as the driver gave them.
	Data []byte
	// StartTicks is when the first sample's interval began. Every other interval begins where the
	// one before it ends, except after a gap.
	StartTicks uint64
	Gaps       []Gap
	// LossHint is the driver's flag. It is also raised when nothing was lost: trust Gaps.
	LossHint bool
	// Earlier and Later are two points on the line that takes these samples' ticks to nanoseconds.
	Earlier, Later ClockPair
}

// Gap is a stretch of time just before a sample, for which samples are missing.
type Gap struct {
	// Sample is the index in the chunk of the sample after the gap.
	Sample int
	// Missing is the number of lost samples, estimated from the timestamps.
	Missing int64
	// StartTicks is when that sample's own interval began.
	StartTicks uint64
}

// ClockPair is one moment on the GPU's clock and on CLOCK_BOOTTIME.
type ClockPair struct {
	Ticks uint64
	Ns    int64
}
