package write

import (
	"math"
	"path/filepath"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Draw writes a report to all the files from Reserve, or to none. Its tables, if it has any, have
// room for at least so many rows.
func (files *Files) Draw(r *analysis.Report, rows int) error {
	for _, f := range files.All {
		if err := f.draw(r, rows); err != nil {
			return files.giveUp(err)
		}
	}
	return files.batch.Publish()
}

func (f *File) draw(r *analysis.Report, rows int) error {
	if f.format.streams {
		return f.out.Close()
	}
	if err := f.format.draw(f.out, r, rows, 0); err != nil {
		return err
	}
	return f.out.Close()
}

// MaxSpans returns how many kernels and ranges every one of some drawings has room for.
func (files *Files) MaxSpans() int {
	if len(files.All) == 0 {
		return 0
	}
	spans := math.MaxInt
	for _, f := range files.All {
		spans = min(spans, f.format.maxSpans)
	}
	return spans
}

// drawing is a sink that analyses the records as they come, and draws at the end.
type drawing struct {
	*analysis.Analyser
	file *File
}

func newDrawing(f *File) (*drawing, error) {
	events := f.options.EventOptions()
	events.MaxSpans = f.format.maxSpans
	a, err := analysis.New(f.header, analysis.Options{
		Window: events.Window, Events: &events, Zoom: true, Overview: f.format.page,
		Coarse: f.format.page && f.options.Live, // or a recording would wait for it, and lose samples
	})
	return &drawing{a, f}, err
}

func (d *drawing) Close() error {
	if err := d.Analyser.Close(); err != nil {
		return err
	}
	c := d.Result(filepath.Base(d.file.Path()))
	if c.Empty() {
		c.Warn("empty", "There are no samples.")
	}
	return d.file.format.draw(d.file.out, analysis.Combine(c), 0, d.file.options.MaxSize)
}
