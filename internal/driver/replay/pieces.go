package replay

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
)

// 'record --rotate' writes a recording as pieces. Each is a whole capture, with a start of its own, and with spans
// that were made up to frame its samples. Its first note gives its number. The starts of reduced pieces lie whole
// bins apart. Unlike the snapshots that capture.Join takes, pieces share no samples, and a GPU's clock may have been
// reset between two of them.

const (
	notePiece   = "piece"
	pieceFormat = "This is piece %d of a rotated capture, and was written as %q. " +
		"Give several pieces to read them as one."
)

// PieceNote returns the note that begins a piece. name is that of its file, without the folder.
func PieceNote(number int, name string) *capture.Note {
	return &capture.Note{GPU: -1, Code: notePiece, Text: fmt.Sprintf(pieceFormat, number, name)}
}

// ReadPieceNote reads the first records of a capture, and returns the arguments of their PieceNote. The number is 0
// if the capture is no piece.
func ReadPieceNote(src capture.Source) (number int, name string) {
	for {
		record, _ := src.Next()
		note, ok := record.(*capture.Note)
		if !ok {
			return 0, ""
		}
		if note.Code == notePiece {
			_, _ = fmt.Sscanf(note.Text, pieceFormat, &number, &name)
			return max(number, 0), name
		}
	}
}

func pieceIn(p *part) int {
	src, err := p.open()
	if err != nil {
		return 0 // the error will be met again
	}
	defer src.Close()
	number, _ := ReadPieceNote(src)
	return number
}

// piecesInOrder sorts some paths by time, if they name several pieces of one rotated capture. Otherwise it returns nil.
func piecesInOrder(paths []string) []string {
	if len(paths) < 2 || slices.ContainsFunc(paths, ingest.IsStream) {
		return nil
	}
	var first *capture.Header
	starts := map[string]int64{}
	for _, path := range paths {
		src, err := ingest.Open(path)
		if err != nil {
			return nil // the error will be met again
		}
		h, number := src.Header(), 0
		if first = cmp.Or(first, h); h.Flight && capture.SameRecording(first, h) {
			number, _ = ReadPieceNote(src)
		}
		_ = src.Close() // it was only read
		if number == 0 {
			return nil
		}
		starts[path] = h.StartNs
	}
	byStart := func(a, b string) int { return cmp.Compare(starts[a], starts[b]) }
	return slices.SortedStableFunc(slices.Values(paths), byStart)
}

func (r *Recording) inPieces() bool {
	return !slices.ContainsFunc(r.parts, func(p *part) bool { return p.piece == 0 })
}

type piece struct {
	capture.Source
	number int
	name   string
}

// joinedPieces reads pieces one after another, as the capture that would have been written without rotation.
type joinedPieces struct {
	// all is to be closed. pieces is those that are read, in order, and at is the position of the one being read.
	all    []capture.Source
	pieces []piece
	at     int
	// ready holds the records that Next returns before it reads more.
	ready []capture.Record

	// ends holds the ends of spans that may only mark where a piece stops, and endsFrom is that piece's position.
	ends     []*capture.Span
	endsFrom int
	// reach has, for each stream with an open span, the time that its samples have reached.
	reach map[int]int64
	bins  heldBins

	// end is that of the current piece, once it has been read.
	end        *capture.End
	incomplete bool
	damage     error
}

// joinPieces takes the source of each part. Of two copies of a piece, it reads the larger.
func joinPieces(parts []*part, sources []capture.Source) capture.Source {
	j := &joinedPieces{all: sources, reach: map[int]int64{}, bins: heldBins{}}
	for i, p := range parts {
		j.pieces = append(j.pieces, piece{sources[i], p.piece, p.name})
	}
	order := func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.Header().StartNs, b.Header().StartNs), cmp.Compare(a.number, b.number))
	}
	slices.SortStableFunc(j.pieces, func(a, b piece) int {
		_, sizeA := capture.Progress(a.Source)
		_, sizeB := capture.Progress(b.Source)
		return cmp.Or(order(a, b), cmp.Compare(sizeB, sizeA))
	})
	j.pieces = slices.CompactFunc(j.pieces, func(a, b piece) bool { return order(a, b) == 0 })
	return j
}

