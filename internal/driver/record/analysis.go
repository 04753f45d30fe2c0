package record

import (
	"cmp"
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/follow"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/write"
)

// liveAnalysis is the sink that decodes and sums each sample once, for all who need it while the recording runs:
// the monitor, the follower of kernels and the reduced captures. Neither of the first two can fail the recording.
type liveAnalysis struct {
	decoder *bins.Decoder
	console *console
	now     func() int64

	// monitor serves the triggers, the viewers and the closing summary. It is nil if none of them is wanted.
	monitor *live.Monitor
	// follower measures the kernels and ranges, a second at a time. It is nil once it has failed.
	follower *follow.Follower
	// accounts is the sum of what the follower has measured, for the closing summary.
	accounts ledger.Ledger
	// steps finds the steps, for the closing summary and the reduced captures. It is nil if neither is wanted.
	steps *steps.Follower
	// reduced is the reduced captures, of which there may be none.
	reduced *destination
}

// newLiveAnalysis needs a header that is final. monitor may be nil.
func (r *recorder) newLiveAnalysis(
	h *capture.Header, monitor *live.Monitor, reduced *destination,
) (a *liveAnalysis, err error) {
	a = &liveAnalysis{
		decoder: bins.NewDecoder(h, capture.Window{}), console: r.console, now: r.Clock,
		monitor: monitor, reduced: reduced,
	}
	var output follow.Output
	if monitor != nil && r.summarizes() {
		output.Ledger = func(more *ledger.Ledger) error {
			a.accounts.Add(more)
			return nil
		}
	}
	if !a.reduced.empty() {
		output.Record = func(results *capture.Results) error {
			a.reduced.store(results)
			return nil
		}
	}
	if output.Ledger != nil || output.Record != nil {
		a.follower, err = follow.New(h, output)
		a.steps = steps.NewFollower(h)
	}
	if output.Record != nil {
		_ = a.steps.Log().Store() // An empty log cannot fail to be read.
	}
	return a, err
}

// Write takes records in order. The reduced captures get those that their quota has room for.
func (a *liveAnalysis) Write(records ...capture.Record) {
	if a.reduced.full() {
		a.analyse(records...)
	} else {
		a.reduced.withinQuota(records, a.analyse)
	}
	if a.reduced.isLeftBehind() {
		a.endFollower()
		a.reduced.endEarly()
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
		case *capture.Span:
			if a.follower != nil {
				a.follower.Span(record)
				a.steps.Span(record)
			}
		case *capture.Trace:
			a.follow(func(f *follow.Follower) error { return cmp.Or(f.Trace(record), a.steps.Trace(record)) })
		}
	}
}

func (a *liveAnalysis) addBatch(b *capture.Batch, piece *bins.Piece) error {
	if a.monitor != nil {
		_ = a.monitor.Add(b, piece)
	}
	if !a.reduced.full() {
		a.reduced.each(func(files *write.Files) error { return files.AddPiece(b, piece) })
	}
	a.follow(func(f *follow.Follower) error { return f.Batch(b, piece) })
	return nil
}

// follow calls the follower, if there is one. If that fails, the samples are recorded all the same.
func (a *liveAnalysis) follow(call func(*follow.Follower) error) {
	if a.follower == nil {
		return
	}
	if err := call(a.follower); err != nil {
		_ = a.follower.Close() // it has failed already
		a.follower = nil
		note := capture.Note{GPU: -1, Code: capture.NoteEventsDropped, Warning: true,
			Text: fmt.Sprintf("the live results of kernels and ranges end here: %v", err)}
		a.console.notes(note)
		a.reduced.store(&note)
	}
}

// Flush gives the viewers a new snapshot, and the reduced captures what is ready.
func (a *liveAnalysis) Flush() {
	if a.monitor != nil {
		a.monitor.Tick(a.now())
	}
	a.follow(func(f *follow.Follower) error { return cmp.Or(f.Tick(), a.storeSteps()) })
	a.reduced.Flush()
}

// storeSteps gives the reduced captures the steps that have been found since its last call.
func (a *liveAnalysis) storeSteps() error {
	records, err := a.steps.Log().Records()
	for _, record := range records {
		a.reduced.store(record)
	}
	return err
}

// endFollower outputs the last results of kernels and steps.
func (a *liveAnalysis) endFollower() {
	a.follow(func(f *follow.Follower) error { return cmp.Or(f.Close(), a.steps.Finish(), a.storeSteps()) })
	a.follower = nil
}

func (a *liveAnalysis) end(last []capture.Record) {
	a.endFollower()
	if a.monitor != nil {
		_ = cmp.Or(a.monitor.Write(last...), a.monitor.Close())
	}
	a.reduced.end(last)
}
