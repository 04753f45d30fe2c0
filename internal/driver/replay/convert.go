package replay

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/table"
)

// Convert turns one capture into files, or any number into a dataset.
type Convert struct {
	Console
	Inputs  []string
	Outputs []string // at least one
	Events  Events
	Step    string        // as in a Report
	Write   write.Options // Run sets those that follow from the other fields
}

// Run does the conversion.
func (c Convert) Run() error {
	var err error
	if c.Write.Events, err = c.Events.options(); err != nil {
		return err
	}
	if c.Write.Step, err = pattern("--step", c.Step); err != nil {
		return err
	} else if c.Step != "" && c.Write.Only != table.Steps {
		return usage.Errorf("--step chooses the rows of --table steps, so give that too")
	}
	c.Write.Inputs = slices.Concat(c.Inputs, c.Events.paths())
	c.Write.Stdout = c.Stdout
	defer write.SpillBeside(c.Outputs)()
	pieces := piecesInOrder(c.Inputs)
	if pieces != nil {
		c.Inputs = pieces
	}
	if len(c.Inputs) > 1 && pieces == nil && !c.onlyStreams() || slices.ContainsFunc(c.Outputs, namesDataset) {
		if c.Write.Only != "" || c.Write.TimesOnly {
			return usage.Errorf("--table and --times-only take one capture and write files, not a dataset")
		}
		return c.toDataset()
	}
	if err := c.checkFiles(); err != nil {
		return err
	}
	if err := c.chooseTraces(); err != nil {
		return err
	}
	return c.toFiles(c.Inputs[0])
}

func (c *Convert) checkFiles() error {
	if err := cmp.Or(c.checkOutputs(c.Outputs), c.checkOnly()); err != nil {
		return err
	}
	for _, output := range c.Outputs {
		switch err := write.CheckPath(output); {
		case err != nil && filepath.Ext(output) == "":
			return usage.Errorf("%w, or with / for a dataset", err)
		case err != nil:
			return usage.Errorf("%w", err)
		}
	}
	if err := c.Write.CheckResolution(c.Outputs...); err != nil {
		return err
	}
	asked := !c.Write.Events.Imported.Empty() && c.Write.Resolution == 0 || c.Write.Events.Filter != nil
	if asked && c.Write.Only == "" && !slices.ContainsFunc(c.Outputs, write.ShowsEvents) {
		return usage.Errorf("kernels and ranges go beside a .parquet, .arrow or .csv output " +
			"or into a .html, .pftrace or .json one, and there is none")
	}
	if c.Write.Only != "" {
		return nil
	}
	return write.CheckShape(c.Write.Shape, c.Outputs...)
}

// checkOutputs refuses an output that is given twice, and a stream that would go to a terminal.
func (c *Console) checkOutputs(outputs []string) error {
	for i, output := range outputs {
		switch {
		case slices.Contains(outputs[:i], output):
			return usage.Errorf("-o %s is given twice", output)
		case output == write.Stdout && term.IsTerminal(c.Stdout):
			return usage.Errorf("-o - writes a binary Arrow stream: pipe it into a program, or name a file")
		}
	}
	return nil
}

// checkOnly refuses what does not suit a table of events that is written by itself.
func (c *Convert) checkOnly() error {
	shape := c.Write.Shape
	shape.Window, shape.Metrics = capture.Window{}, nil
	switch only := c.Write.Only; {
	case only == "":
	case slices.ContainsFunc(c.Outputs, func(path string) bool { return !write.IsTable(path) }):
		return usage.Errorf("--table %s writes a table: name an output that ends in .parquet, .arrow or .csv", only)
	case !shape.Lossless():
		return usage.Errorf(
			"--detail, --every, --columns and --layout shape the table of samples, not that of %s", only)
	}
	return nil
}

