package record

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Under --rotate the capture is written as pieces, which package replay joins. A piece is begun only when there are
// samples for it, so a long pause pushes no piece out of --keep. When a piece cannot be written, the recording goes
// on, and tries another.

const (
	// MinRotate is the shortest length of a piece.
	MinRotate = 100 * time.Millisecond
	// quietTime is how long after its last samples a piece that is due is closed, if no more come.
	quietTime = time.Second
	// A piece is tried so long after one could not be made. After one has failed in a write, the wait is --rotate
	// or longestRewrite, so that short pieces do not push good ones out of --keep.
	recreateTime, longestRewrite = time.Second, time.Minute
	// startMargin allows for a GPU whose span has begun, and has not been heard of yet.
	startMargin = 250 * time.Millisecond
	// leastPieceRoom is the room on the disk that a piece must have to be begun.
	leastPieceRoom = 4 * MinMaxSize
)

// rotation is the sink that writes the pieces. Its times are those of the recorder's clock.
type rotation struct {
	r       *recorder
	shelf   *shelf
	framing framing
	// origin is the start of some piece. A reduced piece begins a whole number of bins after it.
	origin int64

	// piece is nil between two pieces. writing is its files, for any goroutine.
	piece   *piece
	writing atomic.Pointer[outputs]
	// dueNs is when the piece is to end, fedNs when it last got samples, and retryNs when the next may be tried.
	dueNs, fedNs, retryNs int64
	// trouble is why samples are not being kept as the user asked, or nil. Any goroutine may read it.
	trouble atomic.Pointer[capture.Note]
	// gap tells the next piece of the samples that no piece has taken, or is nil.
	gap *capture.Note
	// written counts the pieces of this run, and lastPath names the latest.
	written  int
	lastPath atomic.Pointer[string]
}

// piece is one capture, from its creation to its end.
type piece struct {
	number int
	header *capture.Header
	files  *outputs
	to     *destination
	// reducer is nil unless the piece is reduced, and has been begun.
	reducer *liveAnalysis
	begun   bool
}

// newRotation creates the first piece, so that what can be refused is refused now. Nothing is removed yet.
func newRotation(r *recorder) (*rotation, error) {
	shelf, latest, err := readShelf(pieceNames(r.Outputs[0]), r.header.Host)
	if err != nil {
		return nil, err
	}
	s := &rotation{r: r, shelf: shelf, framing: framing{header: r.header, open: map[int]*openSpan{}}}
	if latest != nil {
		// After a restart the same command goes on with the same recording, unless the time of day has been set.
		same := *r.header
		same.WallOffsetNs = latest.WallOffsetNs
		if drift := same.WallOffsetNs - r.header.WallOffsetNs; max(drift, -drift) < int64(10*time.Millisecond) &&
			capture.SameRecording(latest, &same) {
			r.header.WallOffsetNs, s.origin = latest.WallOffsetNs, latest.StartNs
		}
	}
	return s, s.create()
}

// create makes the file of the next piece. It never replaces one.
func (s *rotation) create() error {
	export := s.r.Export
	export.Force = false
	for number := s.shelf.last + 1; ; number++ {
		p := &piece{number: number, header: new(*s.r.header)}
		var err error
		p.files, err = createOutputs([]string{s.shelf.names.path(number)}, recoveryPlan{}, p.header, export)
		if errors.Is(err, fs.ErrExist) || errors.Is(err, outfile.ErrBusy) {
			continue
		} else if err != nil {
			return err
		}
		if p.to = p.files.disk; p.to.empty() {
			p.to = p.files.reduced
		}
		s.piece = p
		s.lastPath.Store(new(p.files.capture.Path()))
		return nil
	}
}

// paths names the piece that is being written, or was last. Any goroutine may call it.
func (s *rotation) paths() []string { return []string{*s.lastPath.Load()} }

func (s *rotation) abort() {
	if s.piece != nil {
		s.piece.files.abort()
	}
}

func isWorthAPiece(record capture.Record) bool {
	trace, ok := record.(*capture.Trace)
	return isSamples(record) || ok && len(trace.Kernels)+len(trace.Markers) > 0
}

