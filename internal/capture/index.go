package capture

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
)

// chunkSize is the bytes of records that share an entry of an index. An index takes about a
// five-thousandth of its file.
const chunkSize = 256 << 10

// Index says where in a capture file the records of any time lie. It is made by reading the records
// without their data, so it serves every capture, and it knows the file as it was then.
// Any number of goroutines may read through it, until the Reader that it was made from is closed.
type Index struct {
	Summary *Summary
	Damage  error // what ended the records early, if anything did

	name   string
	header *Header
	file   io.ReaderAt
	// start is the offset of the first record in the file.
	start  int64
	size   int64
	chunks []chunk
}

// chunk is consecutive records, and the times that their samples and events cover.
type chunk struct {
	offset, end     int64
	samples, events Bounds
	eventCount      int64
}

// NewIndex reads the records of a Reader that has given none yet. progress may be nil.
func NewIndex(ctx context.Context, r *Reader, progress func(done, total int64)) (*Index, error) {
	if !r.Defer() {
		return nil, errors.New(r.name + " is a pipe, which cannot be read twice: save the capture as a file")
	}
	x := &Index{
		Summary: NewSummary(r.header), name: r.name, header: r.header,
		file: r.in.at, start: r.in.offset, size: r.in.size,
	}
	for ctx.Err() == nil {
		offset := r.in.offset
		record, err := r.Next()
		switch {
		case errors.Is(err, ErrDamaged):
			x.Damage = err
			return x, nil
		case isEOF(err):
			return x, nil
		case err != nil:
			return nil, err
		}
		x.add(record, offset, r.in.offset)
		if progress != nil {
			progress(r.Progress())
		}
	}
	return nil, context.Cause(ctx)
}

func (x *Index) add(record Record, offset, end int64) {
	x.Summary.Add(record)
	if n := len(x.chunks); n == 0 || offset-x.chunks[n-1].offset >= chunkSize {
		never := Bounds{math.MaxInt64, math.MinInt64}
		x.chunks = append(x.chunks, chunk{offset: offset, samples: never, events: never})
	}
	c := &x.chunks[len(x.chunks)-1]
	c.end = end
	switch r := record.(type) {
	case *Samples:
		line := x.header.Timeline(r)
		c.samples.Include(line.Ns(r.StartTicks), line.Ns(r.LastTicks()))
	case *Bins:
		for _, s := range r.Streams {
			if n := len(s.Numbers); n > 0 {
				c.samples.Include(x.header.Bin(s.Numbers[0]).FromNs, x.header.Bin(s.Numbers[n-1]).ToNs)
			}
		}
	case *Trace:
		for i := range r.Kernels {
			c.events.Include(r.Kernels[i].BeginNs, r.Kernels[i].EndNs)
		}
		for i := range r.Markers {
			c.events.Include(r.Markers[i].BeginNs, r.Markers[i].EndNs)
		}
		c.eventCount += int64(len(r.Kernels) + len(r.Markers))
	}
}

// Header returns the description of the recording.
func (x *Index) Header() *Header { return x.header }

// All returns every record, as a new Reader of the file would have when the index was made.
func (x *Index) All() Source { return x.reader(x.start, x.size) }

func (x *Index) reader(offset, end int64) *Reader {
	in := newInput(io.NewSectionReader(x.file, 0, end))
	in.offset = offset
	return &Reader{name: x.name, in: in, header: new(*x.header), deferred: true}
}

// Samples returns the records around the samples that touch some time.
func (x *Index) Samples(b Bounds) Source {
	return x.excerpt(func(c *chunk) bool { return b.Touches(c.samples.FromNs, c.samples.ToNs) })
}

// Events returns the records around the events that touch some time, and how many events they hold.
func (x *Index) Events(b Bounds) (_ Source, events int64) {
	e := x.excerpt(func(c *chunk) bool { return c.eventCount > 0 && b.Touches(c.events.FromNs, c.events.ToNs) })
	for _, c := range e.chunks {
		events += c.eventCount
	}
	return e, events
}

// NearestKernel returns the wanted kernel that begins first after a time or, if back, last before it.
func (x *Index) NearestKernel(ctx context.Context, ns int64, back bool, wanted func(*Kernel) bool) (*Kernel, error) {
	var best *Kernel
	open, chunks := Bounds{ns + 1, math.MaxInt64}, slices.All(x.chunks)
	if back {
		open, chunks = Bounds{math.MinInt64, ns - 1}, slices.Backward(x.chunks)
	}
	consider := Visitor(func(record Record) error {
		t, ok := record.(*Trace)
		for i := 0; ok && i < len(t.Kernels); i++ {
			k := &t.Kernels[i]
			if !open.Touches(k.BeginNs, k.BeginNs) || !wanted(k) {
				continue
			}
			best = new(*k)
			if back {
				open.FromNs = k.BeginNs
			} else {
				open.ToNs = k.BeginNs
			}
		}
		return nil
	})
	for _, c := range chunks {
		if c.eventCount == 0 || !open.Touches(c.events.FromNs, c.events.ToNs) {
			continue
		}
		if _, err := Copy(ctx, consider, x.reader(c.offset, c.end), nil); err != nil {
			return nil, err
		}
	}
	return best, nil
}

// excerpt is a Source of some chunks.
type excerpt struct {
	index  *Index
	chunks []chunk
	// reader reads the first of the chunks.
	reader *Reader
}

func (x *Index) excerpt(wanted func(*chunk) bool) *excerpt {
	e := &excerpt{index: x}
	for i := range x.chunks {
		if wanted(&x.chunks[i]) {
			e.chunks = append(e.chunks, x.chunks[i])
		}
	}
	return e
}

func (e *excerpt) Header() *Header { return e.index.header }
func (e *excerpt) Close() error    { return nil }

func (e *excerpt) Next() (Record, error) {
	for ; len(e.chunks) > 0; e.chunks, e.reader = e.chunks[1:], nil {
		if e.reader == nil {
			e.reader = e.index.reader(e.chunks[0].offset, e.chunks[0].end)
		}
		if record, err := e.reader.Next(); !isEOF(err) {
			return record, err
		}
	}
	return nil, io.EOF
}
