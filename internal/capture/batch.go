package capture

// The bits of the flags column.
const (
	FlagGap       = 1 << iota // samples are missing before this one
	FlagLossHint              // the driver suspected loss in the buffer that began with this sample
	FlagSaturated             // a value is stuck at its maximum
	FlagDoubtful              // a 32-bit value is more than the hardware could have counted
)

// Batch is consecutive samples of one XCC, as columns of equal length.
type Batch struct {
	Stream int // position in the header's streams
	XCC    int
	Rows   int
	// StartNs is when the first row's interval began. No gap lies inside a batch, so every other
	// interval begins at the Time of the row before.
	StartNs int64
	Missing int64    // samples lost just before the first row
	Ticks   []uint64 // the samples' own timestamps
	Time    []int64  // CLOCK_BOOTTIME at the end of each interval
	Flags   []uint8
	Values  []Values // one for each of the stream's columns

	partial []uint32 // room for Sum
}
