package replay

import (
	"time"

	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/html"
)

// Flags returns those that choose the report's data, for the commands that a page suggests.
func (r *Report) Flags() (f html.Flags) {
	add := func(to *[]string, flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				*to = append(*to, "--"+flag, value)
			}
		}
	}
	limit := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return html.Time(d)
	}
	add(&f.Window, "from", limit(r.Window.From))
	add(&f.Window, "to", limit(r.Window.To))
	add(&f.Each, "metric", r.Metrics...)
	add(&f.Each, "kernel", r.Events.Filter)
	add(&f.Each, "range", r.Range)
	add(&f.Each, "step", r.Step)
	if r.By != ledger.ByName {
		add(&f.Each, "by", r.By)
	}
	add(&f.Together, "kernel-trace", r.Events.KernelTraces...)
	add(&f.Together, "marker-trace", r.Events.MarkerTraces...)
	add(&f.Together, "agent", r.Events.Agents...)
	if !r.compares() {
		return f
	}
	f.Inputs = r.Inputs
	add(&f.Together, "baseline", r.Baselines...)
	add(&f.Together, "baseline-trace", r.BaselineTraces...)
	// The baseline's window is spelt out, or it would follow any other --from and --to.
	window := r.sides()[1].window
	add(&f.Together, "baseline-from", html.Time(window.From))
	add(&f.Together, "baseline-to", limit(window.To))
	if r.Repeats {
		f.Together = append(f.Together, "--repeats")
	}
	if r.KeepWarmUp {
		f.Together = append(f.Together, "--keep-warmup")
	}
	return f
}

// flags is Report.Flags, for the page of a conversion.
func (c *Convert) flags() html.Flags {
	r := Report{Events: c.Events, Window: c.Write.Shape.Window, Metrics: c.Write.Shape.Metrics}
	return r.Flags()
}
