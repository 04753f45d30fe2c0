package record

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/replay"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

// mostReread is the size of the largest capture that is read again for the summary, which takes about a second.
// The summary of a longer recording comes from the live analysis, so that rocspm ends as promptly.
const mostReread = 300e6

// summarizes reports whether the recording ends with a summary. One that may last for weeks does not, since the steps
// and kernels that a summary needs would grow without bound.
func (c *Config) summarizes() bool {
	endless := c.role() != host.Recording && c.Schedule.sampled() == never && len(c.Outputs) == 0
	return !c.NoSummary && c.Rotate == 0 && !endless
}

// printSummary tells where the time of a step goes, and what to change. rendered is the analysis
// of the recording, or nil if no output has needed one.
func (r *recorder) printSummary(ctx context.Context, rendered *replay.Rendered) error {
	defer r.analysis.steps.Close()
	if r.rest.Load() != nil {
		rendered = nil // no one file has the whole run
	} else if rendered == nil && r.quickToReread() {
		rendered, _ = r.outputs.render(ctx) // if that fails, the live analysis will do
	}
	fmt.Fprintln(r.console)
	if rendered != nil {
		return report.SummarizeRecording(r.console, rendered.Report)
	}
	return r.printLiveSummary()
}

// printLiveSummary is for a recording that would take long to read again, or has no capture to read.
func (r *recorder) printLiveSummary() error {
	c := r.analysis.monitor.Result("", &r.analysis.accounts)
	if err := c.SetSteps(r.analysis.steps.Log(), 1); err != nil {
		return err
	}
	analysed := float64(c.Samples) / float64(r.tally.summary.Samples)
	// What the live analysis has skipped, or has not waited for, is no flaw of the recording.
	c.Findings = slices.DeleteFunc(c.Findings, func(f analysis.Finding) bool {
		missing := strings.HasPrefix(f.Code, "short_") || strings.HasPrefix(f.Code, "silent_")
		return f.Code == "late" || missing && analysed < 1
	})
	if err := report.SummarizeRecording(r.console, report.New(c)); err != nil {
		return err
	}
	how := "this summary was worked out a second at a time, while recording"
	if analysed < 1 {
		how += ", from the " + text.Percent(analysed) + " of the samples that there was CPU time for"
	}
	partial := analysed < 1
	if leftOut := r.toAnalysis.ration.leftOut(); leftOut > 0 {
		how += ", and its counts and totals leave out about " + text.Plural(int(leftOut), "kernel")
		partial = true
	}
	if o := r.growing(); o.capture != nil && !o.temporary && r.Export.Resolution == 0 {
		r.console.Notef("%s; 'rocspm report %s' has the exact figures", how, text.Command([]string{o.capture.Path()}))
	} else if partial {
		r.console.Notef("%s", how)
	}
	return nil
}

// quickToReread reports whether there is a small capture with all that the user's outputs have.
func (r *recorder) quickToReread() bool {
	o := r.outputs
	return o.capture != nil && o.capture.Written() && o.capture.Size() <= mostReread && len(o.reduced.recovery.All) == 0
}

// printTotals tells the samples, rate, loss and size.
func (r *recorder) printTotals(s *capture.Summary) {
	var gpus []string
	for _, u := range r.units {
		gpus = append(gpus, u.gpu.String())
	}
	var kind string
	if r.header.Simulated {
		kind = "simulated "
	}
	source := kind + strings.Join(gpus, ", ")
	if len(gpus) > 2 {
		source = fmt.Sprintf("%d %sGPUs", len(gpus), kind)
	}
	seconds := max(float64(s.LastNs-s.FirstNs)/1e9, 1e-9)
	r.console.Notef("%s samples from %s in %s (%s values/s, %s from the driver), %s lost",
		text.Count(s.Samples), source, text.Duration(s.LastNs-s.FirstNs),
		text.SI(float64(s.Values)/seconds, ""), text.SI(float64(s.RawBytes)/seconds, "B/s"), text.Count(s.LostSamples))
	if s.LostSamples > 0 {
		cure := "the driver's ring filled, as when rocspm is suspended or falls behind: " +
			"use a longer --interval, fewer counters, or a larger --buffer-size"
		switch _, overflowed := s.LossCauses(); {
		case s.LostSamples > r.tally.summary.LostSamples:
			cure = "signals gave up those that still waited for an output"
		case !overflowed:
			cure = "they were still in the buffers of a GPU that failed"
		case s.LossHints == 0:
			cure = "the driver reported no full ring, so run 'rocspm doctor --self-test' to find out why"
		}
		r.console.Warnf("%s of the samples were lost (gaps: %s); %s",
			text.Percent(float64(s.LostSamples)/float64(s.LostSamples+s.Samples)), text.Count(s.Gaps), cure)
	}
	if s.SummedSamples > 0 {
		r.console.Notef("%s of the samples were summed, between %s and %s",
			text.Percent(float64(s.SummedSamples)/float64(s.Samples)),
			text.Duration(s.Summed.FromNs-r.header.StartNs), text.Duration(s.Summed.ToNs-r.header.StartNs))
	}
	if s.Samples == 0 {
		r.console.Warnf("nothing was sampled")
	}
}
