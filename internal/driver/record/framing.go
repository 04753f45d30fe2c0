package record

import (
	"maps"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// mostSkew is how far one XCC's samples may lag behind another's and still count for where a piece begins.
	mostSkew = time.Second
	// mostStanding bounds the notes that each piece repeats.
	mostStanding = 200
)

// framing follows a recording's records, so that a capture can be ended or begun between any two of them.
type framing struct {
	header *capture.Header
	// open has the spans that have begun and not ended, by stream.
	open map[int]*openSpan
	// standing has the notes that hold for whatever comes next.
	standing []capture.Note
	users    capture.CurrentUsers
}

type openSpan struct {
	beginNs int64
	// reach has the time at which each XCC's latest sample ended, or beginNs.
	reach []int64
}

// add takes records that were made by nowNs.
func (f *framing) add(records []capture.Record, nowNs int64) {
	for _, record := range records {
		f.users = f.users.With(record)
		switch r := record.(type) {
		case *capture.Span:
			f.addSpan(r)
		case *capture.Samples:
			if span := f.open[r.Stream]; span != nil && r.Count > 0 {
				span.reach[r.XCC] = max(min(f.header.Timeline(r).Ns(r.LastTicks()), nowNs), span.beginNs)
			}
		case *capture.Note:
			if r.Code != capture.NoteSummed && !slices.Contains(f.standing, *r) && len(f.standing) < mostStanding {
				f.standing = append(f.standing, *r)
			}
		}
	}
}

func (f *framing) addSpan(s *capture.Span) {
	delete(f.open, s.Stream)
	if !s.Begin {
		return
	}
	gpu := f.header.Streams[s.Stream].GPU
	f.open[s.Stream] = &openSpan{s.Ns, slices.Repeat([]int64{s.Ns}, f.header.Device(gpu).XCCs)}
	f.standing = slices.DeleteFunc(f.standing, func(n capture.Note) bool {
		return n.GPU == gpu && (n.Code == capture.NoteDeviceFailed || n.Code == noteLent)
	})
}

// beginning returns the records that must precede the next, and the earliest time among them and nowNs.
func (f *framing) beginning(nowNs int64) (records []capture.Record, fromNs int64) {
	for _, note := range f.standing {
		records = append(records, &note)
	}
	records = append(records, f.users.Records()...)
	fromNs = nowNs
	for _, stream := range slices.Sorted(maps.Keys(f.open)) {
		reach := f.open[stream].reach
		ns := max(slices.Min(reach), slices.Max(reach)-int64(mostSkew))
		records, fromNs = append(records, &capture.Span{Stream: stream, Begin: true, Ns: ns}), min(fromNs, ns)
	}
	return records, fromNs
}

// ending returns an end for each span that is open.
func (f *framing) ending() (records []capture.Record) {
	for _, stream := range slices.Sorted(maps.Keys(f.open)) {
		records = append(records, &capture.Span{Stream: stream, Ns: slices.Max(f.open[stream].reach)})
	}
	return records
}
