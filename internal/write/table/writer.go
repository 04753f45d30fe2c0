package table

import (
	"cmp"
	"fmt"
	"math"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Output says where a table goes.
type Output struct {
	To     columnar.Output
	Format columnar.NewFormat
	// Whole is the summary of the recording, if a first pass has found it. An Arrow stream needs it
	// before the first row; without it, its metadata says nothing of loss.
	Whole *capture.Summary
	// Int64 is Options.Int64 for a table of events, which has no other options.
	Int64 bool
	// Relay, if it is not nil, is sent the samples of a Lossless table as they are decoded.
	Relay *credit.Relay
}

// rowSink commits rows to a Format, and leaves it open.
type rowSink interface {
	capture.Sink
	// Flush commits the rows that are finished, though they do not fill a group.
	Flush() error
}

// Writer is the sink of every table of counters.
type Writer struct {
	table   *Table
	out     columnar.Output
	file    *countingFormat
	rows    rowSink
	summary *capture.Summary
	bounds  capture.Bounds
	wanted  []capture.Record
	failed  bool
	// firstNs and lastNs bound all samples, once there is a window for them to miss.
	firstNs, lastNs int64
}

// NewWriter returns the sink that writes the table, given records that pass Header.Check.
// workers is as for ordered.Workers.
func (t *Table) NewWriter(out Output, workers int) (capture.Sink, error) {
	w := &Writer{table: t, out: out.To, summary: capture.NewSummary(t.header)}
	w.firstNs, w.lastNs = math.MaxInt64, math.MinInt64
	w.bounds = t.options.Window.Bounds(t.header)
	known := t.metadata(cmp.Or(out.Whole, w.summary))
	file, err := out.Format(out.To, t.Fields, known)
	if err != nil {
		return nil, err
	}
	if !t.options.Lossless() {
		file = &projection{Format: file, table: t, bounds: w.bounds}
	}
	w.file = &countingFormat{Format: file}
	switch {
	case t.options.binned():
		w.rows = newBinWriter(t, w.file, workers)
	case t.options.Detail == bins.XCC:
		w.rows = newSumWriter(t, w.file)
	default:
		w.rows = newSampleWriter(t, w.file, workers, out.Relay)
	}
	return w, nil
}

// Write takes records in order.
func (w *Writer) Write(records ...capture.Record) error {
	w.summary.Add(records...)
	w.wanted = w.wanted[:0]
	for _, record := range records {
		if w.wants(record) {
			w.wanted = append(w.wanted, record)
		}
	}
	err := w.rows.Write(w.wanted...)
	w.failed = w.failed || err != nil
	return err
}

// Flush writes the rows that are finished, though they do not fill a group.
func (w *Writer) Flush() error {
	err := w.rows.Flush()
	w.failed = w.failed || err != nil
	return err
}

// wants reports whether a record may add to the table. It reads no sample.
func (w *Writer) wants(record capture.Record) bool {
	t := w.table
	s, ok := record.(*capture.Samples)
	if !ok || t.options.Window.Whole() {
		return true
	}
	line := t.header.Timeline(s)
	first, last := line.Ns(s.StartTicks), line.Ns(s.LastTicks())
	w.firstNs, w.lastNs = min(w.firstNs, first), max(w.lastNs, last)
	return last > w.bounds.FromNs && first <= w.bounds.ToNs
}

// Close finishes the table, and leaves its output open.
func (w *Writer) Close() error {
	rowsErr := w.rows.Close()
	w.warn()
	metadata := w.table.metadata(w.summary)
	metadata.Truncated = w.failed || rowsErr != nil
	fileErr := w.file.Close(metadata) // says what became of the file
	return cmp.Or(fileErr, rowsErr)
}

// warn tells what the reader of the finished table should know.
func (w *Writer) warn() {
	t := w.table
	if t.options.Warn == nil {
		return
	}
	if t.rows == 0 && w.firstNs <= w.lastNs {
		t.options.Warn(fmt.Sprintf(
			"no sample lies in the time range. The samples run from %s to %s after the start of the recording.",
			text.Duration(w.firstNs-t.header.StartNs), text.Duration(w.lastNs-t.header.StartNs)))
	}
	if t.late > 0 {
		t.options.Warn(text.Count(t.late) + " samples came too far behind those of other XCCs, " +
			"and count in a later bin than their own, which has flag 16. " +
			"Totals are exact. A longer --every, or --detail xcc, avoids this.")
	}
}
