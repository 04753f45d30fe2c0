// Package top shows what GPUs are doing now, on a whole terminal or as plain lines.
//
// A Frame joins the live snapshots of one or more recorders. A Display shows one frame after another: on a
// terminal it redraws a page with a short history of each GPU, and elsewhere it prints a line for each GPU.
package top

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// Frame is one moment of some recordings.
type Frame struct {
	// Source says where the figures come from, as in "recorder 4242".
	Source    string
	Simulated bool
	GPUs      []live.GPU
	Warnings  []string
}

// Add takes in a recording's snapshot.
func (f *Frame) Add(s *live.Snapshot) {
	f.Simulated = f.Simulated || s.Simulated
	f.GPUs = append(f.GPUs, s.GPUs...)
	for _, warning := range s.Warnings {
		if !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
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

// notes lists the warnings, and how the figures that are shown depart from the exact ones.
func (f *Frame) notes() (notes []string) {
	for _, warning := range f.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	for _, g := range f.GPUs {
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
	bandwidth := bandwidthOf(g)
	direction := map[string]string{"read_bandwidth": "R ", "write_bandwidth": "W "}[bandwidth]
	return fmt.Sprintf(columns, g.Index, text.Line(g.State), cell("gpu_busy", text.TenthsPercent),
		cell(bandwidth, func(v float64) string { return direction + text.SI(v, "B/s") }),
		cell("mfma_util", text.TenthsPercent), cell("shader_clock", func(v float64) string { return text.SI(v, "Hz") }),
		text.WholePercent(g.LostShare))
}

// Table returns a header, and a line for each GPU.
func (f *Frame) Table() []string {
	lines := []string{header + "  BUSIEST KERNEL"}
	for _, g := range f.GPUs {
		busiest := "-"
		if len(g.Kernels) > 0 {
			busiest = text.Line(g.Kernels[0].Name)
		}
		lines = append(lines, row(&g)+"  "+busiest)
	}
	return lines
}

// Heading returns the lines that a reader of Table needs first.
func (f *Frame) Heading() []string {
	lines := append([]string{f.title()}, f.notes()...)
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

// history is a GPU's shares of two peaks in past frames, oldest first. NaN stands for no value.
type history struct{ memory, matrix []float64 }

const longestHistory = 120

// page lays frames out for a screen. It remembers each row's past.
type page struct{ past []history }

func (p *page) add(f *Frame) {
	if len(p.past) != len(f.GPUs) {
		p.past = make([]history, len(f.GPUs))
	}
	for i, g := range f.GPUs {
		push := func(past []float64, name string, peak float64) []float64 {
			v, ok := g.Metrics[name]
			if !ok || peak == 0 {
				v = math.NaN()
			}
			return append(past[max(len(past)-longestHistory+1, 0):], v/peak)
		}
		h := &p.past[i]
		h.memory = push(h.memory, bandwidthOf(&g), g.PeakBandwidth)
		h.matrix = push(h.matrix, "mfma_util", 1)
	}
}

// lines fits the frame that was last added to a size. The kernels get the rows that are left.
func (p *page) lines(f *Frame, width, height int) []string {
	const shortest = len("MEMORY")
	each := min(max((width-len(header))/2-2, shortest), longestHistory)
	pictures := func(memory, matrix string) string {
		if width < len(header)+2*(2+shortest) {
			return ""
		}
		return fmt.Sprintf("  %-*s  %s", each, memory, matrix)
	}
	lines := []string{f.title() + "; q quits", "", header + pictures("MEMORY", "MATRIX")}
	for i, g := range f.GPUs {
		lines = append(lines, row(&g)+pictures(bars(p.past[i].memory, each), bars(p.past[i].matrix, each)))
	}
	for _, note := range f.notes() {
		lines = append(lines, term.Wrap(note, width)...)
	}
	if hidden := 3 + len(f.GPUs) - height; hidden > 0 && height > 3 {
		lines = append(lines[:height-1], fmt.Sprintf("and %d more GPUs", hidden+1))
	}
	lines = append(append(lines, ""), f.kernels()...)
	lines = lines[:min(len(lines), height)]
	for i, line := range lines {
		lines[i] = term.Shorten(line, width)
	}
	return lines
}

// bars draws the last so many shares of a peak.
func bars(shares []float64, most int) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	var line []rune
	for _, share := range shares[max(len(shares)-most, 0):] {
		if math.IsNaN(share) {
			line = append(line, ' ')
		} else {
			line = append(line, levels[int(min(max(share*8, 0), 7))])
		}
	}
	return string(line)
}
