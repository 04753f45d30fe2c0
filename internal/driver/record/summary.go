package record

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/report"
)

// mostReread is the size of the largest capture that is read again, for the verdicts on its kernels.
const mostReread = 300e6

// printSummary tells what the GPUs were doing, and which kernels matter most.
func (r *recorder) printSummary(s *capture.Summary) error {
	monitor, whole := r.writer.monitor, r.writer.monitoring()
	if err := monitor.Close(); err != nil {
		return err
	}
	if path := r.smallCapture(); path != "" && (s.Kernels > 0 || !whole) {
		open := func() (capture.Source, error) { return ingest.Open(path) }
		if c, err := analysis.ReadCoarse("", open); err == nil { // or else a whole live analysis will do
			if r.Export.Resolution != 0 && whole { // the live phases are finer
				events := c.Events
				c = monitor.Result("")
				c.Events = events
			}
			fmt.Fprintln(r.console)
			return report.SummarizeRecording(r.console, c)
		}
	}
	if !whole {
		return errors.New("rocspm fell behind, and gave its time to the samples; 'rocspm report' on a capture has it")
	}
	fmt.Fprintln(r.console)
	if err := report.SummarizeRecording(r.console, monitor.Result("")); err != nil {
		return err
	}
	busiest, ns := monitor.Busiest(3)
	if ns == 0 {
		return nil
	}
	fmt.Fprintln(r.console, "\nThe kernels with the most time ('rocspm report' on a capture says what limits them):")
	for _, k := range busiest {
		share := text.TenthsPercent(float64(k.Ns) / float64(ns))
		fmt.Fprintf(r.console, "%8s  %s\n", share, term.Shorten(k.Name, 100))
	}
	return nil
}

// smallCapture returns an output that holds the whole recording and is quick to read, or "".
func (r *recorder) smallCapture() string {
	for _, f := range r.writer.files.All {
		if r.onlyRing() || f.Err() != nil || f.Size() > mostReread || !write.IsCapture(f.Path()) {
			continue
		}
		if info, err := os.Stat(f.Path()); err == nil && info.Mode().IsRegular() {
			return f.Path()
		}
	}
	return ""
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
		if r.writer.outlet != nil && r.writer.outlet.hurried.Load() {
			cure = "signals gave up those that still waited for an output"
		} else if s.LossHints == 0 {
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
	announce(r.console, r.writer.files)
}
