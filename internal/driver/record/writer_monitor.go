package record

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// startMonitor must come between create and open. A reduced capture decodes and sums every sample, and
// hardly waits for its disk, so the monitor borrows that work, unless a trigger needs the samples at once.
func (w *writer) startMonitor(h *capture.Header, triggers live.Triggers) (err error) {
	w.borrowing = w.outlet != nil && len(triggers.Conditions) == 0 && w.files.Lend(w.lend)
	if w.borrowing {
		w.monitor, err = live.NewBorrowing(h)
	} else {
		w.monitor, err = live.New(h, triggers)
	}
	return err
}

// monitoring reports whether there is a monitor that has seen every record.
func (w *writer) monitoring() bool { return w.monitor != nil && !w.gaveWay.Load() }

// hardPressed frees the monitor's CPU time for the samples, if it may.
func (w *writer) hardPressed() {
	if w.dispensable {
		w.gaveWay.Store(true)
	}
}

// writeFiles keeps a borrowing monitor in step with the file, record by record.
func (w *writer) writeFiles(records []capture.Record) (err error) {
	if !w.borrowing || len(records) == 0 {
		return w.files.Write(records...)
	}
	for _, record := range records {
		w.show(record)
		err = w.files.Write(record)
	}
	return err
}

func (w *writer) show(record capture.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.monitor.Write(record)
}

func (w *writer) lend(b *capture.Batch, piece *bins.Piece) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.monitor.Add(b, piece)
}
