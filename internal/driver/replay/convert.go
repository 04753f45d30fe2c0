package replay

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

// Convert turns one capture into files, or any number into a dataset.
type Convert struct {
	Console
	Inputs  []string
	Outputs []string // at least one
	Events  Events
	Write   write.Options // Run sets those that follow from the other fields
}

// Run does the conversion.
func (c Convert) Run() error {
	var err error
	if c.Write.Events, err = c.Events.options(len(c.Inputs)); err != nil {
		return err
	}
	c.Write.Inputs = slices.Concat(c.Inputs, c.Events.KernelTraces, c.Events.MarkerTraces)
	c.Write.Stdout = c.Stdout
	if len(c.Inputs) > 1 || slices.ContainsFunc(c.Outputs, namesDataset) {
		return c.toDataset()
	}
	if err := c.checkFiles(); err != nil {
		return err
	}
	return c.toFiles(c.Inputs[0])
}

func (c *Convert) checkFiles() error {
	for i, output := range c.Outputs {
		switch err := write.CheckPath(output); {
		case err != nil && filepath.Ext(output) == "":
			return usage.Errorf("%w, or with / for a dataset", err)
		case err != nil:
			return usage.Errorf("%w", err)
		case slices.Contains(c.Outputs[:i], output):
			return usage.Errorf("-o %s is given twice", output)
		case output == write.Stdout && term.IsTerminal(c.Stdout):
			return usage.Errorf("-o - writes a binary Arrow stream: pipe it into a program, or name a file")
		}
	}
	if err := c.Write.CheckResolution(c.Outputs...); err != nil {
		return err
	}
	asked := !c.Write.Events.Imported.Empty() && c.Write.Resolution == 0 || c.Write.Events.Filter != nil
	if asked && !slices.ContainsFunc(c.Outputs, write.ShowsEvents) {
		return usage.Errorf("kernels and ranges go beside a .parquet, .arrow or .csv output " +
			"or into a .html, .pftrace or .json one, and there is none")
	}
	return write.CheckShape(c.Write.Shape, c.Outputs...)
}

// toFiles converts one capture, whose samples it reads once, to every output.
func (c *Convert) toFiles(input string) error {
	src, err := ingest.Open(input)
	if err != nil {
		return err
	}
	defer src.Close()
	if err := c.firstPass(input, src); err != nil {
		return err
	}
	files, err := write.CreateAll(c.Outputs, src.Header(), c.Write)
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
	// Trace files are read before any sample, so that a bad one leaves every output as it was.
	notes, err := files.Import(ctx, c.Write.Whole)
	if err != nil {
		files.Abort()
		return err
	}
	c.tell(notes)

	line := term.NewProgress(c.Stderr)
	summary, copyErr := capture.Copy(ctx, files, src, func(*capture.Summary) {
		done, total := capture.Progress(src)
		line.Bytes("Converting", done, total)
	})
	line.Clear()
	if err := files.Finish(ctx, copyErr); err != nil {
		return err
	}
	c.warnAbout(input, summary)
	if src.Header().Reduced() && summary.Kernels+summary.Markers > 0 && slices.ContainsFunc(c.Outputs, write.IsTable) {
		c.notes().Notef("No table lists its dispatches. 'rocspm report --format json' has its kernels and ranges.")
	}
	c.announce(files, countSamples(summary.Samples, src.Header().Simulated), src.Header().Reduced())
	return nil
}

// firstPass sums up the capture, if that is needed before its rows: for a stream's metadata, and to
// tell whether trace files belong to it.
func (c *Convert) firstPass(input string, src capture.Source) (err error) {
	traced, twice := !c.Write.Events.Imported.Empty(), capture.Defer(src)
	if traced && !twice {
		return fmt.Errorf("a trace can be joined only to a .spm file, and %s is not one", input)
	}
	if c.Write.Resolution != 0 && isStream(input) && !src.Header().Reduced() {
		return fmt.Errorf("--resolution reads a capture twice, which %s does not allow: save it as a file", input)
	}
	if err := c.Write.Events.Check(src.Header()); err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	if twice || c.Write.Resolution != 0 {
		c.Write.Events.Reopen = func() (capture.Source, error) { return ingest.Open(input) }
	}
	if twice && (traced || slices.Contains(c.Outputs, write.Stdout)) {
		c.Write.Whole, err = ingest.Summarize(input)
	}
	if c.Write.Whole == nil {
		return err
	}
	return unlessDamage(err)
}

func (c *Convert) announce(files *write.Files, samples string, reduced bool) {
	for _, f := range files.All {
		verb := "Wrote"
		if write.IsTable(f.Path()) && (c.Write.Shape.Reduced() || reduced) ||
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
