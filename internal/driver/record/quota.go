package record

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

const (
	// reserve is kept for what follows the last sample: the end of a capture, a table's footer.
	reserve = 64 << 10
	// eventSize is more than a capture takes for a kernel or a marker, besides its name.
	eventSize = 64
)

// MinMaxSize is the lowest limit on size that leaves room for samples.
const MinMaxSize = 4 * reserve

// quota keeps every file under a size, and leaves room on the disks, by letting through only the
// samples that are sure to fit.
type quota struct {
	maxSize int64 // 0 for no limit
	disks   []*disk
	header  *capture.Header
	files   *write.Files
	limit   atomic.Pointer[limit]
	why     *capture.Note // no more samples are taken; nil until then
}

// limit is a size that no file may pass, and what to say when one would.
type limit struct {
	size int64
	why  capture.Note
}

func newQuota(maxSize int64, disks []*disk, h *capture.Header, files *write.Files) *quota {
	q := &quota{maxSize: maxSize, disks: disks, header: h, files: files}
	q.readDisks()
	return q
}

// readDisks sets the limit anew. Any goroutine may call it.
func (q *quota) readDisks() {
	l := &limit{cmp.Or(q.maxSize, math.MaxInt64/2), capture.Note{
		GPU: -1, Code: capture.NoteMaxSize, Text: "the recording ends here, to stay within --max-size",
	}}
	written := q.files.Size()
	if d, room := tightest(q.disks); d != nil && written+room < l.size {
		l = &limit{written + room, capture.Note{
			GPU: -1, Code: capture.NoteDiskLow, Warning: true, Text: "the recording ends here, " + d.whyLow(),
		}}
	}
	q.limit.Store(l)
}

// pass sends on the records that fit. A capture's samples usually take far less than their bound,
// so it goes in steps, each with as many as fit for certain, from all XCCs alike.
func (q *quota) pass(records []capture.Record, send func(...capture.Record)) {
	for {
		var count, runs, piece, segment, events int64
		for _, record := range records {
			switch r := record.(type) {
			case *capture.Samples:
				count += int64(r.Count)
				if runs++; r.Packed {
					piece = max(piece, int64(r.Count))
				}
				segment = int64(q.header.Streams[r.Stream].SegmentSize)
			case *capture.Trace:
				events += traceSize(r)
			}
		}
		limit := q.limit.Load()
		room := q.files.Room(limit.size-reserve, segment, events)
		if q.why == nil && room >= max(count, 1) {
			send(records...)
			return
		}
		if q.why == nil && (room < max(runs, piece) || count == 0) { // a step might take no sample
			q.why = &limit.why
		}
		if q.why != nil {
			send(slices.DeleteFunc(records, takesRoom)...)
			return
		}
		var step, rest []capture.Record
		left := room
		for _, record := range records {
			switch r := record.(type) {
			case *capture.Samples:
				if left -= int64(r.Count); r.Packed && left >= 0 { // it goes whole or not at all
					step = append(step, r)
					continue
				}
				if n := int(int64(r.Count) * room / count); n > 0 && !r.Packed {
					step = append(step, cutOff(r, n, int(segment)))
				}
			case *capture.Span:
				if r.Begin {
					step = append(step, r)
					continue
				}
			}
			rest = append(rest, record)
		}
		send(step...)
		records = rest
	}
}

// traceSize is more than a capture takes for some events. It stores each name once.
func traceSize(t *capture.Trace) int64 {
	names := map[string]bool{}
	for i := range t.Kernels {
		names[t.Kernels[i].Name] = true
	}
	for i := range t.Markers {
		names[t.Markers[i].Name] = true
	}
	size := eventSize * (len(t.Kernels) + len(t.Markers))
	for name := range names {
		size += len(name)
	}
	return int64(size)
}

func takesRoom(record capture.Record) bool {
	switch record.(type) {
	case *capture.Samples, *capture.Trace:
		return true
	}
	return false
}

// cutOff returns the first n samples of s, which has more, and leaves the others in it.
func cutOff(s *capture.Samples, n, segment int) *capture.Samples {
	head, gaps := *s, s.Gaps
	head.Count, head.Data = n, s.Data[:n*segment]
	head.Gaps = nil
	s.Count, s.Data = s.Count-n, s.Data[n*segment:]
	s.Gaps = nil
	s.StartTicks = head.LastTicks()
	s.LossHint = false
	for _, gap := range gaps {
		if gap.Sample < n {
			head.Gaps = append(head.Gaps, gap)
			continue
		}
		gap.Sample -= n
		if gap.Sample == 0 {
			s.StartTicks = gap.StartTicks
		}
		s.Gaps = append(s.Gaps, gap)
	}
	return &head
}
