package write

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/perfetto"
	"github.com/rocspm/rocspm/internal/write/table"
)

// addToStream begins a recording in a file that streams.
func (f *File) addToStream(h *capture.Header, o *Options) (*perfetto.Sink, error) {
	metrics, err := table.Definitions(h, o.Shape.Metrics)
	if err != nil {
		return nil, err
	}
	if f.stream == nil {
		f.stream = perfetto.NewStream(f.out)
	}
	return f.stream.Add(h, perfetto.Options{Every: o.Shape.Every, Metrics: metrics, Events: o.EventOptions()})
}

// Stream adds the recording that o.Events reopens to those files from Reserve that are made from records.
// Draw finishes them. Damage to the recording is for the caller to report, who has read it before.
func (files *Files) Stream(ctx context.Context, o Options) error {
	for _, f := range files.All {
		if !f.format.streams {
			continue
		}
		if err := f.replay(ctx, &o); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) replay(ctx context.Context, o *Options) error {
	src, err := o.Events.Reopen()
	if err != nil {
		return fmt.Errorf("%s needs the recording once more, so that cannot be a pipe: %w", f.Path(), err)
	}
	defer src.Close()
	sink, err := f.addToStream(src.Header(), o)
	if err != nil {
		return err
	}
	_, err = capture.Copy(ctx, sink, src, nil)
	closeErr := sink.CloseContext(ctx)
	if err == nil || errors.Is(err, capture.ErrDamaged) {
		return closeErr
	}
	return err
}
