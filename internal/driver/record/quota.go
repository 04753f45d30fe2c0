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

// endsHere begins the text of a note about a limit.
const endsHere = "the recording ends here, "

// MinMaxSize is the lowest limit on size that leaves room for samples.
const MinMaxSize = 4 * reserve

// quota keeps the files of a destination under --max-size, and leaves room on the disks, by letting through only
// the samples that are sure to fit.
type quota struct {
	// maxSize is the limit on the files that the user has named, or 0 for none.
	maxSize int64
	disks   []*disk
	header  *capture.Header
	files   *destination
	// diskLimit is the size that no file may pass, for the sake of the tightest disk.
	diskLimit atomic.Pointer[limit]
	// why says what limit has been reached, after which no more samples are taken. It is nil until then.
	why *capture.Note
}

// limit is a size that no file may pass, and what to say when one would.
type limit struct {
	size int64
	why  capture.Note
}

func newQuota(maxSize int64, disks []*disk, h *capture.Header, files *destination) *quota {
	q := &quota{maxSize: maxSize, disks: disks, header: h, files: files}
	q.readDisks()
	return q
}

// readDisks sets the limit of the disks anew. Any goroutine may call it.
func (q *quota) readDisks() {
	l := &limit{size: math.MaxInt64 / 2}
	if d, room := tightest(q.disks); d != nil {
		l = &limit{max(q.files.named.Size(), q.files.recovery.Size()) + room, capture.Note{
			GPU: -1, Code: capture.NoteDiskLow, Warning: true, Text: endsHere + d.whyLow(),
		}}
	}
	q.diskLimit.Store(l)
}

// room returns how many more samples of a raw size are sure to fit, beside so many bytes of events,
// and what to say if that is too few.
func (q *quota) room(sampleSize, events int64) (int64, *capture.Note) {
	within := func(files *write.Files, size int64) int64 { return files.Room(size-reserve, sampleSize, events) }
	disk := q.diskLimit.Load()
	room := min(within(q.files.named, disk.size), within(q.files.recovery, disk.size))
	if asked := within(q.files.named, cmp.Or(q.maxSize, disk.size)); asked < room {
		return asked, &capture.Note{
			GPU: -1, Code: capture.NoteMaxSize, Text: endsHere + "to stay within --max-size",
		}
	}
	return room, &disk.why
}

// pass sends on the records that fit. A capture's samples usually take far less than their bound,
// so it goes in steps, each with as many as fit for certain, from all XCCs alike. It returns the others.
func (q *quota) pass(records []capture.Record, send func(...capture.Record)) (refused []capture.Record) {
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
		room, why := q.room(segment, events)
		if q.why == nil && room >= max(count, 1) {
			send(records...)
			return nil
		}
		if q.why == nil && (room < max(runs, piece) || count == 0) { // a step might take no sample
			q.why = why
		}
		if q.why != nil {
			refused = slices.DeleteFunc(slices.Clone(records), func(r capture.Record) bool { return !takesRoom(r) })
			send(slices.DeleteFunc(records, takesRoom)...)
			return refused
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

// takesRoom reports whether a record is of a kind that a full quota keeps out.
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
