package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/write"
)

// toDataset converts captures to one partitioned folder.
func (f *convertFlags) toDataset(ctx context.Context, inputs []string, stderr io.Writer) error {
	dir := f.outputs[0]
	if len(f.outputs) > 1 {
		return usagef("a dataset must be the only output: give one -o")
	}
	if write.CheckPath(dir) == nil && !strings.EqualFold(filepath.Ext(dir), ".parquet") {
		return usagef("several captures make a Parquet dataset, which -o %s cannot be: name a folder, or convert them one at a time", dir)
	}
	if err := f.finishTable(".parquet"); err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	writeEvents, release, err := f.datasetEvents(ctx, inputs, stderr)
	defer release()
	if err != nil {
		return err
	}
	line := term.NewProgress(stderr)
	warn := f.export.Shape.Warn
	f.export.Shape.Warn = func(warning string) {
		line.Clear()
		warn(text.Line(warning))
	}
	result, err := replay.Write(ctx, dir, inputs, f.export, func(done, total int64) { line.Bytes("Converting", done, total) })
	line.Clear()
	if result == nil {
		return err
	}
	var samples int64
	for _, c := range result.Captures {
		warnAbout(stderr, c.Path, c.Summary)
		samples += c.Summary.Samples
	}
	fmt.Fprintf(stderr, "Converted %s of %s to %s in %s (%s).\n", countSamples(samples, result.Captures[0].Header.Simulated),
		counted(len(result.Captures), "capture"), counted(result.Written, "file"), text.Line(dir), text.Bytes(result.Size))
	if result.Removed > 0 {
		fmt.Fprintf(stderr, "Removed %s of other captures.\n", counted(result.Removed, "file"))
	}
	if result.Kept > 0 {
		fmt.Fprintf(stderr, "The dataset also holds %s from earlier conversions.\n", counted(result.Kept, "file"))
	}
	return errors.Join(err, writeEvents(result))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return text.Count(int64(n)) + " " + noun
}
