package export

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/rocspm/rocspm/internal/capture"
)

// runLength is how many stored samples Copy passes on at once, for a sink to work on in parallel.
const runLength = 64

// Copy writes the records of src to dst, until they end, one fails or ctx is done. It closes
// neither: close dst first. It returns the summary of the records that it read, and calls progress,
// if that is not nil, after each.
func Copy(ctx context.Context, dst capture.Sink, src capture.Source, progress func(*capture.Summary)) (*capture.Summary, error) {
	Defer(src)
	summary := capture.NewSummary(src.Header())
	var stored [runLength]capture.Samples
	run := make([]capture.Record, 0, runLength)
	for {
		record, err := src.Next()
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return summary, cmp.Or(dst.Write(run...), err)
		}
		summary.Add(record)
		s, lasts := record.(*capture.Samples)
		if lasts = lasts && s.Stored.From != nil; lasts {
			stored[len(run)].Set(s)
			record = &stored[len(run)]
		}
		if run = append(run, record); !lasts || len(run) == runLength {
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
