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
	slices.SortStableFunc(f.GPUs, func(a, b live.GPU) int { return cmp.Compare(a.Index, b.Index) })
	f.Running = append(f.Running, s.Running...)
	slices.SortStableFunc(f.Running, func(a, b live.Running) int { return cmp.Compare(b.Ns, a.Ns) })
	for _, finding := range s.Findings {
		f.Findings = live.AddFinding(f.Findings, finding)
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
				warnings = append(warnings, "Warning: "+text.Line(finding.String()))
			}
		}
	}
	return warnings
}

// notes says who has the GPUs that are lent, and how the figures that are shown depart from the exact ones.
func (f *Frame) notes() (notes []string) {
	for _, g := range f.GPUs {
		if g.Absence != "" {
			notes = append(notes, "Note: "+text.Line(g.Absence))
		}
		for _, name := range []string{"gpu_busy", bandwidthOf(&g), "mfma_util", "shader_clock", "power"} {
			note := fmt.Sprintf("Note: %s is approximate: it %s.", name, text.Line(g.Approximate[name]))
			if name == "power" { // All the sensors have the same remark.
				note = fmt.Sprintf("Note: Each figure of power, heat, throttling, memory in use and xGMI %s.",
					text.Line(g.Approximate[name]))
			}
			if g.Approximate[name] != "" && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// users returns a line for each process that has a queue on any of the GPUs.
func (f *Frame) users() (lines []string) {
	var processes []string
	gpusOf := map[string][]int{}
	for _, g := range f.GPUs {
		for _, p := range g.Users {
			name := text.Line(p.String())
			if gpusOf[name] == nil {
				processes = append(processes, name)
			}
			gpusOf[name] = append(gpusOf[name], g.Index)
		}
	}
	for _, name := range processes {
		gpus := slices.Compact(slices.Sorted(slices.Values(gpusOf[name])))
		lines = append(lines, fmt.Sprintf("Using %s: %s", live.NameGPUs(gpus), name))
	}
	return lines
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
	lines := slices.Concat([]string{f.title()}, f.warnings(), f.notes(), f.users())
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
			text.Count(k.Calls), text.Duration(k.Ns/max(k.Calls, 1)), text.Line(name)))
	}
	return lines
}
