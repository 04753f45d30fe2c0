package capture

import (
	"errors"
	"fmt"
	"slices"
)

// The limits of the format. They keep what a damaged file can make a reader allocate small.
const (
	maxDevices     = 1024
	maxXCCs        = 64
	maxStreams     = 4096
	maxColumns     = 4096
	maxAllColumns  = 1 << 19 // of all streams together
	maxSegmentSize = 16 << 10
	maxFieldsSize  = 8 << 20 // of one record
	maxDataSize    = 8 << 20 // of one record's samples, whether raw or packed
	maxJSONItems   = 400_000
	maxTraceEvents = 1 << 15 // in one record
	maxMissing     = 1 << 48 // in one gap
)

const (
	lineSize  = 32 // segments are whole lines
	ticksSize = 8  // every segment begins with its timestamp
)

// Validate checks everything that later stages rely on.
func (h *Header) Validate() error {
	if len(h.Devices) > maxDevices || len(h.Streams) > maxStreams {
		return fmt.Errorf("%d devices and %d streams are more than the limits of %d and %d",
			len(h.Devices), len(h.Streams), maxDevices, maxStreams)
	}
	for i := range h.Devices {
		switch d := &h.Devices[i]; {
		case d.Index < 0 || d.Index >= 1<<16 || h.Device(d.Index) != d:
			return fmt.Errorf("GPU index %d is out of range or repeated", d.Index)
		case d.XCCs < 1 || d.XCCs > maxXCCs:
			return fmt.Errorf("GPU %d has %d XCCs", d.Index, d.XCCs)
		case d.SEs < 0 || d.CUs < 0 || !isRate(d.TickHz) || !isRate(d.ClockHz) || !isRate(d.Bandwidth),
			d.Board.Partitions < 0 || !isRate(d.Board.PowerCap):
			return fmt.Errorf("GPU %d has an impossible size or rate", d.Index)
		}
	}
	columns := 0
	for i := range h.Streams {
		columns += len(h.Streams[i].Columns)
		if columns > maxAllColumns {
			return fmt.Errorf("the streams have more columns than the limit of %d", maxAllColumns)
		}
		if err := h.validateStream(&h.Streams[i]); err != nil {
			return fmt.Errorf("stream %d: %w", i, err)
		}
	}
	return h.validateResolution()
}

func isRate(v float64) bool { return v >= 0 && v < 1e18 }

func (h *Header) validateStream(s *Stream) error {
	switch {
	case h.Device(s.GPU) == nil:
		return fmt.Errorf("GPU %d is not described", s.GPU)
	case s.Interval < 0:
		return fmt.Errorf("the interval is %d cycles", s.Interval)
	case s.SegmentSize < lineSize || s.SegmentSize > maxSegmentSize || s.SegmentSize%lineSize != 0:
		return fmt.Errorf("a sample cannot be %d bytes long", s.SegmentSize)
	case len(s.Columns) > maxColumns || s.RowSize() > s.SegmentSize:
		return fmt.Errorf("%d columns do not fit in a sample of %d bytes", len(s.Columns), s.SegmentSize)
	}
	names := map[string]bool{"": true}
	for _, c := range s.Columns {
		end := s.SegmentSize
		if c.Bits == 32 {
			end -= HighHalf
		}
		switch {
		case names[c.Name] || slices.Contains(keyColumns, c.Name):
			return fmt.Errorf("the column name %q is empty or taken", c.Name)
		case c.Bits != 16 && c.Bits != 32:
			return fmt.Errorf("column %q has %d bits", c.Name, c.Bits)
		case c.Offset < ticksSize || c.Offset%2 != 0 || c.Offset >= end:
			return fmt.Errorf("column %q cannot lie at byte %d of a sample", c.Name, c.Offset)
		}
		names[c.Name] = true
	}
	return nil
}

// RowSize returns the bytes of one sample without its padding lanes.
func (s *Stream) RowSize() int {
	size := ticksSize
	for i := range s.Columns {
		size += s.Columns[i].Bits / 8
	}
	return size
}

// Check tells whether a record agrees with the header, which must be valid.
func (h *Header) Check(record Record) error {
	if err := h.checkKind(record); err != nil {
		return err
	}
	switch r := record.(type) {
	case *Samples:
		return h.checkSamples(r)
	case *Bins:
		return h.checkBins(r)
	case *Results:
		return r.check()
	case *Reading:
		return h.checkReading(r)
	case *Users:
		if h.Device(r.GPU) == nil {
			return fmt.Errorf("the users of GPU %d, which was not recorded", r.GPU)
		}
	case *Clock:
		if h.Device(r.GPU) == nil {
			return fmt.Errorf("a clock pair of GPU %d, which was not recorded", r.GPU)
		}
	case *Span:
		if r.Stream < 0 || r.Stream >= len(h.Streams) {
			return fmt.Errorf("a span of stream %d, which is not described", r.Stream)
		}
		if len(r.Missing) > h.Device(h.Streams[r.Stream].GPU).XCCs || slices.ContainsFunc(r.Missing, impossibleLoss) {
			return errors.New("a span with impossible loss")
		}
	case *Trace:
		if r.Dropped < 0 {
			return errors.New("a negative number of dropped events")
		}
		for i := range r.Kernels {
			if gpu := r.Kernels[i].GPU; gpu != -1 && h.Device(gpu) == nil {
				return fmt.Errorf("a kernel on GPU %d, which was not recorded", gpu)
			}
		}
	}
	return nil
}

func impossibleLoss(missing int64) bool { return missing < 0 || missing > maxMissing }

func (h *Header) checkSamples(s *Samples) error {
	if s.Stream < 0 || s.Stream >= len(h.Streams) {
		return fmt.Errorf("samples of stream %d, which is not described", s.Stream)
	}
	stream := &h.Streams[s.Stream]
	if s.XCC < 0 || s.XCC >= h.Device(stream.GPU).XCCs {
		return fmt.Errorf("samples of XCC %d, which GPU %d does not have", s.XCC, stream.GPU)
	}
	size := s.DataSize()
	if s.Count < 0 || s.Count > 1<<31 || !s.Packed && size != s.Count*stream.SegmentSize ||
		s.Packed && s.Count > maxDataSize/stream.SegmentSize {
		return fmt.Errorf("%d samples cannot take %d bytes", s.Count, size)
	}
	after := -1
	for _, gap := range s.Gaps {
		if gap.Sample <= after || gap.Sample >= s.Count || impossibleLoss(gap.Missing) {
			return fmt.Errorf("a gap of %d before sample %d of %d", gap.Missing, gap.Sample, s.Count)
		}
		after = gap.Sample
	}
	return nil
}
