package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/driver/dataset"
	"github.com/rocspm/rocspm/internal/write"
)

// namesDataset reports whether an output path stands for a dataset even when there is only one capture.
func namesDataset(path string) bool {
	if strings.HasSuffix(path, "/") {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() || path == write.Stdout {
		return false
	}
	return dataset.Exists(path) || write.CheckPath(path) != nil
}

func (c *Convert) checkDataset() error {
	switch dir := c.Outputs[0]; {
	case len(c.Outputs) > 1:
		return usage.Errorf("a dataset must be the only output: give one -o")
	case c.Write.Resolution != 0:
		return usage.Errorf("--resolution reduces one capture to another, as in: convert run.spm -o small.spm")
	case write.CheckPath(dir) == nil && !strings.EqualFold(filepath.Ext(dir), ".parquet"):
		return usage.Errorf("several captures make a Parquet dataset, which -o %s cannot be: "+
			"name a folder, or convert them one at a time", dir)
	}
	return c.Write.Shape.Check()
}

// toDataset converts every input to parts of one dataset.
func (c *Convert) toDataset() error {
	if err := c.checkDataset(); err != nil {
		return err
	}
	ctx, stop := c.UntilSignal()
	defer stop()
	recordings, err := OpenRecordings(ctx, c.Inputs, nil)
	if err != nil {
		return err
	}
	defer recordings.Close()
	if err := c.pair(ctx, recordings, &c.Events); err != nil {
		return err
	}
	var inputs []dataset.Input
	for _, r := range recordings {
		if joining := r.joining(); joining != "" {
			c.notes().Tell(false, joining)
		}
		imported := r.request(c.Write.Events).Imported
		inputs = append(inputs, dataset.Input{Name: r.name(), Open: r.open, Imported: imported})
	}
	conversion := dataset.Conversion{
		Dir: c.Outputs[0], Options: c.Write, Notes: c.notes(), Progress: term.NewProgress(c.Stderr),
	}
	out, err := conversion.Run(ctx, inputs)
	if out != nil {
		c.announceDataset(inputs, out)
	}
	return err
}

func (c *Convert) announceDataset(inputs []dataset.Input, out *dataset.Outcome) {
	var samples int64
	for i, summary := range out.Summaries {
		c.warnAbout(inputs[i].Name, summary)
		samples += summary.Samples
	}
	fmt.Fprintf(c.Stderr, "Converted %s of %s to %s in %s (%s).\n",
		countSamples(samples, out.Simulated), text.Plural(len(inputs), "capture"),
		text.Plural(out.Files, "file"), text.Line(c.Outputs[0]), text.Bytes(out.Size))
	if out.Removed > 0 {
		fmt.Fprintf(c.Stderr, "Removed %s of other captures.\n", text.Plural(out.Removed, "file"))
	}
	if out.Kept > 0 {
		fmt.Fprintf(c.Stderr, "The dataset also holds %s from earlier conversions.\n", text.Plural(out.Kept, "file"))
	}
	c.announceEvents(out.Events)
}