func (j *joinedPieces) Header() *capture.Header { return j.pieces[0].Header() }

// whole stands for all the pieces where their records are not needed.
func (j *joinedPieces) whole() capture.Source { return capture.Join(j.all...) }

// Defer implements capture.Defer.
func (j *joinedPieces) Defer() bool { return capture.Defer(j.whole()) }

// SkipEvents implements capture.SkipEvents.
func (j *joinedPieces) SkipEvents() { capture.SkipEvents(j.whole()) }

// Progress implements capture.Progress.
func (j *joinedPieces) Progress() (done, total int64) {
	for _, p := range j.pieces {
		pieceDone, pieceTotal := capture.Progress(p.Source)
		done, total = done+pieceDone, total+pieceTotal
	}
	return done, total
}

func (j *joinedPieces) Close() error { return j.whole().Close() }

func (j *joinedPieces) Next() (capture.Record, error) {
	for len(j.ready) == 0 {
		if j.at == len(j.pieces) {
			return nil, cmp.Or(j.damage, io.EOF)
		}
		switch record, err := j.pieces[j.at].Next(); {
		case err == nil:
			j.take(record)
		case errors.Is(err, capture.ErrDamaged):
			j.damage = cmp.Or(j.damage, err)
			j.endPiece()
		case errors.Is(err, io.EOF):
			j.endPiece()
		default:
			return nil, err
		}
	}
	next := j.ready[0]
	j.ready = slices.Delete(j.ready, 0, 1)
	return next, nil
}

func (j *joinedPieces) give(record capture.Record) { j.ready = append(j.ready, record) }

func (j *joinedPieces) note(warning bool, format string, args ...any) {
	j.give(&capture.Note{GPU: -1, Code: "pieces", Warning: warning, Text: fmt.Sprintf(format, args...)})
}

func (j *joinedPieces) take(record capture.Record) {
	switch r := record.(type) {
	case *capture.Note:
		if r.Code != notePiece {
			j.give(r)
		}
	case *capture.End:
		j.end = new(*r)
	case *capture.Span:
		j.takeSpan(r)
	case *capture.Samples:
		j.releaseEnds()
		if _, open := j.reach[r.Stream]; open {
			j.reach[r.Stream] = max(j.reach[r.Stream], j.Header().Timeline(r).Ns(r.LastTicks()))
		}
		j.give(r)
	case *capture.Bins:
		h := j.Header()
		shift := (j.pieces[j.at].Header().StartNs - h.StartNs + int64(h.Resolution)/2) / int64(h.Resolution)
		if earlier := j.bins.swap(r, shift); earlier != nil {
			j.give(earlier)
		}
	default:
		j.give(record)
	}
}

func (j *joinedPieces) takeSpan(s *capture.Span) {
	if !s.Begin {
		if j.endsFrom < j.at {
			j.releaseEnds()
		}
		end := *s
		end.Missing = slices.Clone(s.Missing)
		j.ends, j.endsFrom = append(j.ends, &end), j.at
		return
	}
	// A beginning that was made up lies no later than the end that was.
	continued := func(end *capture.Span) bool { return end.Stream == s.Stream && end.Missing == nil && s.Ns <= end.Ns }
	if i := slices.IndexFunc(j.ends, continued); i >= 0 && j.endsFrom < j.at {
		j.ends = slices.Delete(j.ends, i, i+1)
		return
	}
	sameGPU := func(end *capture.Span) bool {
		return j.Header().Streams[end.Stream].GPU == j.Header().Streams[s.Stream].GPU
	}
	for _, end := range j.ends {
		if sameGPU(end) {
			j.giveEnd(end)
		}
	}
	j.ends = slices.DeleteFunc(j.ends, sameGPU)
	j.reach[s.Stream] = s.Ns
	j.give(s)
}

func (j *joinedPieces) giveEnd(end *capture.Span) {
	delete(j.reach, end.Stream)
	j.give(end)
}

