package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
)

// writer gives the records of all GPUs to the monitor and the ring at once, and to the files through
// an outlet, so that no caller waits for an output. Any goroutine may call it.
type writer struct {
	console *console
	ready   chan struct{} // closed by open or abort
	stopped chan struct{} // closed when the recording has to end for an output's sake
	stop    func()

	// These are set before ready is closed.
	files       *write.Files
	filesHeader *capture.Header
	ring        *ring   // may be nil
	outlet      *outlet // nil without files, and if they get only the ring's last seconds
	disks       []*disk
	quota       *quota        // the outlet's
	monitor     *live.Monitor // may be nil; it cannot fail the recording
	borrowing   bool          // the monitor follows the file, behind the outlet
	dispensable bool          // the monitor gives way when a GPU's samples pile up

	samples, lost atomic.Int64 // as in summary
	writing       stopwatch
	warnOfSums    sync.Once
	closing       atomic.Bool
	gaveWay       atomic.Bool // the monitor gets no more records

	mu      sync.Mutex
	wanted  bool             // records are
	summary *capture.Summary // of what the files have been given; the outlet's, if there is one
}

func newWriter(console *console) *writer {
	w := &writer{console: console, ready: make(chan struct{}), stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	return w
}

func (w *writer) create(h *capture.Header, c *Config) (err error) {
	for _, folder := range c.Folders {
		if err := os.MkdirAll(folder, 0o777); err != nil { // which lets ranks race
			return fmt.Errorf("cannot create the folder for the output: %w; choose another with -o or -d", err)
		}
	}
	w.disks = disksOf(c.Outputs)
	w.filesHeader = h
	if c.onlyRing() {
		w.filesHeader = new(*h)
	}
	if c.Ring > 0 {
		size := cmp.Or(c.RingSize, DefaultRingSize*int64(len(h.Devices)))
		if w.ring, err = newRing(h, c.Ring, size); err != nil {
			return err
		}
	}
	if w.files, err = write.CreateAll(c.Outputs, w.filesHeader, c.Export); err != nil {
		return err
	}
	if !c.onlyRing() && len(c.Outputs) > 0 {
		w.quota = newQuota(c.MaxSize, w.disks, h, w.files)
		// It is never unmapped, since after a panic or a stall a GPU may still be delivering.
		raw, err := mapMemory(max(rawBudget, 3*c.SPM.BufferSize), "samples", "--buffer-size")
		if err != nil {
			return err
		}
		w.outlet = newOutlet(newQueue(h, raw), w.storeWithinQuota, w.flush)
	}
	return nil
}

// abort removes the files, and lets waiting callers go.
func (w *writer) abort() {
	if w.files != nil {
		w.files.Abort()
	}
	if w.ring != nil {
		_ = w.ring.Close() // it holds nothing
	}
	close(w.ready)
}

// open lets records through, after the notes that have been printed so far.
func (w *writer) open(h *capture.Header, notes []capture.Note) {
	w.summary, w.wanted = capture.NewSummary(h), true
	for _, note := range notes {
		w.send(&note)
	}
	if w.outlet != nil {
		w.outlet.start()
	}
	close(w.ready)
}

func (w *writer) write(records ...capture.Record) {
	<-w.ready
	w.send(records...)
}

// note prints a note and keeps it in the recording.
func (w *writer) note(note capture.Note) {
	w.console.notes(note)
	w.write(&note)
}

func (w *writer) send(records ...capture.Record) {
	if !w.follow(records...) || w.outlet == nil || !w.outlet.add(records) {
		return
	}
	w.warnOfSums.Do(func() {
		note := capture.Note{GPU: -1, Code: capture.NoteSummed, Warning: true, Text: "an output fell behind, so " +
			"samples were summed until it caught up: totals are exact, but those with flag 64 share their sums " +
			"evenly; for every sample, use a longer --interval, fewer counters, or a faster disk and .spm output"}
		w.console.notes(note)
		w.send(&note)
	})
}

// follow gives records to all that is in memory, and reports whether they are still wanted.
func (w *writer) follow(records ...capture.Record) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.wanted {
		return false
	}
	if w.outlet == nil {
		w.count(records)
	}
	var observing sync.WaitGroup
	defer observing.Wait()
	if w.monitoring() && !w.borrowing {
		observing.Go(func() {
			defer crash.Guard()
			_ = w.monitor.Write(records...)
		})
	}
	if w.ring != nil {
		_ = w.ring.Write(records...) // memory does not fail, and a snapshot checks the records again
	}
	return true
}

func (w *writer) count(records []capture.Record) {
	w.summary.Add(records...)
	w.samples.Store(w.summary.Samples)
	w.lost.Store(w.summary.LostSamples)
}

// storeWithinQuota is the outlet's way to the files.
func (w *writer) storeWithinQuota(records ...capture.Record) {
	wasFull := w.quota.why != nil
	w.quota.pass(records, w.store)
	if why := w.quota.why; why != nil && !wasFull {
		w.console.notes(*why)
		w.follow(why)
		w.store(why)
		w.stop()
	}
}

func (w *writer) store(records ...capture.Record) {
	defer w.writing.start()()
	w.count(records)
	if w.writeFiles(records) != nil || w.files.Err() != nil {
		w.stop()
	}
}

func (w *writer) flush() {
	defer w.writing.start()()
	if w.files.Flush() != nil {
		w.stop()
	}
}

// pulse publishes what has come of the records so far.
func (w *writer) pulse() {
	if w.outlet != nil {
		w.outlet.nudge()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wanted && w.monitoring() {
		w.monitor.Tick(sys.BootNs())
	}
}

// hurry gives up the samples that still wait for the files, which then count as lost.
func (w *writer) hurry() {
	if w.outlet != nil {
		w.outlet.hurried.Store(true)
	}
}

// close ends the recording in every file that can still take it, and returns what it came to.
// It leaves the ring open.
func (w *writer) close(end capture.End) (*capture.Summary, error) {
	if w.closing.Swap(true) || w.summary == nil {
		return nil, errors.New("the outputs were closed after an internal error")
	}
	var last []capture.Record
	if w.outlet != nil {
		w.outlet.finish()
	}
	if err := w.files.Err(); err != nil {
		end.Complete = false
		why := fmt.Sprintf("the recording stopped early: %v", err)
		last = append(last, &capture.Note{GPU: -1, Code: capture.NoteOutputFailed, Warning: true, Text: why})
	}
	last = append(last, &end)
	w.follow(last...)
	w.mu.Lock()
	w.wanted = false
	w.mu.Unlock()
	if w.outlet != nil {
		w.store(last...)
	}
	defer w.writing.start()()
	if w.ring == nil || w.outlet != nil {
		return w.summary, w.files.Close()
	}
	return w.summary, w.snapshot(w.files, w.filesHeader)
}

// snapshot writes the ring to files that were created with h, and closes them.
func (w *writer) snapshot(to *write.Files, h *capture.Header, extra ...capture.Record) error {
	held, err := w.ring.Snapshot(to, h, extra...)
	closeErr := to.Close()
	if err := cmp.Or(closeErr, err); err != nil {
		return err
	}
	for _, note := range held.Notes {
		if note.Code == capture.NoteRingShort {
			w.console.notes(note)
		}
	}
	return nil
}
