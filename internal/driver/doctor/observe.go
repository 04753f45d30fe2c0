package doctor

import (
	"bytes"
	"context"
	"errors"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// observations holds the statistics of a self-test's samples that the checks need.
type observations struct {
	simulated      bool
	device         capture.Device
	stream         capture.Stream
	beganNs, endNs int64
	xccs           []xccObservations

	// mistimed counts the samples whose time lies outside the recording.
	mistimed int
	// cycles counts the values of SQ_CYCLES. oneWindow counts those whose low half matches one interval, and
	// merged those whose low half matches several.
	cycles, oneWindow, merged int
	// badHigh counts the SQ values whose high half is impossible, and goodHigh those whose high half is
	// possible and not zero.
	badHigh, goodHigh int
	// waveless counts the samples in which no wave ran, and busyWaveless those of them in which the command
	// processor was busy for most of the time.
	waveless, busyWaveless int
}

type xccObservations struct {
	samples   int
	lastTicks uint64
	// longestStep is the longest time between two consecutive samples, in ticks.
	longestStep uint64
	// counting holds the indices of the per-CU columns that counted anything.
	counting map[int]bool
}

// maxWindows is the most intervals that a sample is taken to cover.
const maxWindows = 16

func observe(file []byte) (*observations, error) {
	source, err := capture.NewReader(bytes.NewReader(file), "the self-test's samples")
	if err != nil {
		return nil, err
	}
	h := source.Header()
	if len(h.Devices) != 1 || len(h.Streams) != 1 {
		return nil, errors.New("these are not a self-test's samples")
	}
	o := &observations{
		simulated: h.Simulated,
		device:    h.Devices[0],
		stream:    h.Streams[0],
		xccs:      make([]xccObservations, h.Devices[0].XCCs),
	}
	var times []int64
	batches := capture.Batches(h, func(b *capture.Batch) error {
		times = append(times, b.Time...)
		o.addBatch(b)
		return nil
	})
	visit := capture.Visitor(func(record capture.Record) error {
		if span, ok := record.(*capture.Span); ok && span.Begin {
			o.beganNs = span.Ns
		} else if ok {
			o.endNs = span.Ns
		}
		return batches(record)
	})
	_, err = capture.Copy(context.Background(), visit, source, nil)
	const slack = 100_000 // nanoseconds, for the error in relating the two clocks
	for _, ns := range times {
		if ns < o.beganNs-slack || ns > o.endNs+slack {
			o.mistimed++
		}
	}
	return o, err
}

func (o *observations) addBatch(b *capture.Batch) {
	x := &o.xccs[b.XCC]
	if x.counting == nil {
		x.counting = map[int]bool{}
	}
	for row := 1; row < b.Rows; row++ {
		x.longestStep = max(x.longestStep, b.Ticks[row]-b.Ticks[row-1])
	}
	x.samples, x.lastTicks = x.samples+b.Rows, b.Ticks[b.Rows-1]
	o.countWaveless(b)
	for i, column := range o.stream.Columns {
		if column.Counter == perCUCounter && b.Total(i, 0, b.Rows) > 0 {
			x.counting[i] = true
		}
		for _, value := range b.Values[i].U32 {
			if column.Counter == metrics.ClockCounter {
				o.addCycles(value)
			} else if float64(value) > column.MaxPerCycle*float64(o.stream.Interval)*maxWindows {
				o.badHigh++
			} else if value > 0xFFFF {
				o.goodHigh++
			}
		}
	}
}

func (o *observations) countWaveless(b *capture.Batch) {
	sums := map[string][]uint64{}
	for _, c := range capture.Counters(&o.stream) {
		sums[c.Name] = b.Sum(nil, c)
	}
	if sums[largeCounter] == nil {
		return
	}
	for row, busy := range sums[metrics.BusyCounter] {
		if sums[largeCounter][row] > 0 {
			continue
		}
		o.waveless++
		if busy > uint64(o.stream.Interval/2) {
			o.busyWaveless++
		}
	}
}

// addCycles classifies one value of SQ_CYCLES. Its low half shows how many windows the sample covers, and that
// number determines what its high half must be.
func (o *observations) addCycles(value uint32) {
	o.cycles++
	for windows := 1; windows <= maxWindows; windows++ {
		want := windows * o.stream.Interval
		if off := int16(uint16(value) - uint16(want)); off < -8 || off > 8 {
			continue
		}
		if windows == 1 {
			o.oneWindow++
		} else {
			o.merged++
		}
		if off := int(value) - want; off < -8 || off > 8 {
			o.badHigh++
		}
		return
	}
}