func (j *joinedPieces) releaseEnds() {
	for _, end := range j.ends {
		j.giveEnd(end)
	}
	j.ends = nil
}

func (j *joinedPieces) endPiece() {
	done := j.pieces[j.at]
	j.at++
	j.incomplete = j.incomplete || j.end == nil || !j.end.Complete
	if j.at == len(j.pieces) {
		j.releaseEnds()
		for _, bins := range j.bins.rest() {
			j.give(bins)
		}
		if j.end != nil {
			j.end.Complete = !j.incomplete
			j.give(j.end)
		}
		return
	}
	if j.end == nil {
		j.releaseEnds()
		for stream := range j.Header().Streams {
			if ns, open := j.reach[stream]; open {
				j.giveEnd(&capture.Span{Stream: stream, Ns: ns})
			}
		}
		j.note(true, "%s was cut short, as by a kill. The time until the next piece is not sampled.", done.name)
	}
	if missing := j.pieces[j.at].number - done.number - 1; missing > 0 {
		j.note(false, "The time between %s and %s is not sampled, for lack of %s.",
			done.name, j.pieces[j.at].name, text.Plural(missing, "piece"))
	}
	j.end = nil
}

// heldBins keeps back the latest record of each GPU and XCC, because the next piece may have the rest of its last bin.
type heldBins map[[2]int]*capture.Bins

// swap takes a record whose bins are to be moved on by shift. It returns the one before, unless they have been joined.
func (h heldBins) swap(b *capture.Bins, shift int64) *capture.Bins {
	lane := [2]int{b.GPU, b.XCC}
	earlier, held := h[lane], h[lane]
	if earlier != nil && sharesBin(earlier, b, shift) {
		earlier = nil
	} else {
		held = &capture.Bins{GPU: b.GPU, XCC: b.XCC}
		h[lane] = held
	}
	if held.Samples == 0 {
		held.FirstNs, held.LastNs = b.FirstNs, b.LastNs
	} else if b.Samples > 0 {
		held.FirstNs, held.LastNs = min(held.FirstNs, b.FirstNs), max(held.LastNs, b.LastNs)
	}
	held.Add(b.Counts)
	for i := range b.Streams {
		from := &b.Streams[i]
		at := slices.IndexFunc(held.Streams, func(s capture.BinnedStream) bool { return s.Stream == from.Stream })
		if at < 0 {
			at = len(held.Streams)
			held.Streams = append(held.Streams,
				capture.BinnedStream{Stream: from.Stream, Columns: make([][]uint64, len(from.Columns))})
		}
		appendBins(&held.Streams[at], from, shift)
	}
	return earlier
}

// sharesBin reports whether a record goes on with a bin that an earlier one has, or has no bins of its own.
func sharesBin(earlier, b *capture.Bins, shift int64) bool {
	empty := true
	for _, s := range b.Streams {
		empty = empty && len(s.Numbers) == 0
		if len(s.Numbers) > 0 && slices.ContainsFunc(earlier.Streams, func(old capture.BinnedStream) bool {
			return len(old.Numbers) > 0 && old.Numbers[len(old.Numbers)-1] >= s.Numbers[0]+shift
		}) {
			return true
		}
	}
	return empty
}

func appendBins(to, from *capture.BinnedStream, shift int64) {
	to.Merge(&from.Tally)
	for row, number := range from.Numbers {
		last := len(to.Numbers) - 1
		if last < 0 || to.Numbers[last] < number+shift {
			to.Numbers, last = append(to.Numbers, number+shift), last+1
			for c := range to.Columns {
				to.Columns[c] = append(to.Columns[c], 0)
			}
		}
		for c, column := range from.Columns {
			if c == capture.BinFlags {
				to.Columns[c][last] |= column[row]
			} else {
				to.Columns[c][last] += column[row]
			}
		}
	}
}

// rest returns the records that are held, in order.
func (h heldBins) rest() []*capture.Bins {
	return slices.SortedFunc(maps.Values(h), func(a, b *capture.Bins) int {
		return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(a.XCC, b.XCC))
	})
}
