// Package html makes the page of a report: one file that works offline, or the same page for a server that
// answers its questions.
//
// The page has three parts. The text and the small tables are sections from package report, laid out by
// assets/page.html. The model is JSON for the script, with the charts, the lanes of events and the tables of
// kernels. The timeline's figures come as frames from package zoom: an offline page holds them at a few levels
// of zoom, as finely as its size allows, and a served page asks for each one. Single calls come likewise from
// package calls. Every figure, verdict and caveat comes from Go. The script draws them, and in an offline page it
// adds up the stored sums of a selection.
package html

import (
	"cmp"
	"io"
	"runtime"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write/report"
)

// MaxSpans is how many kernels and ranges a page has room for.
const MaxSpans = 300_000

const (
	maxSize = 9_800_000
	maxGPUs = 64
)

// Page is what a page shows.
type Page struct {
	GPUs      []*GPU
	Simulated bool
	// Report is nil while the captures are being analysed, and if that failed.
	Report  *report.Report
	Failure string
	Flags   Flags

	served bool
}

// GPU is the timeline of one device. Its times count from its capture's start.
type GPU struct {
	Label string
	// File is the capture that holds its samples, or "" if none was kept.
	File        string
	Index, XCCs int
	// StartNs is the CLOCK_BOOTTIME at which its capture starts.
	StartNs      int64
	WallOffsetNs int64
	// FromNs is the beginning of the window, from which the overview's cells count.
	FromNs int64
	// BeginNs and EndNs enclose the samples.
	BeginNs, EndNs int64
	Cut            bool
	Overview       *zoom.Overview
	// Analysis is nil while the page has no Report.
	Analysis *analysis.GPU
}

// bounds returns the window of its analysis.
func (g *GPU) bounds() capture.Bounds {
	c := g.Analysis.Capture
	return capture.Window{From: c.From, To: c.To}.Bounds(c.Header)
}

// budget is what a page may hold besides its levels. The first one fits all but absurd captures.
type budget struct {
	// gpus is the most GPUs that are drawn, and rows the most rows in the report's own tables.
	gpus, rows int
	// entries is the most rows in a table of kernels or ranges.
	entries int
	// detailed is how many of those have a card, a folded profile and a whole name.
	detailed int
	// join is how many neighbouring spans are drawn as one.
	join int
}

func (b budget) half() budget {
	if b.detailed > 64 {
		b.detailed /= 8
		return b
	}
	if b.join > 1 {
		b.gpus, b.entries = max(b.gpus/2, 1), b.entries/2
	}
	return budget{b.gpus, max(b.rows/2, 1), b.entries, b.detailed / 2, 2 * b.join}
}

func wholeBudget(rows int) budget {
	return budget{gpus: maxGPUs, rows: min(max(rows, 30), 1000), entries: 1 << 16, detailed: 1 << 15, join: 1}
}

// Options says what an offline page holds besides its report.
type Options struct {
	// Rows is the least that the report's tables have room for.
	Rows int
	// Limit is the most bytes, if it is less than 10 MB and not 0.
	Limit int64
	Flags Flags
	// Calls reads the list of each of the report's captures. Without it, the page has no single calls.
	Calls func() (calls.Lists, error)
}

// Write writes the offline page, which spends its size on detail. The analyses need Options.Overview.
func Write(w io.Writer, r *report.Report, o Options) error {
	// The analysis has just released its buffers. Unless they are collected, the heap grows to twice their
	// size with the garbage of the tiles.
	runtime.GC()
	size := int(min(cmp.Or(o.Limit, maxSize), maxSize))
	var d *draft
	var lists calls.Lists
	err := ordered.All(func() (err error) {
		d, err = draftWithin(size*2/3, r, o)
		return err
	}, func() (err error) {
		if o.Calls != nil {
			lists, err = o.Calls()
		}
		return err
	})
	defer lists.Close()
	if err != nil {
		return err
	}
	// Each GPU needs some bytes for the lists around its tiles.
	if d.data.Held, err = hold(d.page, d.model, lists, size-d.size()-300*len(d.page.GPUs)); err != nil {
		return err
	}
	return d.write(w)
}

// draftWithin returns the fullest draft that has at most so many bytes, or else the least of all.
func draftWithin(size int, r *report.Report, o Options) (*draft, error) {
	for b := wholeBudget(o.Rows); ; b = b.half() {
		p := &Page{Report: r, Simulated: r.Simulated, Flags: o.Flags}
		for _, g := range report.Prominent(r, b.gpus) {
			p.GPUs = append(p.GPUs, newGPU(g))
		}
		if d, err := newDraft(p, b); err != nil || d.size() <= size || b.entries == 0 {
			return d, err
		}
	}
}

func newGPU(g *analysis.GPU) *GPU {
	c := g.Capture
	to := &GPU{
		Label: g.Label, Index: g.Index, XCCs: g.XCCs,
		StartNs: c.StartNs, WallOffsetNs: c.WallOffsetNs,
		FromNs: int64(c.From), Cut: !c.Complete, Overview: c.Overview, Analysis: g,
	}
	if len(c.Files) > 0 {
		to.File = c.Files[0]
	}
	if g.Samples > 0 {
		to.BeginNs, to.EndNs = g.BeginNs-c.StartNs, g.EndNs-c.StartNs
	}
	return to
}

// Serve writes the page for a server. Its script asks for what package view answers.
func (p Page) Serve(w io.Writer) error {
	p.served = true
	d, err := newDraft(&p, wholeBudget(0))
	if err != nil {
		return err
	}
	return d.write(w)
}
