package top

import (
	"fmt"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// columns is 79 characters wide, which is what fits a screen of 80.
const columns = "%3v  %-13s %6s %11s %6s %8s %5s %5s %4s %8s"

var header = fmt.Sprintf(columns,
	"GPU", "STATE", "BUSY", "MEMORY", "MATRIX", "CLOCK", "LOST", "POWER", "TEMP", "THROTTLE")

// bandwidthOf names the metric that says most of a GPU's traffic.
func bandwidthOf(g *live.GPU) string {
	for _, name := range []string{"memory_bandwidth", "read_bandwidth", "write_bandwidth"} {
		if _, ok := g.Metrics[name]; ok {
			return name
		}
	}
	return ""
}

// cell formats a metric, if the GPU has a value for it.
func cell(g *live.GPU, name string, format func(float64) string) string {
	if v, ok := g.Metrics[name]; ok {
		return format(v)
	}
	return "-"
}

// prefixed returns a format such as "2.38 TB/s".
func prefixed(unit string) func(float64) string {
	return func(v float64) string { return text.SI(v, unit) }
}

// whole returns a format such as "750 W", which drops the space to stay within a width.
func whole(unit string, width int) func(float64) string {
	return func(v float64) string {
		s := fmt.Sprintf("%.0f %s", v, unit)
		if len(s) > width {
			return strings.Replace(s, " ", "", 1)
		}
		return s
	}
}

func row(g *live.GPU) string {
	state := g.State
	if g.Health == live.Failed || g.Health == live.Untrusted && state != live.NotCounting {
		state = string(g.Health)
	}
	bandwidth := bandwidthOf(g)
	direction := map[string]string{"read_bandwidth": "R ", "write_bandwidth": "W "}[bandwidth]
	return fmt.Sprintf(columns, g.Index, text.Line(state), cell(g, "gpu_busy", text.TenthsPercent),
		direction+cell(g, bandwidth, prefixed("B/s")), cell(g, "mfma_util", text.TenthsPercent),
		cell(g, "shader_clock", prefixed("Hz")), text.WholePercent(g.LostShare),
		cell(g, "power", whole("W", 5)), cell(g, "temperature", whole("C", 4)), throttling(g))
}

// throttling gives the share of the time in which the clock was held down, by the greater of the two causes.
func throttling(g *live.GPU) string {
	cause, name := "cap", "power_throttled"
	if _, known := g.Metrics[name]; !known || g.Metrics["thermal_throttled"] > g.Metrics[name] {
		cause, name = "hot", "thermal_throttled"
	}
	return cell(g, name, func(share float64) string {
		if share < 0.005 {
			return "0%"
		}
		return fmt.Sprintf("%s %.0f%%", cause, 100*share)
	})
}

// boards returns a line for each GPU with the sensors that row has no room for. Each names its figures, since the
// screen may have scrolled past a header.
func (f *Frame) boards() (lines []string) {
	const form = "GPU %2d: %7s in use, memory at %5s, xGMI read %9s, write %9s"
	for _, g := range f.GPUs {
		line := fmt.Sprintf(form, g.Index, cell(&g, "memory_used", prefixed("B")),
			cell(&g, "memory_temperature", whole("C", 5)),
			cell(&g, "xgmi_read_bandwidth", prefixed("B/s")), cell(&g, "xgmi_write_bandwidth", prefixed("B/s")))
		if line != fmt.Sprintf(form, g.Index, "-", "-", "-", "-") {
			lines = append(lines, line)
		}
	}
	return lines
}