// Write keeps the end of each span apart from the samples before it, since a quota may put those off to the next piece.
func (s *rotation) Write(records ...capture.Record) {
	for len(records) > 0 {
		n := 1 + slices.IndexFunc(records[1:], isSpan)
		if n == 0 {
			n = len(records)
		}
		s.write(records[:n:n])
		records = records[n:]
	}
}

func isSpan(record capture.Record) bool {
	_, is := record.(*capture.Span)
	return is
}

// write gives records to the current piece, and those for which it has no room to the next.
func (s *rotation) write(records []capture.Record) {
	now := s.r.Clock()
	if slices.ContainsFunc(records, isWorthAPiece) {
		if s.fedNs = now; s.isOpen() && now >= s.dueNs {
			s.close(nil)
		}
		if !s.isOpen() && now >= s.retryNs {
			s.open(now)
		}
	}
	for s.isOpen() {
		p := s.piece
		records = p.to.quota.pass(records, func(fitting ...capture.Record) {
			p.store(fitting...)
			s.framing.add(fitting, now)
		})
		if !p.to.full() && p.to.failure.Load() == nil {
			return
		}
		took := p.to.summary.Samples > 0
		if s.close(nil); !took && now >= s.retryNs {
			s.fail(p.to.quota.why.Code, errors.New("a piece has no room for any samples"), recreateTime)
		}
		if now >= s.retryNs && len(records) > 0 {
			s.open(now)
		}
	}
	s.framing.add(records, now)
}

func (s *rotation) isOpen() bool { return s.piece != nil && s.piece.begun }

func (p *piece) store(records ...capture.Record) {
	if p.reducer != nil {
		p.reducer.analyse(records...)
	} else {
		p.to.store(records...)
	}
}

// open begins a piece, or else says why it cannot.
func (s *rotation) open(now int64) {
	fewer, err := s.makeRoom()
	if err != nil {
		s.fail(capture.NoteDiskLow, err, recreateTime)
		return
	}
	if s.piece == nil {
		_ = os.MkdirAll(filepath.Dir(s.r.Outputs[0]), 0o777) // in case it was removed; create tells of a failure
		err = s.create()
	}
	if err == nil {
		err = s.begin(now)
	}
	if err != nil {
		s.fail(capture.NoteOutputFailed, err, recreateTime)
		return
	}
	if s.dueNs += int64(s.r.Rotate); s.dueNs < now+int64(s.r.Rotate)/2 || s.dueNs > now+int64(s.r.Rotate) {
		s.dueNs = now + int64(s.r.Rotate)
	}
	if s.gap != nil {
		s.r.console.Notef("writing again, to %s", text.Line(s.piece.files.capture.Path()))
	}
	s.gap = nil
	s.setTrouble(fewer)
}

// makeRoom removes the pieces that the next one puts past --keep, and more if the disk has no room for it. It returns
// a note if it cannot keep just as many as were asked for.
func (s *rotation) makeRoom() (amiss *capture.Note, _ error) {
	keep := s.r.Keep
	if keep > 0 {
		s.shelf.forgetMissing()
		if err := s.shelf.removeOldest(keep - 1); err != nil {
			amiss = &capture.Note{Code: capture.NoteOutputFailed, Text: fmt.Sprintf(
				"there are more pieces than --keep allows, because rocspm cannot %v", err)}
		}
	}
	for {
		d, room := tightest(s.r.disks)
		if room >= leastPieceRoom {
			return amiss, nil
		}
		// The last piece stays, in case it is someone else who is filling the disk.
		if left := len(s.shelf.own); keep == 0 || left <= 1 || s.shelf.removeOldest(left-1) != nil {
			return nil, fmt.Errorf("the disk has no room for one, %s; free some space, or lower --keep", d.whyLow())
		}
		amiss = &capture.Note{Code: capture.NoteDiskLow, Text: "fewer pieces are kept than --keep asks, " + d.whyLow()}
	}
}

