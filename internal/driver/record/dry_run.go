package record

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
)

// printPlans prints each different plan once, and then what they come to together.
func (s *Setup) printPlans(plans []*plan.Plan) error {
	var out strings.Builder
	if s.Machine.Simulate != "" {
		out.WriteString("A plan for simulated GPUs.\n\n")
	}
	var bodies []string
	gpus := map[string][]string{}
	for _, p := range plans {
		var whole strings.Builder
		if err := p.Print(&whole); err != nil {
			return err
		}
		_, body, _ := strings.Cut(whole.String(), ": ") // it begins with the GPU's index
		if gpus[body] == nil {
			bodies = append(bodies, body)
		}
		gpus[body] = append(gpus[body], strconv.Itoa(p.GPU))
	}
	for _, body := range bodies {
		if indices := gpus[body]; len(indices) == 1 {
			fmt.Fprintf(&out, "GPU %s: %s\n", indices[0], body)
		} else {
			fmt.Fprintf(&out, "Each of GPUs %s: %s\n", text.List(indices), body)
		}
	}
	h := &capture.Header{Metrics: s.Metrics}
	for _, gpu := range s.GPUs {
		feed.AddDevice(h, gpu.GPU, 0, s.Layouts[gpu.Index]...)
	}
	if _, err := live.New(h, live.Triggers{Conditions: s.Triggers, Window: s.TriggerWindow}); err != nil {
		return err // which the real run would give too
	}
	s.printSizes(&out, h)
	for _, note := range s.Notes {
		term.Notes{W: s.Stderr, Signed: true}.Tell(note.Warning, note.Text)
	}
	_, err := fmt.Fprint(s.Stdout, out.String())
	return err
}

func (s *Setup) printSizes(out *strings.Builder, h *capture.Header) {
	if len(s.Outputs) == 0 {
		out.WriteString("would write no file\n")
	} else if s.Rotate > 0 {
		fmt.Fprintf(out, "would write %s, a piece every %v\n", text.Line(pieceNames(s.Outputs[0]).pattern()), s.Rotate)
	} else {
		fmt.Fprintf(out, "would write %s\n", text.Line(strings.Join(s.Outputs, ", ")))
	}
	if recovery := s.recovery(); recovery.path != "" {
		fmt.Fprintf(out, "would keep %s until then, at about %s an hour\n", text.Line(recovery.path),
			text.SI(3600*write.Growth(recovery.path, h, recovery.options(s.Export)), "B"))
	}
	fmt.Fprintf(out, "total     %s from the driver, for %s\n",
		text.SI(write.DriverRate(h), "B/s"), text.Plural(len(s.GPUs), "GPU"))
	switch rate := s.growth(h, s.Outputs...); {
	case rate == 0:
	case s.onlyRing():
		fmt.Fprintf(out, "size      about %s for each snapshot\n", text.SI(rate*s.Ring.Seconds(), "B"))
	case s.Keep > 0:
		fmt.Fprintf(out, "size      about %s for the %s that are kept\n",
			text.SI(s.mostKept(rate), "B"), text.Plural(s.Keep, "piece"))
	default:
		fmt.Fprintf(out, "size      about %s for each hour of sampling\n", text.SI(rate*3600, "B"))
	}
	for _, d := range s.findDisks(h) {
		fmt.Fprintf(out, "free      %s in %s", text.Bytes(d.free), text.Line(strconv.Quote(d.folder)))
		if lasts, fills := s.lasts(d); fills && s.continues() {
			fmt.Fprintf(out, ": enough for about %s, after which only sums over %s would be kept",
				roughly(lasts), text.Duration(int64(restResolution)))
		} else if fills {
			fmt.Fprintf(out, ": %s after about %s, leaving %s",
				s.atDiskLimit("would"), roughly(lasts), text.Bytes(d.spared))
		}
		out.WriteString("\n")
	}
}
