package write

import (
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/html"
	"github.com/rocspm/rocspm/internal/write/perfetto"
)

// Drawing is a kind of file that is drawn from a whole analysis.
type Drawing struct {
	MaxSpans int // the kernels and ranges that it has room for
	// Write takes the least number of rows that its tables, if it has any, should have room for.
	Write func(w io.Writer, r *analysis.Report, rows int) error
}

var (
	pageDrawing  = &Drawing{html.MaxSpans, html.Write}
	traceDrawing = &Drawing{perfetto.MaxSpans, func(w io.Writer, r *analysis.Report, _ int) error { return perfetto.Write(w, r) }}
)

// DrawingFor returns the drawing that the extension of a path names, or nil.
func DrawingFor(path string) *Drawing {
	return map[string]*Drawing{".html": pageDrawing, ".json": traceDrawing}[strings.ToLower(filepath.Ext(path))]
}

// drawn analyses the records as they come, and draws at the end. Its kernels and ranges have
// their times but no metrics, for which samples would have to be read a second time.
type drawn struct {
	*analysis.Analyser
	drawing *Drawing
	out     *outfile.File
	events  *kernels.Attributor
	summary *capture.Summary
}

func (d *Drawing) newBody(out *outfile.File, h *capture.Header, o Options) (body, error) {
	a, err := analysis.New(h, analysis.Options{Zoom: true})
	if err != nil {
		return nil, err
	}
	o.Events.MaxSpans = d.MaxSpans
	return &drawn{a, d, out, kernels.New(h, o.Events), capture.NewSummary(h)}, nil
}

func (d *drawn) Write(records ...capture.Record) error {
	d.summary.Add(records...)
	for _, record := range records {
		if t, ok := record.(*capture.Trace); ok {
			if err := d.events.Collect(t); err != nil {
				return err
			}
		}
	}
	return d.Analyser.Write(records...)
}

func (d *drawn) Close([]byte) error {
	defer d.events.Close()
	if err := d.Analyser.Close(); err != nil {
		return err
	}
	if err := d.events.Prepare(context.Background(), d.summary); err != nil {
		return err
	}
	c := d.Result(filepath.Base(d.out.Path()))
	if c.Events = d.events.Result(); len(c.Events.Kernels) > 0 {
		c.Events.Notes = append(c.Events.Notes, "For the metrics of kernels and ranges, save a .spm capture and give it to 'rocspm report'.")
	}
	if c.Empty() {
		c.Warn("empty", "There are no samples.")
	}
	return d.drawing.Write(d.out, analysis.Combine(c), 0)
}
