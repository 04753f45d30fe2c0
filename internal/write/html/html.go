// Package html makes the page of a report: one file that works offline, or the same page for a server that
// answers its questions.
//
// The page has three parts. The text and the small tables are sections from package report, laid out by
// assets/page.html. The model is JSON for the script, with the charts, the lanes of events and the tables of
// kernels. The timeline's figures come as frames from package zoom: an offline page holds them at a few levels
// of zoom, as finely as its size allows, and a served page asks for each one. The script only draws: every
// figure, verdict and caveat comes from Go.
package html

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
	"github.com/rocspm/rocspm/internal/write/report"
)

//go:embed assets/*.js assets/page.*
var files embed.FS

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

// Write writes the offline page, with room for at least so many rows in the report's tables. It spends
// up to 10 MB on detail, or up to limit if that is less and not 0. The analyses need Options.Overview.
func Write(w io.Writer, r *report.Report, rows int, limit int64) error {
	// The analysis has just released its buffers. Unless they are collected, the heap grows to twice their
	// size with the garbage of the tiles.
	runtime.GC()
	size := int(min(cmp.Or(limit, maxSize), maxSize))
	for b := wholeBudget(rows); ; b = b.half() {
		p := &Page{Report: r, Simulated: r.Simulated}
		for _, g := range report.Prominent(r, b.gpus) {
			p.GPUs = append(p.GPUs, newGPU(g))
		}
		m := newModel(p, b)
		d, err := newDocument(p, m, b)
		var bare bytes.Buffer
		if err == nil {
			err = pageTemplate().Execute(&bare, d)
		}
		if err != nil {
			return err
		}
		if bare.Len() > size*2/3 && b.entries > 0 {
			continue
		}
		// Each GPU needs some bytes for the lists around its tiles.
		room := size - bare.Len() - 200*len(p.GPUs)
		for i, g := range p.GPUs {
			levels := newLevels(g, lineNames(m.GPUs[i].Charts), m.GPUs[i].Heat, room/len(p.GPUs))
			d.Data.Levels = append(d.Data.Levels, levels)
		}
		return pageTemplate().Execute(w, d)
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
	b := wholeBudget(0)
	d, err := newDocument(&p, newModel(&p, b), b)
	if err != nil {
		return err
	}
	return pageTemplate().Execute(w, d)
}

// document is what the template takes.
type document struct {
	Title, Simulated, Failure string
	Served                    bool
	Heading                   report.Section
	Verdict                   string
	Shares                    []share
	Quality, Leading          []report.Section
	// Compared takes the place of Leading if there is a baseline, and stands before the verdict.
	Compared []report.Section
	// Details has the tables of each GPU.
	Details           [][]report.Section
	Overview, Remarks []report.Section
	// Omitted counts the GPUs that are not drawn.
	Omitted int
	ByClock bool
	Data    struct {
		// Model is the model as deflated JSON.
		Model []byte `json:"model"`
		// Levels has those of each GPU.
		Levels [][]level `json:"levels"`
	}
	Style      template.CSS
	Script     template.JS
	ScriptHash string
}

// share is a piece of the bar under the verdict.
type share struct {
	Kind    analysis.Kind
	Percent float64
}

func newDocument(p *Page, m *model, b budget) (*document, error) {
	code := script()
	hash := sha256.Sum256(code)
	style, _ := files.ReadFile("assets/page.css") // embedded
	d := &document{
		Failure: analysis.OneLine(p.Failure), Served: p.served,
		Style: template.CSS(style), Script: template.JS(code), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	_, d.ByClock = align(p.GPUs)
	if len(p.GPUs) > 0 {
		d.Title = term.Shorten(p.GPUs[0].File, 100)
	}
	if p.Simulated {
		d.Simulated = report.Simulated
	}
	if p.Report != nil {
		d.addReport(p, b.rows)
	}
	encoded, err := json.Marshal(m)
	d.Data.Model = deflate(encoded)
	return d, err
}

func (d *document) addReport(p *Page, rows int) {
	r := p.Report
	d.Title = term.Shorten(r.Captures[0].Name, 100)
	d.Heading, d.Verdict = report.Heading(r), report.Verdict(r)
	d.Quality, d.Leading = report.Quality(r), report.Leading(r)
	d.Overview = report.Overview(r)
	if r.Baseline != nil {
		d.Compared, d.Leading = d.Leading, nil
	}
	// The section on the straggler leads, since it is a verdict too.
	if len(r.GPUs) > 1 {
		d.Leading, d.Overview = slices.Concat(d.Overview[:1], d.Leading), d.Overview[1:]
	}
	d.Omitted = max(len(r.GPUs)-len(p.GPUs), 0)
	for kind := range analysis.Kinds {
		if s := float64(r.TimeShare[kind]); s >= 0.001 {
			d.Shares = append(d.Shares, share{kind, float64(int(1000*s+0.5)) / 10})
		}
	}
	d.Details = make([][]report.Section, len(p.GPUs))
	for i, g := range p.GPUs {
		if g.Analysis != nil {
			d.Details[i] = report.Details(r, g.Analysis, rows)
		}
	}
	shown := slices.Concat(d.Compared, d.Leading, d.Overview)
	if len(d.Details) == 1 { // Of several GPUs, the page shows the tables of only one at a time.
		shown = append(shown, d.Details[0]...)
	}
	d.Remarks = report.Remarks(r, rows, shown)
}

// moduleSyntax is what tells the modules of the script apart.
var moduleSyntax = regexp.MustCompile(`(?m)^(import [^;]*;\n|export )`)

// script joins the modules into one, which a page can hold. So no two may declare the same name, and
// only main.js, which comes last, may use another as it loads.
var script = sync.OnceValue(func() []byte {
	const main = "assets/main.js"
	names, _ := fs.Glob(files, "assets/*.js") // embedded
	var code []byte
	for _, name := range append(slices.DeleteFunc(names, func(name string) bool { return name == main }), main) {
		module, _ := files.ReadFile(name)
		code = append(code, moduleSyntax.ReplaceAll(module, nil)...)
	}
	return code
})

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"line": text.Line, "among": slices.Contains[[]int], "number": func(k analysis.Kind) int { return int(k) },
	}).ParseFS(files, "assets/page.html"))
})