// begin gives the piece its start, and what it must know of the time before.
func (s *rotation) begin(now int64) (err error) {
	r, p := s.r, s.piece
	first, start := s.framing.beginning(now)
	if len(s.framing.open) < len(r.header.Devices) {
		start -= int64(startMargin)
	}
	start = max(start, r.header.StartNs)
	s.origin = cmp.Or(s.origin, start)
	if width := int64(r.Export.Resolution); width != 0 {
		start -= (start - s.origin) % width
	}
	start = max(start, s.origin)
	s.origin, p.header.StartNs = start, start
	if r.Export.Resolution != 0 {
		if p.reducer, err = r.newLiveAnalysis(p.header, nil, p.to); err != nil {
			return err
		}
	}
	p.to.quota, p.begun, s.shelf.last = newQuota(r.MaxSize, r.disks, p.header, p.to), true, p.number
	p.store(replay.PieceNote(p.number, filepath.Base(p.files.capture.Path())))
	if s.gap != nil {
		p.store(s.gap)
	}
	p.store(first...)
	s.writing.Store(p.files)
	return nil
}

// close ends the piece. last is the recording's own last records, or nil if it goes on.
func (s *rotation) close(last []capture.Record) {
	p, path := s.piece, s.piece.files.capture.Path()
	end := capture.End{Ns: s.r.Clock()}
	if n := len(last); n > 0 {
		last, end = last[:n-1], *last[n-1].(*capture.End)
	}
	end.Complete = !slices.ContainsFunc(p.to.summary.Notes, func(n capture.Note) bool {
		return n.Code == capture.NoteDeviceFailed || n.Code == capture.NoteCrashed
	})
	if p.to.summary.SummedSamples > 0 {
		p.store(new(summedNote(p.to.paths())))
	}
	if last = slices.Concat(last, s.framing.ending(), []capture.Record{&end}); p.reducer != nil {
		p.reducer.end(last)
		p.reducer.steps.Close()
	} else {
		p.to.end(last)
	}
	s.piece = nil
	s.writing.Store(nil)
	held := p.to.summary.Samples+p.to.summary.Kernels+p.to.summary.Markers > 0
	err := p.files.failure()
	if errors.Is(err, outfile.ErrDestroyed) {
		s.fail(capture.NoteOutputFailed, err, 0) // The disk works, so the next piece need not wait.
		return
	}
	if held {
		s.written++
		if _, err := os.Lstat(path); err == nil { // Otherwise someone has moved it away.
			s.shelf.own = append(s.shelf.own, p.number)
		}
	} else if s.shelf.names.ownHeader(p.number, s.shelf.host) != nil && os.Remove(path) == nil {
		s.shelf.last--
	}
	if err != nil {
		s.fail(capture.NoteOutputFailed, err, min(max(s.r.Rotate, recreateTime), longestRewrite))
	}
}

// fail says that no piece is being written, and puts off the next.
func (s *rotation) fail(code string, cause error, wait time.Duration) {
	why := analysis.OneLine(cause.Error())
	s.retryNs = s.r.Clock() + int64(wait)
	s.gap = &capture.Note{GPU: -1, Code: code, Warning: true, Text: "samples before this piece were not kept: " + why}
	s.setTrouble(&capture.Note{Code: code, Text: "no samples are kept until a piece can be written: " + why})
}

// setTrouble prints a trouble when it begins.
func (s *rotation) setTrouble(trouble *capture.Note) {
	if old := s.trouble.Swap(trouble); trouble != nil && (old == nil || *old != *trouble) {
		s.r.console.Warnf("%s", trouble.Text)
	}
}

// onOverflow is that of the consumer. Each piece that has summed samples gets a note of its own when it is closed.
func (s *rotation) onOverflow() capture.Record {
	s.r.console.notes(summedNote([]string{s.shelf.names.pattern()}))
	return &capture.Trace{}
}

// Flush also closes a piece that is due while nothing is sampled.
func (s *rotation) Flush() {
	switch now := s.r.Clock(); {
	case !s.isOpen():
	case now >= s.dueNs && now-s.fedNs > int64(quietTime):
		s.close(nil)
	case s.piece.reducer != nil:
		s.piece.reducer.Flush()
	}
}

func (s *rotation) end(last []capture.Record) {
	if s.isOpen() {
		s.close(last)
	}
	s.abort()
}

// finish tells the user of the pieces. It fails if the last samples are in none.
func (s *rotation) finish() error {
	if s.written > 0 {
		pattern := text.Line(s.shelf.names.pattern())
		s.r.console.Notef("wrote %s, and %s has %d in all; 'rocspm report %[2]s' reads them as one",
			text.Plural(s.written, "piece"), pattern, len(s.shelf.own))
	}
	if s.gap != nil {
		return errors.New(s.trouble.Load().Text)
	}
	return nil
}
