package html

import (
	"slices"
	"strconv"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

// Flags are the words that chose a page's data. The commands that the page suggests repeat them.
type Flags struct {
	// Window has --from and --to.
	Window []string
	// Each has those that mean the same for any one of the captures.
	Each []string
	// Together has those that need all the captures, which are the traces and the baseline.
	Together []string
	// Inputs, if it is not nil, names the captures. There may be more than the report has, if runs were repeated.
	Inputs []string
}

// Time writes a time as a flag takes it, to the nanosecond.
func Time(d time.Duration) string { return strconv.FormatFloat(float64(d)/1e6, 'f', -1, 64) + "ms" }

// command returns "" unless all the captures were kept.
func (f *Flags) command(verb string, captures []*analysis.Capture, more []string) string {
	var files []string
	for _, c := range captures {
		if len(c.Files) == 0 {
			return ""
		}
		files = append(files, c.Files...)
	}
	if f.Inputs != nil {
		files = f.Inputs
	}
	return text.Command(slices.Concat([]string{"rocspm", verb}, files, f.Each, f.Together, more))
}

// view returns the command that shows single samples.
func (f *Flags) view(r *report.Report) string { return f.command("view", r.Captures, f.Window) }

// report returns the command that analyses a stretch of one capture, once --from and --to are added to it.
func (f *Flags) report(r *report.Report, c *analysis.Capture) string {
	if f.Together == nil {
		return f.command("report", []*analysis.Capture{c}, nil)
	}
	return f.command("report", r.Captures, nil)
}
