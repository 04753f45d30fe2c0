package recorder

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/boottime"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/export"
)

// writer gives the records of all GPUs to all outputs. Any goroutine may call it. While an output
// stalls, so do its callers, and the GPUs lose samples instead of piling them up.
type writer struct {
	console *console
	ready   chan struct{} // closed by open or abort
	stopped chan struct{} // closed when the recording has to end for an output's sake
	stop    func()

	samples, lost atomic.Int64 // for those who must not wait for mu
	busySince     atomic.Int64 // when the call that holds mu began; 0 if none does

	mu      sync.Mutex
	outputs []*output
	summary *capture.Summary // nil when records are not wanted
}

type output struct {
	path string
	sink export.Sink
	err  error
}

func newWriter(console *console) *writer {
	w := &writer{console: console, ready: make(chan struct{}), stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	return w
}

func (w *writer) create(h *capture.Header, paths []string, options export.Options) error {
	w.summary = capture.NewSummary(h)
	for _, path := range paths {
		sink, err := export.Create(path, h, options)
		if err != nil {
			return err
		}
		w.outputs = append(w.outputs, &output{path: path, sink: sink})
	}
	return nil
}

// abort removes the outputs, and lets waiting callers go.
func (w *writer) abort() {
	for _, o := range w.outputs {
		o.sink.Abort()
	}
	w.summary = nil
	close(w.ready)
}

// open lets records through, after the notes that have been printed so far.
func (w *writer) open(notes []capture.Note) {
	var records []capture.Record
	for _, note := range notes {
		records = append(records, &note)
	}
	w.mu.Lock()
	close(w.ready)
	go func() { // the caller has signals to attend to, whatever the disk does
		defer w.mu.Unlock()
		w.send(records)
	}()
}

func (w *writer) write(records ...capture.Record) {
	<-w.ready
	w.mu.Lock()
	defer w.mu.Unlock()
	w.send(records)
}

// note prints a note and keeps it in the recording.
func (w *writer) note(note capture.Note) {
	w.console.notes(note)
	w.write(&note)
}

func (w *writer) send(records []capture.Record) {
	if w.summary == nil {
		return
	}
	w.busySince.Store(boottime.Now())
	defer w.busySince.Store(0)
	w.summary.Add(records...)
	w.samples.Store(w.summary.Samples)
	w.lost.Store(w.summary.LostSamples)
	for _, o := range w.outputs {
		if o.err != nil {
			continue
		}
		if o.err = o.sink.Write(records...); o.err != nil {
			w.stop()
		}
	}
}

// stalled is how long the current write has taken.
func (w *writer) stalled() time.Duration {
	if since := w.busySince.Load(); since != 0 {
		return time.Duration(boottime.Now() - since)
	}
	return 0
}

// size is the bytes in the largest output.
func (w *writer) size() (size int64) {
	for _, o := range w.outputs {
		size = max(size, o.sink.Size())
	}
	return size
}

// close ends the recording in every output that can still take it, and returns what it came to.
func (w *writer) close(end capture.End) (*capture.Summary, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.outputs {
		if o.err != nil {
			end.Complete = false
			w.send([]capture.Record{&capture.Note{
				GPU: -1, Code: "output_failed", Warning: true, Text: fmt.Sprintf("the recording stopped early: %v", o.err),
			}})
		}
	}
	w.send([]capture.Record{&end})
	w.busySince.Store(boottime.Now())
	defer w.busySince.Store(0)
	var errs []error
	for _, o := range w.outputs {
		errs = append(errs, o.sink.Close()) // it repeats the error of a Write
	}
	summary := w.summary
	w.summary = nil
	return summary, errors.Join(errs...)
}
