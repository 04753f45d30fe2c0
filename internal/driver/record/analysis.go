package record

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
)

// liveAnalysis is the sink that decodes and sums each sample once, for all who need it while the recording runs:
// the monitor, the follower of kernels and the reduced captures. None of the first two can fail the recording.
type liveAnalysis struct {
	decoder *capture.Decoder
	// binner only prepares piece, which is a batch with its instances summed.
	binner *bins.Binner
	piece  bins.Piece
	now    func() int64

	// monitor serves the triggers, the viewers and the closing summary. It is nil if none of them is wanted.
	monitor *live.Monitor
	// follower works out the results of kernels and ranges, a second at a time. It is nil once it has failed.
	follower *kernels.Follower
	// reduced is the reduced captures, of which there may be none.
	reduced *destination
	// warn tells the user and the recording of a part of the analysis that has failed.
	warn func(capture.Note)
}

// newLiveAnalysis takes a header that is final. monitor may be nil.
func newLiveAnalysis(h *capture.Header, monitor *live.Monitor, reduced *destination, r *recorder) *liveAnalysis {
	a := &liveAnalysis{
		decoder: capture.NewDecoder(h), binner: bins.New(h, bins.Options{Every: time.Second, Detail: bins.XCC}, nil),
		now: r.Clock, monitor: monitor, reduced: reduced,
	}
	a.warn = func(note capture.Note) {
		r.console.notes(note)
		reduced.store(&note)
	}
	a.follower = kernels.NewFollower(bins.ReducedHeader(h, time.Second), func(results *capture.Results) error {
		a.reduced.store(results)
		return nil
	})
	return a
}

// Write takes records in order. The reduced captures get those that their quota has room for.
func (a *liveAnalysis) Write(records ...capture.Record) {
	if a.reduced.full() {
		a.analyse(records...)
	} else {
		a.reduced.withinQuota(records, a.analyse)
	}
}

func (a *liveAnalysis) analyse(records ...capture.Record) {
	if len(records) == 0 {
		a.reduced.store() // so that the files begin
	}
	for _, record := range records {
		if a.monitor != nil {
			_ = a.monitor.Write(record)
		}
		if !a.reduced.full() || !takesRoom(record) {
			a.reduced.store(record)
		}
		switch record := record.(type) {
		case *capture.Samples:
			_ = a.decoder.Decode(record, a.addBatch) // samples in memory cannot fail
		case *capture.Trace:
			a.follow(func(f *kernels.Follower) error { return f.Trace(record) })
		}
	}
}

func (a *liveAnalysis) addBatch(b *capture.Batch) error {
	a.binner.Prepare(&a.piece, b)
	if a.monitor != nil {
		_ = a.monitor.Add(b, &a.piece)
	}
	if !a.reduced.full() {
		a.reduced.each(func(files *write.Files) error { return files.AddPiece(b, &a.piece) })
	}
	a.follow(func(f *kernels.Follower) error { return f.Batch(b, &a.piece) })
	return nil
}

// follow calls the follower, unless that has failed. The samples are recorded all the same.
func (a *liveAnalysis) follow(call func(*kernels.Follower) error) {
	if a.follower == nil {
		return
	}
	if err := call(a.follower); err != nil {
		_ = a.follower.Close() // it has failed already
		a.follower = nil
		a.warn(capture.Note{GPU: -1, Code: capture.NoteEventsDropped, Warning: true,
			Text: fmt.Sprintf("the live results of kernels and ranges end here: %v", err)})
	}
}

// Flush gives the viewers a new snapshot, and the reduced captures what is ready.
func (a *liveAnalysis) Flush() {
	if a.monitor != nil {
		a.monitor.Tick(a.now())
	}
	a.follow((*kernels.Follower).Tick)
	a.reduced.Flush()
}

func (a *liveAnalysis) end(last []capture.Record) {
	a.follow((*kernels.Follower).Close)
	if a.monitor != nil {
		_ = cmp.Or(a.monitor.Write(last...), a.monitor.Close())
	}
	a.reduced.end(last)
}
