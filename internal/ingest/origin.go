package ingest

import (
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// OriginOf reads a trace to its end, to learn where and when it was made.
func OriginOf(ctx context.Context, path string) (origin *trace.Origin, err error) {
	join := trace.NewJoin(ctx, &capture.Header{}, &capture.Summary{}, nil, func(*capture.Trace) error { return nil })
	defer join.Close()
	err = join.Read(trace.Request{Path: path, Kernels: true, Markers: true}, func(f *trace.File) error {
		err := readTrace(ctx, f)
		origin = f.Origin()
		return err
	})
	return origin, err
}
