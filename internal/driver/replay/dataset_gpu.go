package replay

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// oneGPU is the recording that a capture would be, had it been of one of its GPUs alone.
type oneGPU struct {
	capture.Source
	header  capture.Header
	gpu     int
	streams []int // from the capture's positions to ours; -1 for another GPU's
	samples capture.Samples
}

func newOneGPU(src capture.Source, gpu int) *oneGPU {
	h := src.Header()
	s := &oneGPU{Source: src, header: *h, gpu: gpu, streams: slices.Repeat([]int{-1}, len(h.Streams))}
	s.header.Devices = []capture.Device{*h.Device(gpu)}
	s.header.Streams = nil
	for i, stream := range h.Streams {
		if stream.GPU == gpu {
			s.streams[i] = len(s.header.Streams)
			s.header.Streams = append(s.header.Streams, stream)
		}
	}
	return s
}

func (s *oneGPU) Header() *capture.Header { return &s.header }

// Defer is for capture.Defer.
func (s *oneGPU) Defer() bool { return capture.Defer(s.Source) }

func (s *oneGPU) Next() (capture.Record, error) {
	for {
		record, err := s.Source.Next()
		if err != nil {
			return nil, err
		}
		if own := s.own(record); own != nil {
			return own, nil
		}
	}
}

// own returns a record as this recording has it, or nil.
func (s *oneGPU) own(record capture.Record) capture.Record {
	switch r := record.(type) {
	case *capture.Samples:
		if stream := s.streams[r.Stream]; stream >= 0 {
			s.samples.Set(r)
			s.samples.Stream = stream
			return &s.samples
		}
	case *capture.Span:
		if stream := s.streams[r.Stream]; stream >= 0 {
			span := *r
			span.Stream = stream
			return &span
		}
	case *capture.Clock:
		if r.GPU == s.gpu {
			return r
		}
	case *capture.Note:
		if r.GPU == s.gpu || r.GPU < 0 {
			return r
		}
	case *capture.End:
		return r
	}
	return nil
}
