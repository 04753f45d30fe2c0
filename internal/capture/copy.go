package capture

import (
	"context"
	"errors"
	"io"
)

// runLength is how many stored samples Copy passes on at once, for a sink to work on in parallel.
const runLength = 64

// Copy writes the records of src to dst, until they end, one fails or ctx is done. It closes
// neither: close dst first. It returns the summary of the records that it read, and calls progress,
// if that is not nil, after each.
func Copy(ctx context.Context, dst Sink, src Source, progress func(*Summary)) (*Summary, error) {
	Defer(src)
	summary := NewSummary(src.Header())
	var stored [runLength]Samples
	run := make([]Record, 0, runLength)
	for {
		record, err := src.Next()
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			if failed := dst.Write(run...); failed != nil || errors.Is(err, io.EOF) {
				return summary, failed
			}
			return summary, err
		}
		summary.Add(record)
		s, lasts := record.(*Samples)
		lasts = lasts && s.Stored.From != nil
		if lasts {
			stored[len(run)].Set(s)
			record = &stored[len(run)]
		}
		run = append(run, record)
		if !lasts || len(run) == runLength {
			if err := dst.Write(run...); err != nil {
				return summary, err
			}
			run = run[:0]
		}
		if progress != nil {
			progress(summary)
		}
	}
}

// Defer asks a source to leave the data of its samples stored, and reports whether it will.
// Such a source is a file, which can be opened again for another pass.
func Defer(src Source) bool {
	d, ok := src.(interface{ Defer() bool })
	return ok && d.Defer()
}

// SkipEvents tells a source that its Trace records are not wanted. It may give them all the same.
func SkipEvents(src Source) {
	if s, ok := src.(interface{ SkipEvents() }); ok {
		s.SkipEvents()
	}
}

// Progress returns how many of its bytes a source has read. total is 0 if it is unknown.
func Progress(src Source) (done, total int64) {
	if p, ok := src.(interface{ Progress() (int64, int64) }); ok {
		return p.Progress()
	}
	return 0, 0
}
