// Package top shows what GPUs are doing now, on a whole terminal or as plain lines.
//
// A Frame joins the live snapshots of one or more recorders. A Display shows one frame after another: on a
// terminal it redraws a page with a short history of each GPU, and elsewhere it prints a line for each GPU.
package top

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// Frame is one moment of some recordings.
type Frame struct {
	// Source says where the figures come from, as in "recorder 4242".
	Source    string         `json:"source"`
	Simulated bool           `json:"simulated"`
	Findings  []live.Finding `json:"findings"`
	GPUs      []live.GPU     `json:"gpus"`
	Running   []live.Running `json:"running"`
}

// NewFrame returns a frame of no recordings.
func NewFrame(source string) *Frame {
	return &Frame{Source: source, Findings: []live.Finding{}, GPUs: []live.GPU{}, Running: []live.Running{}}
}

// Add takes in a recording's snapshot. A GPU that one recorder has lent to another is shown as the borrower sees it.
func (f *Frame) Add(s *live.Snapshot) {
	f.Simulated = f.Simulated || s.Simulated
	for _, g := range s.GPUs {
		i := slices.IndexFunc(f.GPUs, func(old live.GPU) bool {
			return old.Index == g.Index && (old.Health == live.Lent || g.Health == live.Lent)
		})
		if i < 0 {
			f.GPUs = append(f.GPUs, g)
		} else if g.Health != live.Lent {
			f.GPUs[i] = g
		}
	}
	f.Running = append(f.Running, s.Running...)
	slices.SortStableFunc(f.Running, func(a, b live.Running) int { return cmp.Compare(b.Ns, a.Ns) })
	for _, finding := range s.Findings {
		f.Findings = live.AddFinding(f.Findings, finding)
	}
	for i := 0; s.Findings == nil && i < len(s.Warnings); i++ { // The recorder is of an earlier release.
		f.Findings = live.AddFinding(f.Findings, live.Finding{Code: "warning", Text: s.Warnings[i]})
	}
}

// WriteJSON writes the frame as one reading, for a script.
func (f *Frame) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(struct {
		Schema  int       `json:"schema"`
		Time    time.Time `json:"time"`
		Healthy bool      `json:"healthy"`
		*Frame
	}{1, time.Now(), (&live.Snapshot{Findings: f.Findings}).Healthy(), f})
}

func (f *Frame) title() string {
	var models []string
	for _, g := range f.GPUs {
		if !slices.Contains(models, g.Model) {
			models = append(models, g.Model)
		}
	}
	if f.Simulated {
		return fmt.Sprintf("Simulated, not measured: %s, %s", text.List(models), f.Source)
	}
	return strings.Join(append(models, f.Source), ", ")
}

// longRunning is the time from which a kernel is pointed out as still running.
const longRunning = int64(time.Second)

// warnings lists the findings, the faults first.
func (f *Frame) warnings() (warnings []string) {
	for _, faults := range []bool{true, false} {
		for _, finding := range f.Findings {
			if finding.Fault == faults {
				warnings = append(warnings, "Warning: "+finding.String())
			}
		}
	}
	return warnings
}

// notes says who has the GPUs that are lent, and how the figures that are shown depart from the exact ones.
func (f *Frame) notes() (notes []string) {
	for _, g := range f.GPUs {
		if g.Absence != "" {
			notes = append(notes, "Note: "+g.Absence)
		}
		for _, name := range []string{"gpu_busy", bandwidthOf(&g), "mfma_util", "shader_clock"} {
			note := fmt.Sprintf("Note: %s is approximate: %s", name, g.Approximate[name])
			if g.Approximate[name] != "" && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

const columns = "%3v  %-13s %6s %11s  %6s  %8s %5s"

var header = fmt.Sprintf(columns, "GPU", "STATE", "BUSY", "MEMORY", "MATRIX", "CLOCK", "LOST")

// bandwidthOf names the metric that says most of a GPU's traffic.
func bandwidthOf(g *live.GPU) string {
	for _, name := range []string{"memory_bandwidth", "read_bandwidth", "write_bandwidth"} {
		if _, ok := g.Metrics[name]; ok {
			return name
		}
	}
	return ""
}

func row(g *live.GPU) string {
	cell := func(name string, format func(float64) string) string {
		if v, ok := g.Metrics[name]; ok {
			return format(v)
		}
		return "-"
	}
	state := g.State
	if g.Health == live.Failed || g.Health == live.Untrusted && state != live.NotCounting {
		state = string(g.Health)
	}
	bandwidth := bandwidthOf(g)
	direction := map[string]string{"read_bandwidth": "R ", "write_bandwidth": "W "}[bandwidth]
	return fmt.Sprintf(columns, g.Index, text.Line(state), cell("gpu_busy", text.TenthsPercent),
		cell(bandwidth, func(v float64) string { return direction + text.SI(v, "B/s") }),
		cell("mfma_util", text.TenthsPercent), cell("shader_clock", func(v float64) string { return text.SI(v, "Hz") }),
		text.WholePercent(g.LostShare))
}

// Table returns a header, a line for each GPU, and one for each long kernel whose GPU is unknown.
func (f *Frame) Table() []string {
	lines := []string{header + "  BUSIEST KERNEL"}
	for _, g := range f.GPUs {
		busiest := "-"
		if len(g.Kernels) > 0 {
			busiest = text.Line(g.Kernels[0].Name)
		}
		if i := slices.IndexFunc(f.Running, func(r live.Running) bool { return r.On(g.Index) }); i >= 0 &&
			f.Running[i].Ns >= longRunning {
			busiest = text.Line(f.Running[i].Name) + ", running for " + text.Duration(f.Running[i].Ns)
		}
		lines = append(lines, row(&g)+"  "+busiest)
	}
	for _, r := range f.Running {
		if r.GPU == nil && r.Ns >= longRunning {
			lines = append(lines, describe(r))
		}
	}
	return lines
}

func describe(r live.Running) string {
	where := fmt.Sprintf("in process %d", r.PID)
	if r.GPU != nil {
		where = fmt.Sprintf("on GPU %d", *r.GPU)
	}
	return fmt.Sprintf("Running for %s %s: %s", text.Duration(r.Ns), where, text.Line(r.Name))
}

// Heading returns the lines that a reader of Table needs first.
func (f *Frame) Heading() []string {
	lines := slices.Concat([]string{f.title()}, f.warnings(), f.notes())
	for i, line := range lines {
		lines[i] = text.Line(line)
	}
	return lines
}

// kernels lists the busiest of all GPUs together.
func (f *Frame) kernels() []string {
	all := map[string]live.Usage{}
	var ns int64
	for _, g := range f.GPUs {
		ns += g.KernelNs
		for _, k := range g.Kernels {
			all[k.Name] = live.Usage{Calls: all[k.Name].Calls + k.Calls, Ns: all[k.Name].Ns + k.Ns}
		}
	}
	if ns == 0 {
		return []string{"No kernel was traced in the last second. 'rocspm record -- COMMAND' traces them."}
	}
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		return cmp.Or(cmp.Compare(all[b].Ns, all[a].Ns), cmp.Compare(a, b))
	})
	const columns = "%6s  %8s  %8s  %s"
	lines := []string{fmt.Sprintf(columns, "SHARE", "CALLS", "MEAN", "KERNELS OF THE LAST SECOND")}
	for _, name := range names {
		k := all[name]
		lines = append(lines, fmt.Sprintf(columns, text.TenthsPercent(float64(k.Ns)/float64(ns)),
			text.Count(k.Calls), text.Duration(k.Ns/max(k.Calls, 1)), name))
	}
	return lines
}
