package top

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// history is a GPU's shares of two peaks in past frames, oldest first. NaN stands for no value.
type history struct{ memory, matrix []float64 }

const longestHistory = 120

// page lays frames out for a screen. The title, the warnings and the header stay in place, and the rest scrolls.
type page struct {
	glyphs glyphs
	// frame is the latest, and past has the history of each of its GPUs.
	frame *Frame
	past  []history
	// row and column say how far the page is scrolled.
	row, column int
}

func (p *page) add(f *Frame) {
	if p.frame = f; len(p.past) != len(f.GPUs) {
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

// lines makes some moves, and fits the latest frame to a size.
func (p *page) lines(width, height int, moves ...move) []string {
	head, body := p.table(width)
	// A screen that is too low gives up the position, then the header, and then the title, but never its last row.
	alerts, whole := p.alerts(width, min(max((height-3)/3, 1), height-1))
	spare := height - 1 - len(alerts)
	rows := max(spare-3, 0) + 1
	body = append(body, p.below(width, !whole)...)
	widest := 0
	for _, line := range body {
		widest = max(widest, term.Width(line))
	}
	p.scroll(moves, rows, len(body)-rows, width/2+1, widest-width)

	shown := body[p.row:min(p.row+rows, len(body))]
	position := ""
	if len(shown) < len(body) {
		position = fmt.Sprintf("Lines %d-%d of %d; the arrows, j and k scroll", p.row+1, p.row+len(shown), len(body))
	}
	lines := []string{p.frame.title() + "; q quits", position}[:min(spare, 1)+min(spare/3, 1)]
	lines = append(lines, alerts...)
	if p.row >= len(p.frame.GPUs) {
		head = ""
	}
	if spare >= 2 {
		shown = append([]string{head}, shown...)
	}
	for _, line := range shown {
		letters := []rune(text.Line(line))
		lines = append(lines, string(letters[min(p.column, len(letters)):]))
	}
	for i, line := range lines {
		lines[i] = p.glyphs.spell(term.Shorten(p.glyphs.spell(line), width))
	}
	return lines
}

// scroll moves by lines, or by steps of so many rows and columns, up to a last row and column.
func (p *page) scroll(moves []move, rows, lastRow, columns, lastColumn int) {
	down := map[move]int{lineUp: -1, lineDown: 1, pageUp: -rows, pageDown: rows, toTop: -1 << 30, toBottom: 1 << 30}
	right := map[move]int{toLeft: -columns, toRight: columns}
	for _, m := range append(moves, 0) { // The size may have changed, even without a move.
		p.row = max(min(p.row+down[m], lastRow), 0)
		p.column = max(min(p.column+right[m], lastColumn), 0)
	}
}

// table returns the header, and a row for each GPU.
func (p *page) table(width int) (head string, rows []string) {
	const shortest = len("MEMORY")
	each := min(max((width-len(header))/2-2, shortest), longestHistory)
	pictures := func(memory, matrix string) string {
		if width < len(header)+2*(2+shortest) {
			return ""
		}
		return fmt.Sprintf("  %-*s  %s", each, memory, matrix)
	}
	for i, g := range p.frame.GPUs {
		rows = append(rows, row(&g)+pictures(p.bars(p.past[i].memory, each), p.bars(p.past[i].matrix, each)))
	}
	return header + pictures("MEMORY", "MATRIX"), rows
}

// alerts returns at most so many lines, of the warnings and of a kernel that has long been running. It reports whether
// they hold all of the warnings' text.
func (p *page) alerts(width, most int) (lines []string, whole bool) {
	all := p.frame.warnings()
	if running := p.frame.Running; len(running) > 0 && running[0].Ns >= longRunning {
		all = append(all, term.Shorten(describe(running[0]), width))
	}
	for _, alert := range all {
		lines = append(lines, term.Wrap(alert, width)...)
	}
	if len(lines) <= most {
		return lines, true
	}
	if len(all) > most && most > 0 {
		all[most-1] = fmt.Sprintf("(and %d more below) %s", len(all)-most, all[most-1])
	}
	return all[:min(len(all), most)], false
}

// below returns what follows the GPUs.
func (p *page) below(width int, withWarnings bool) (lines []string) {
	for _, note := range p.frame.notes() {
		lines = append(lines, term.Wrap(note, width)...)
	}
	var running []string
	for _, r := range p.frame.Running {
		running = append(running, describe(r))
	}
	// Running comes last because its length changes from frame to frame.
	sections := [][]string{p.frame.users(), p.frame.kernels(), p.frame.boards()}
	for _, warning := range p.frame.warnings() {
		if withWarnings {
			sections = append(sections, term.Wrap(warning, width))
		}
	}
	for _, section := range append(sections, running) {
		if len(section) > 0 {
			lines = slices.Concat(lines, []string{""}, section)
		}
	}
	return lines
}

// bars draws the last so many shares of a peak.
func (p *page) bars(shares []float64, most int) string {
	var line []rune
	for _, share := range shares[max(len(shares)-most, 0):] {
		if math.IsNaN(share) {
			line = append(line, ' ')
		} else {
			line = append(line, p.glyphs.levels[int(min(max(share*8, 0), 7))])
		}
	}
	return string(line)
}
