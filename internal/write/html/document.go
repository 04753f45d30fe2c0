package html

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io/fs"
	"regexp"
	"slices"
	"sync"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

//go:embed assets/*.js assets/page.*
var files embed.FS

// document is what the template takes.
type document struct {
	Title, Simulated, Failure string
	Served                    bool
	Heading                   report.Section
	Verdict                   string
	Shares                    []share
	// Opening has the warnings, the rules and the changes from a baseline. Then come Steps and Ranks.
	Opening, Ranks []report.Section
	Steps          []stepCard
	// Diagnosis goes with the verdict: before the timeline if there are no Steps, and otherwise after it.
	Diagnosis []report.Section
	// Details has the tables of each GPU.
	Details           [][]report.Section
	Overview, Remarks []report.Section
	// Omitted counts the GPUs that are not drawn.
	Omitted    int
	ByClock    bool
	Style      template.CSS
	Script     template.JS
	ScriptHash string
}

// share is a piece of the bar under the verdict.
type share struct {
	Kind    analysis.Kind
	Percent float64
}

func newDocument(p *Page, m *model, b budget) *document {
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
		d.Steps = m.cards
	}
	return d
}

func (d *document) addReport(p *Page, rows int) {
	r := p.Report
	d.Title = term.Shorten(r.Captures[0].Name, 100)
	d.Heading, d.Verdict = report.Heading(r), report.Verdict(r)
	d.Opening = append(report.Quality(r), report.Decisive(r)...)
	d.Diagnosis, d.Overview = report.Diagnosis(r), report.Overview(r)
	// The section on the straggler leads, since it is a verdict too.
	if len(r.GPUs) > 1 {
		d.Ranks, d.Overview = d.Overview[:1], d.Overview[1:]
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
	shown := slices.Concat(d.Opening, d.Ranks, d.Diagnosis, d.Overview)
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
