package capture

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
)

// Split presents a recording as one recording for each GPU, without kernels or markers. It takes one pass and
// bounded memory, however many GPUs there are. It must be closed.
type Split struct {
	header  *Header
	summary *Summary
	damage  error

	// entries are sorted by the position of their GPU.
	entries spill.Sorter[splitEntry]
	texts   spill.Texts
	// stores are the files in which data lies. Each entry has its own offset and size.
	stores []Stored
	buf    []byte
	codec  binsCodec

	sorted *spill.Merger[splitEntry]
	next   *spill.Item[splitEntry]
}

// splitEntry is a Span, a Bins, a Reading or a Samples.
type splitEntry struct {
	// span holds a Span as JSON, and bins and reading hold the fields of those records.
	span, bins, reading spill.Text
	// fields and data are those of a Samples. The data is here only if it is not stored in a file.
	fields, data spill.Text
	offset, size int64
	store        int32 // a position in stores, or -1
	checksum     uint32
	packed       bool
}

// NewSplit reads all of src, which must stay open while its samples are used.
// If it is damaged, the recording of each GPU ends with that error.
func NewSplit(ctx context.Context, src Source) (*Split, error) {
	s := &Split{header: src.Header()}
	positions := make([]int64, len(s.header.Streams))
	for i, stream := range s.header.Streams {
		positions[i] = s.position(stream.GPU)
	}
	s.summary, s.damage = Copy(ctx, Visitor(func(record Record) error {
		switch r := record.(type) {
		case *Samples:
			s.entries.Add(positions[r.Stream], s.describe(r))
		case *Bins:
			if len(r.Streams) > 0 {
				s.buf = s.codec.append(s.buf[:0], r)
				s.entries.Add(positions[r.Streams[0].Stream], splitEntry{bins: s.texts.Put(string(s.buf))})
			}
		case *Reading:
			s.buf = appendReading(s.buf[:0], r)
			s.entries.Add(s.position(r.GPU), splitEntry{reading: s.texts.Put(string(s.buf[envelopeSize:]))})
		case *Span:
			encoded, _ := json.Marshal(r) // it holds only integers
			s.entries.Add(positions[r.Stream], splitEntry{span: s.texts.Put(string(encoded))})
		}
		return s.err()
	}), src, nil)
	if s.damage != nil && !errors.Is(s.damage, ErrDamaged) {
		s.Close()
		return nil, s.damage
	}
	s.sorted = s.entries.Sorted()
	s.next = s.sorted.Next()
	return s, nil
}

// position returns that of a GPU among the header's devices.
func (s *Split) position(gpu int) int64 {
	return int64(slices.IndexFunc(s.header.Devices, func(d Device) bool { return d.Index == gpu }))
}

func (s *Split) describe(r *Samples) splitEntry {
	s.buf = appendSampleFields(s.buf[:0], r)
	e := splitEntry{fields: s.texts.Put(string(s.buf)), store: -1, packed: r.Packed}
	if r.Stored.From == nil {
		e.data = s.texts.Put(string(r.Data))
		return e
	}
	if n := len(s.stores); n == 0 || s.stores[n-1].From != r.Stored.From {
		s.stores = append(s.stores, r.Stored)
	}
	e.store = int32(len(s.stores) - 1)
	e.offset, e.size, e.checksum = r.Stored.Offset, int64(r.Stored.Size), r.Stored.checksum
	return e
}

func (s *Split) err() error { return errors.Join(s.entries.Err(), s.texts.Err()) }

// Close frees the temporary files.
func (s *Split) Close() {
	s.entries.Close()
	s.texts.Close()
}

// GPU returns the recording of the header's device at a position. Those must be read in rising order.
func (s *Split) GPU(position int) Source {
	gpu := s.header.Devices[position].Index
	one := &oneGPU{split: s, position: int64(position), header: *s.header, streams: map[int]int{}}
	one.header.Devices = s.header.Devices[position : position+1]
	one.header.Streams = nil
	for i, stream := range s.header.Streams {
		if stream.GPU == gpu {
			one.streams[i] = len(one.header.Streams)
			one.header.Streams = append(one.header.Streams, stream)
		}
	}
	for _, clock := range s.summary.Clocks() {
		if clock.GPU == gpu {
			one.closing = append(one.closing, &clock)
		}
	}
	for _, note := range s.summary.Notes {
		if note.GPU == gpu || note.GPU < 0 {
			one.closing = append(one.closing, &note)
		}
	}
	if s.summary.End != nil {
		one.closing = append(one.closing, s.summary.End)
	}
	return one
}

// oneGPU is the recording that a capture would be, had it been of one of its GPUs alone.
type oneGPU struct {
	split    *Split
	position int64
	header   Header
	// streams maps a stream's position in the capture to its position in this recording.
	streams map[int]int
	closing []Record
	samples Samples
	bins    Bins
}

func (g *oneGPU) Header() *Header { return &g.header }
func (g *oneGPU) Close() error    { return nil }

func (g *oneGPU) Next() (Record, error) {
	s := g.split
	for s.next != nil && s.next.Key <= g.position {
		item := *s.next
		s.next = s.sorted.Next()
		if item.Key == g.position {
			record, err := g.record(&item.Value)
			return record, cmp.Or(s.err(), err)
		}
	}
	if err := s.err(); err != nil || len(g.closing) == 0 {
		return nil, cmp.Or(err, s.damage, io.EOF)
	}
	record := g.closing[0]
	g.closing = g.closing[1:]
	return record, nil
}

func (g *oneGPU) record(e *splitEntry) (Record, error) {
	texts := &g.split.texts
	if e.span != 0 {
		span := &Span{}
		err := json.Unmarshal([]byte(texts.Get(e.span)), span)
		span.Stream = g.streams[span.Stream]
		return span, err
	}
	if e.reading != 0 {
		return parseReading([]byte(texts.Get(e.reading)))
	}
	if e.bins != 0 {
		err := g.split.codec.parse(&g.bins, []byte(texts.Get(e.bins)))
		for i := range g.bins.Streams {
			g.bins.Streams[i].Stream = g.streams[g.bins.Streams[i].Stream]
		}
		return &g.bins, err
	}
	r := &g.samples
	err := parseSampleFields(r, []byte(texts.Get(e.fields)))
	r.Stream, r.Packed = g.streams[r.Stream], e.packed
	if e.store < 0 {
		r.Data = []byte(texts.Get(e.data))
		return r, err
	}
	r.Stored = g.split.stores[e.store]
	r.Stored.Offset, r.Stored.Size, r.Stored.checksum = e.offset, int(e.size), e.checksum
	return r, err
}
