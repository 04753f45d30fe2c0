package analysis

import "github.com/rocspm/rocspm/internal/capture"

// recordLog is what an analysis keeps of the records that need no place among the samples.
type recordLog struct {
	header  *capture.Header
	window  capture.Window
	summary *capture.Summary
	// times has the host's times. Those of the samples are added when the analysis is closed.
	times timeCheck
	// dispatches shows when kernels ran.
	dispatches dispatchLogs
}

func newRecordLog(h *capture.Header, window capture.Window) *recordLog {
	return &recordLog{
		header: h, window: window, summary: capture.NewSummary(h), times: newTimeCheck(), dispatches: dispatchLogs{},
	}
}

// add takes every record. It reads no data of samples.
func (l *recordLog) add(record capture.Record) {
	switch r := record.(type) {
	case *capture.Trace:
		l.dispatches.add(r.Kernels, l.window.Bounds(l.header))
	case *capture.Results:
		l.dispatches.addStored(r.Witnesses, l.window.Bounds(l.header))
	}
	l.times.addRecord(record)
	l.summary.Add(record)
}