// toFiles converts one capture, or the pieces of which it is the first, to every output. All that can be refused is,
// before a pipe is read past its header.
func (c *Convert) toFiles(input string) error {
	src, err := ingest.Open(input)
	if err != nil {
		return err
	}
	defer src.Close()
	h, events := src.Header(), &c.Write.Events
	if err := events.Check(h); err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	if only := c.Write.Only; h.Reduced() && only != "" && only != table.Steps {
		return fmt.Errorf("%s is a reduced capture, which has only the sums of its %s: "+
			"'rocspm report' lists those", input, only)
	}
	if h.Reduced() && c.Step != "" {
		return fmt.Errorf(
			"%s: --step needs each dispatch, and a reduced capture has only the steps that were found", input)
	}
	var recordings Recordings
	defer func() { recordings.Close() }()
	if c.rereads(input) {
		events.Reopen = func() (capture.Source, error) { return recordings[0].open() }
		if !events.Imported.Empty() || c.Write.Only == "" && slices.Contains(c.Outputs, write.Stdout) {
			c.Write.Whole = capture.NewSummary(h)
		}
	}
	files, err := write.CreateAll(c.Outputs, h, c.Write)
	if err != nil {
		return err
	}
	for _, warning := range files.Warnings() {
		c.notes().Warnf("%s.", warning)
	}
	if !c.Write.Shape.Window.Whole() && slices.ContainsFunc(c.Outputs, write.IsCapture) {
		c.notes().Warnf("--from and --to do not cut a .spm output: a capture always holds the whole recording.")
	}

	ctx, stop := c.UntilSignal()
	defer stop()
	if events.Reopen != nil {
		if len(c.Inputs) > 1 {
			recordings, err = OpenRecordings(ctx, c.Inputs, nil)
		} else {
			err = recordings.add(ctx, input, src, ingest.Open)
		}
		if err != nil {
			return files.GiveUp(err)
		}
		if len(recordings) > 1 {
			files.Abort()
			return usage.Errorf("-o - takes one recording: convert each by itself, or name a Parquet dataset")
		}
		if src, err = events.Reopen(); err != nil {
			return files.GiveUp(err)
		}
		defer src.Close()
	}
	// Trace files are read before any sample, so that a bad one leaves every output as it was.
	if src, err = c.firstPass(ctx, files, src); err != nil {
		files.Abort()
		return err
	}
	if events.Reopen != nil {
		files.ReadEventsApart(ctx, events.Reopen)
	}
	summary, cause := c.fill(ctx, files, src, recordings)
	if _, partial := src.(*excerpt); partial {
		summary = c.Write.Whole
	}
	if err := files.Finish(ctx, cause); err != nil {
		return err
	}
	c.warnAbout(input, summary)
	for _, n := range files.EventFindings() {
		c.notes().Warnf("GPU %d: %s", n.GPU, n.Text)
	}
	if h.Reduced() && summary.Kernels+summary.Markers > 0 && c.Write.Only == "" &&
		slices.ContainsFunc(c.Outputs, write.IsTable) {
		c.notes().Notef("No table lists its dispatches. 'rocspm report --format json' has its kernels and ranges.")
	}
	c.announce(files, countSamples(summary.Samples, h.Simulated), h.Reduced())
	return nil
}

// rereads reports whether the input is to be read more than once. Only a pipe whose records can go straight
// through, to streams and full captures, is not.
func (c *Convert) rereads(input string) bool {
	needsTwoPasses := func(path string) bool {
		return write.IsDrawing(path) || write.IsTable(path) && !write.IsStream(path)
	}
	return len(c.Inputs) > 1 || !ingest.IsStream(input) || slices.ContainsFunc(c.Outputs, needsTwoPasses) ||
		c.Write.Resolution != 0 || !c.Write.Events.Imported.Empty() || c.Write.Only != ""
}

// firstPass sums up the capture, if that is needed before its rows: for a stream's metadata, and to
// tell whether trace files belong to it. It then reads those. It returns the source of the rows, which is src or an
// excerpt of it.
func (c *Convert) firstPass(ctx context.Context, files *write.Files, src capture.Source) (capture.Source, error) {
	if c.Write.Whole == nil {
		return src, nil
	}
	window := c.Write.Shape.Window
	oneFullCapture := len(c.Inputs) == 1 && !src.Header().Reduced() && capture.Defer(src)
	if oneFullCapture && c.onlyStreams() && c.Write.Only == "" && !window.Whole() {
		rows, whole, err := newExcerpt(ctx, src, window)
		*c.Write.Whole = *whole
		return rows, err
	}
	again, err := c.Write.Events.Reopen()
	if err != nil {
		return nil, err
	}
	defer again.Close()
	whole, err := capture.Copy(ctx, capture.Discard, again, nil)
	if capture.UnlessDamage(err) != nil {
		return nil, err
	}
	*c.Write.Whole = *whole
	notes, err := files.Import(ctx, whole)
	c.tell(notes)
	return src, err
}

// onlyStreams reports whether standard output is the only output.
func (c *Convert) onlyStreams() bool { return slices.Equal(c.Outputs, []string{write.Stdout}) }

// fill gives the records to the captures and tables, and then draws the pages and traces.
func (c *Convert) fill(
	ctx context.Context, files *write.Files, src capture.Source, recordings Recordings,
) (*capture.Summary, error) {
	line := term.NewProgress(c.Stderr)
	summary, err := capture.Copy(ctx, files, src, func(*capture.Summary) {
		done, total := capture.Progress(src)
		line.Bytes("Converting", done, total)
	})
	line.Clear()
	if len(files.Drawings()) == 0 || capture.UnlessDamage(err) != nil {
		return summary, err
	}
	shape := &c.Write.Shape
	rendering := Rendering{
		Run: recordings, Events: c.Write.Events, Filter: job.Filter{Kernel: c.Events.Filter},
		Window: shape.Window, Metrics: shape.Metrics, Every: shape.Every, Progress: line, Flags: c.flags(),
	}
	rendered, renderErr := rendering.Render(ctx, files.Drawings()...)
	if renderErr != nil {
		return summary, renderErr
	}
	return summary, cmp.Or(err, rendered.Damage)
}

func (c *Convert) announce(files *write.Files, samples string, reduced bool) {
	for _, f := range files.All {
		verb := "Wrote"
		if write.IsTable(f.Path()) && (!c.Write.Shape.Lossless() || reduced) ||
			write.IsCapture(f.Path()) && c.Write.Resolution != 0 {
			verb = "Reduced"
		}
		fmt.Fprintf(c.Stderr, "%s %s to %s (%s).\n", verb, samples, text.Line(f.Path()), text.Bytes(f.Size()))
	}
	c.announceEvents(files.EventTables())
}

func (c *Convert) announceEvents(tables []write.EventTable) {
	for _, t := range tables {
		fmt.Fprintf(c.Stderr, "Wrote %s.\n", t)
	}
}
