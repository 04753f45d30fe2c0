// Package html writes a report as one page that works offline.
package html

//go:generate sh third_party/uplot/update.sh

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/write/report"
)

//go:embed assets third_party/uplot/uPlot.* third_party/uplot/LICENSE
var files embed.FS

// MaxSpans is how many kernels and ranges a page has room for.
const MaxSpans = 40_000

const maxSize = 9_000_000

// budget is what a page may hold. The first one fits all but absurd captures.
type budget struct {
	gpus, rows int
	points     int // of all lines, at their finest
	heat       int // cells of all heat maps
	nameBytes  int
}

func (b budget) half() budget {
	return budget{max(b.gpus/2, 1), max(b.rows/2, 1), b.points / 2, b.heat / 2, b.nameBytes / 2}
}

type page struct {
	Title, Simulated   string
	Heading            report.Section
	Verdict            string
	Shares             []share
	Quality            []report.Section
	Overview, Closing  []report.Section
	Details            [][]report.Section // by GPU
	Omitted            int                // GPUs
	Data               *data
	Style              template.CSS
	Script             template.JS
	ScriptHash, Credit string
}

// share is a piece of the bar under the verdict.
type share struct {
	Kind    analysis.Kind
	Percent float64
}

func concat(names ...string) string {
	var b strings.Builder
	for _, name := range names {
		content, _ := files.ReadFile(name) // embedded
		b.Write(content)
		b.WriteByte('\n')
	}
	return b.String()
}

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page.html").Funcs(template.FuncMap{
		"line": text.Line, "among": slices.Contains[[]int], "number": func(k analysis.Kind) int { return int(k) },
	}).ParseFS(files, "assets/page.html"))
})

// Write writes the page, with room for at least so many rows in its tables. It is always under 10 MB.
func Write(w io.Writer, r *analysis.Report, rows int) error {
	var out bytes.Buffer
	whole := budget{gpus: 64, rows: min(max(rows, 30), 1000), points: 400_000, heat: 250_000, nameBytes: 400_000}
	for b := whole; ; b = b.half() {
		out.Reset()
		if err := pageTemplate().Execute(&out, newPage(r, b)); err != nil {
			return err
		}
		if out.Len() <= maxSize || b.points == 0 {
			_, err := w.Write(out.Bytes())
			return err
		}
	}
}

func newPage(r *analysis.Report, b budget) *page {
	script := concat("third_party/uplot/uPlot.iife.min.js",
		"assets/common.js", "assets/tracks.js", "assets/roofline.js", "assets/timeline.js")
	hash := sha256.Sum256([]byte(script))
	gpus := report.Prominent(r, b.gpus)
	p := &page{
		Title: term.Shorten(r.Captures[0].Name, 100), Heading: report.Heading(r), Verdict: report.Verdict(r),
		Quality: report.Quality(r), Overview: report.Overview(r), Closing: report.Closing(r, b.rows),
		Omitted: len(r.GPUs) - len(gpus), Data: newData(r, gpus, b),
		Style:  template.CSS(concat("third_party/uplot/uPlot.min.css", "assets/page.css")),
		Script: template.JS(script), ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
		Credit: concat("third_party/uplot/LICENSE"),
	}
	if r.Simulated {
		p.Simulated = report.Simulated
	}
	for kind := range analysis.Kinds {
		if s := float64(r.TimeShare[kind]); s >= 0.001 {
			p.Shares = append(p.Shares, share{kind, float64(int(1000*s+0.5)) / 10})
		}
	}
	for _, g := range gpus {
		p.Details = append(p.Details, report.Details(r, g, b.rows))
	}
	return p
}
