package capture

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A reduced capture has Bins in place of Samples, and Results in place of Trace.

// The narrowest and the widest bin of a reduced capture.
const (
	MinResolution = 10 * time.Microsecond
	MaxResolution = time.Hour
)

// Reduced reports whether the recording has bins, and no samples.
func (h *Header) Reduced() bool { return h.Resolution != 0 }

// Bins is the sums of one XCC over some bins of time. Bin n begins n resolutions after the header's StartNs.
type Bins struct {
	GPU, XCC int
	// FirstNs and LastNs bound the time that the bins' samples cover.
	FirstNs, LastNs int64
	// Counts and the tallies are of the samples since the XCC's last record, the latest of which may
	// belong to the bins of the next.
	Counts
	Streams []BinnedStream
}

// BinnedStream is one stream's part of a Bins, with a row for each bin that it sampled.
type BinnedStream struct {
	Stream int
	// Numbers are those of the bins, in rising order.
	Numbers []int64
	Columns [][]uint64 // see BinNs
	Tally
}

// The columns of a BinnedStream.
const (
	// BinNs is the nanoseconds that were sampled.
	BinNs = iota
	// BinCycles is the number of samples times the interval, or 0 if a counter gives the cycles.
	BinCycles
	BinSamples
	BinFlags
	// From BinCounters on come the counters, each summed over its instances, and then those of Stream.Timed in
	// nanoseconds.
	BinCounters
)

// MaxBinValues is the most values in the columns of one Bins.
const MaxBinValues = 1 << 20

// BinColumns returns how many columns a stream of a reduced capture has.
func (s *Stream) BinColumns() int { return BinCounters + len(Counters(s)) + len(s.Timed) }

// Results holds the figures of the kernels and ranges in a stretch of time. Large ones take several records.
type Results struct {
	FromNs  int64 `json:"from_ns"`
	ToNs    int64 `json:"to_ns"`
	Kernels int64 `json:"kernels"`
	Markers int64 `json:"markers"`
	Dropped int64 `json:"dropped"`
	// Witnesses show which processes ran on which GPUs, and when.
	Witnesses []Witness `json:"witnesses"`
	Data      []byte    `json:"-"` // see package ledger
}

// Witness is evidence that a process ran on a GPU: the time at the middle of one of its kernels.
type Witness struct {
	GPU int   `json:"gpu"`
	PID int   `json:"pid"`
	Ns  int64 `json:"ns"`
}

func (*Bins) record()    {}
func (*Results) record() {}

// Bin returns the time that a bin covers.
func (h *Header) Bin(number int64) Bounds {
	from := ClampNs(h.StartNs) + number*int64(h.Resolution)
	return Bounds{from, from + int64(h.Resolution)}
}

// Middle returns the time in the middle of a bin, by which it lies inside a window or outside.
func (h *Header) Middle(number int64) int64 { return h.Bin(number).FromNs + int64(h.Resolution)/2 }

// Snap widens a window to whole bins, if the recording is reduced.
func (w Window) Snap(h *Header) Window {
	if !h.Reduced() {
		return w
	}
	snapped := Window{w.From.Truncate(h.Resolution), w.To.Truncate(h.Resolution)}
	if snapped.To < w.To {
		snapped.To += h.Resolution
	}
	return snapped
}

func (h *Header) validateResolution() error {
	if h.Reduced() && (h.Resolution < MinResolution || h.Resolution > MaxResolution) {
		return fmt.Errorf("a resolution of %v is not from %v to %v", h.Resolution, MinResolution, MaxResolution)
	}
	for i := range h.Streams {
		s, after := &h.Streams[i], -1
		if (s.Timed != nil) != h.Reduced() {
			return fmt.Errorf("stream %d lists timed counters only if the capture is reduced", i)
		}
		for _, counter := range s.Timed {
			if counter <= after || counter >= len(s.Columns) {
				return fmt.Errorf("stream %d cannot time counter %d", i, counter)
			}
			after = counter
		}
		if after >= 0 && after >= len(Counters(s)) {
			return fmt.Errorf("stream %d has no counter %d to time", i, after)
		}
	}
	return nil
}

// checkKind refuses a record of the other sort of capture.
func (h *Header) checkKind(record Record) error {
	switch record.(type) {
	case *Samples, *Trace:
		if h.Reduced() {
			return errors.New("samples or events in a reduced capture")
		}
	case *Bins, *Results:
		if !h.Reduced() {
			return errors.New("bins or results in a capture that is not reduced")
		}
	}
	return nil
}

func (h *Header) checkBins(b *Bins) error {
	if d := h.Device(b.GPU); d == nil || b.XCC < 0 || b.XCC >= d.XCCs {
		return fmt.Errorf("bins of GPU %d, XCC %d, which was not recorded", b.GPU, b.XCC)
	}
	if slices.ContainsFunc([]int64{b.Samples, b.LostSamples, b.Gaps, b.LossHints, b.SummedSamples}, impossibleLoss) {
		return errors.New("bins of an impossible number of samples")
	}
	for i := range b.Streams {
		s := &b.Streams[i]
		if s.Stream < 0 || s.Stream >= len(h.Streams) || h.Streams[s.Stream].GPU != b.GPU {
			return fmt.Errorf("bins of stream %d, which GPU %d does not have", s.Stream, b.GPU)
		}
		if !s.fits(&h.Streams[s.Stream], ClampNs(1<<62)/int64(h.Resolution)) {
			return fmt.Errorf("bins that do not fit stream %d", s.Stream)
		}
	}
	return nil
}

// fits reports whether s has the columns of a stream, and bins in order and no further out than most.
func (s *BinnedStream) fits(stream *Stream, most int64) bool {
	rows, columns := len(s.Numbers), len(stream.Columns)
	return len(s.Columns) == stream.BinColumns() && (s.Totals == nil || len(s.Totals) == columns) &&
		!slices.ContainsFunc(s.Columns, func(column []uint64) bool { return len(column) != rows }) &&
		!slices.ContainsFunc(s.Stuck, func(column int) bool { return column < 0 || column >= columns }) &&
		slices.IsSorted(s.Numbers) && (rows == 0 || -most <= s.Numbers[0] && s.Numbers[rows-1] <= most)
}

func (r *Results) check() error {
	if r.Kernels < 0 || r.Markers < 0 || r.Dropped < 0 || len(r.Data) > maxDataSize {
		return errors.New("results of an impossible size")
	}
	return nil
}
