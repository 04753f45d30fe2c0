// Package replay turns captures into one Hive-partitioned Parquet dataset, with a file for each
// GPU of each capture:
//
//	DIR/host=NAME/gpu=N/20260102T030405Z-0123456789abcdef.parquet
//
// The folder holds nothing else, since some readers take every file in it for a table. What has to
// be known of a dataset is read from its parts.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Result says what Write did.
type Result struct {
	Captures []*Capture // without repeats
	Size     int64      // of the parts written
	// Written counts the new parts, and Removed and Kept those of other captures.
	Written, Removed, Kept int
}

// Names reports whether an output path stands for a dataset even when there is only one capture.
func Names(path string) bool {
	if strings.HasSuffix(path, "/") {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() || path == write.Stdout {
		return false
	}
	parts, _, _ := list(path)
	return len(parts) > 0 || write.CheckPath(path) != nil
}

// Write adds captures to the dataset in dir or, with o.Force, replaces the parts that it held.
// The new parts appear together at the end. After an error there is no Result and the dataset is as
// it was, except that a damaged capture gives its whole records and then its error.
func Write(ctx context.Context, dir string, inputs []string, o write.Options, progress func(done, total int64)) (*Result, error) {
	captures, err := survey(ctx, inputs, o.Shape.Warn)
	if err != nil {
		return nil, err
	}
	w := &writer{options: o, progress: progress}
	var headers []*capture.Header
	var names []string
	for _, c := range captures {
		headers = append(headers, c.Header)
		for _, device := range c.Header.Devices {
			names, w.total = append(names, c.partName(device.Index)), w.total+c.size
		}
	}
	if w.options.Shape.Dataset, err = table.NewDataset(o.Shape, headers...); err != nil {
		return nil, err
	}
	own := identity{Simulated: headers[0].Simulated, Table: w.options.Shape.Dataset.Describe(w.options.Shape)}
	if w.folder, err = openFolder(dir, own, names, o.Force); err != nil {
		return nil, err
	}
	defer w.folder.discard()

	var damage []error
	for _, c := range captures {
		if err := w.convert(ctx, c); errors.Is(err, capture.ErrDamaged) {
			damage = append(damage, fmt.Errorf("%w\nThe dataset holds only a part of %s, marked as incomplete", err, c.Path))
		} else if err != nil {
			return nil, fmt.Errorf("%w\nThe new files were discarded, and nothing was added to %s", err, dir)
		}
	}
	result := &Result{Captures: captures, Size: w.size, Written: len(names)}
	if result.Removed, result.Kept, err = w.folder.publish(); err != nil {
		return nil, err
	}
	return result, errors.Join(damage...)
}

type writer struct {
	options           write.Options
	folder            *folder
	progress          func(done, total int64)
	done, total, size int64
}

// convert makes a pass for each GPU, so that memory does not depend on their number. Each pass
// skips the samples of the others.
func (w *writer) convert(ctx context.Context, c *Capture) (damage error) {
	for _, device := range c.Header.Devices {
		err := w.convertPart(ctx, c, device.Index)
		if err != nil && !errors.Is(err, capture.ErrDamaged) {
			return err
		}
		damage, w.done = cmp.Or(damage, err), w.done+c.size
	}
	return damage
}

func (w *writer) convertPart(ctx context.Context, c *Capture, gpu int) error {
	whole, err := ingest.Open(c.Path)
	if err != nil {
		return err
	}
	defer whole.Close()
	if whole.Header().StartNs != c.Header.StartNs || whole.Header().Device(gpu) == nil {
		return fmt.Errorf("%s was replaced while it was being converted", c.Path)
	}
	src, o := newOneGPU(whole, gpu), w.options
	o.Extension, o.Force = ".parquet", true // the draft exists, and is empty
	if warn := o.Shape.Warn; warn != nil {
		o.Shape.Warn = func(warning string) { warn(fmt.Sprintf("GPU %d of %s: %s", gpu, c.Path, warning)) }
	}
	path, err := w.folder.draft(c.partName(gpu))
	if err != nil {
		return err
	}
	sink, err := write.Create(path, src.Header(), o)
	if err != nil {
		return err
	}
	_, err = capture.Copy(ctx, sink, src, func(*capture.Summary) {
		done, _ := capture.Progress(whole)
		w.progress(w.done+done, w.total)
	})
	err = cmp.Or(sink.Close(), err)
	w.size += sink.Size()
	return err
}
