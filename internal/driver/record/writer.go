package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
)

// writer gives the records of all GPUs to the files, or to the ring. Any goroutine may call it.
// While an output stalls, so do its callers, and the GPUs lose samples instead of piling them up.
type writer struct {
	console *console
	ready   chan struct{} // closed by open or abort
	stopped chan struct{} // closed when the recording has to end for an output's sake
	stop    func()

	// These are set before ready is closed.
	files       *write.Files
	filesHeader *capture.Header
	ring        *ring // nil unless the files get only the last seconds
	disks       []*disk
	quota       *quota        // nil with a ring, and without files
	monitor     *live.Monitor // may be nil; it cannot fail the recording

	samples, lost atomic.Int64 // for those who must not wait for mu
	busySince     atomic.Int64 // when the call that holds mu began; 0 if none does

	mu      sync.Mutex
	summary *capture.Summary // nil when records are not wanted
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
	if c.Ring > 0 {
		w.filesHeader = new(*h)
		size := cmp.Or(c.RingSize, DefaultRingSize*int64(len(h.Devices)))
		if w.ring, err = newRing(h, c.Ring, size); err != nil {
			return err
		}
	}
	if w.files, err = write.CreateAll(c.Outputs, w.filesHeader, c.Export); err != nil {
		return err
	}
	if c.Ring == 0 && len(c.Outputs) > 0 {
		w.quota = newQuota(c.MaxSize, w.disks, h, w.files)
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
	var records []capture.Record
	for _, note := range notes {
		records = append(records, &note)
	}
	w.mu.Lock()
	w.summary = capture.NewSummary(h)
	close(w.ready)
	go func() { // the caller has signals to attend to, whatever the disk does
		defer crash.Guard()
		defer w.mu.Unlock()
		w.send(records...)
	}()
}

func (w *writer) write(records ...capture.Record) {
	<-w.ready
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.quota == nil || w.summary == nil {
		w.send(records...)
		return
	}
	wasFull := w.quota.why != nil
	w.quota.pass(records, w.send)
	if why := w.quota.why; why != nil && !wasFull {
		w.console.notes(*why)
		w.send(why)
		w.stop()
	}
}

// note prints a note and keeps it in the recording.
func (w *writer) note(note capture.Note) {
	w.console.notes(note)
	w.write(&note)
}

func (w *writer) send(records ...capture.Record) {
	if w.summary == nil {
		return
	}
	w.busySince.Store(sys.BootNs())
	defer w.busySince.Store(0)
	w.summary.Add(records...)
	w.samples.Store(w.summary.Samples)
	w.lost.Store(w.summary.LostSamples)
	var observing sync.WaitGroup
	defer observing.Wait()
	if w.monitor != nil {
		observing.Go(func() {
			defer crash.Guard()
			_ = w.monitor.Write(records...)
		})
	}
	if w.ring != nil {
		_ = w.ring.Write(records...) // memory does not fail, and a snapshot checks the records again
	} else if w.files.Write(records...) != nil || w.files.Err() != nil {
		w.stop()
	}
}

// pulse publishes what has come of the records so far.
func (w *writer) pulse() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.summary == nil {
		return
	}
	if w.monitor != nil {
		w.monitor.Tick(sys.BootNs())
	}
	w.busySince.Store(sys.BootNs())
	defer w.busySince.Store(0)
	if w.ring == nil && w.files.Flush() != nil {
		w.stop()
	}
}

// stalled is how long the current write has taken.
func (w *writer) stalled() time.Duration {
	if since := w.busySince.Load(); since != 0 {
		return time.Duration(sys.BootNs() - since)
	}
	return 0
}

// close ends the recording in every file that can still take it, and returns what it came to.
func (w *writer) close(end capture.End) (*capture.Summary, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.summary == nil {
		return nil, errors.New("the outputs were closed after an internal error")
	}
	if err := w.files.Err(); err != nil {
		end.Complete = false
		why := fmt.Sprintf("the recording stopped early: %v", err)
		w.send(&capture.Note{GPU: -1, Code: capture.NoteOutputFailed, Warning: true, Text: why})
	}
	w.send(&end)
	summary := w.summary
	w.summary = nil
	w.busySince.Store(sys.BootNs())
	defer w.busySince.Store(0)
	if w.ring == nil {
		return summary, w.files.Close()
	}
	return summary, errors.Join(w.snapshot(w.files, w.filesHeader), w.ring.Close())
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
