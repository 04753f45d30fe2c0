package doctor

import (
	"fmt"
	"io"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Print writes a table of the findings, and then one of those that have a known answer.
func (d *Diagnosis) Print(w io.Writer) error {
	switch {
	case d.Simulated && d.PlumbingOnly:
		fmt.Fprint(w, "Simulated: no GPU ran these kernels, so a pass proves only the plumbing.\n\n")
	case d.PlumbingOnly:
		fmt.Fprint(w, "No kernel left a result, as over a mock driver, so a pass proves only the plumbing.\n\n")
	case d.Simulated:
		fmt.Fprint(w, "Simulated: these findings say nothing about any hardware.\n\n")
	}
	var rows [][]string
	var compared []Finding
	for _, f := range d.Findings {
		if f.Comparison != nil {
			compared = append(compared, f)
			continue
		}
		if f.FoundIn != "" {
			f.Detail += ", found in " + f.FoundIn
		}
		width := 66
		for word := range strings.FieldsSeq(f.Detail) {
			width = max(width, len(word)) // a path must stay whole
		}
		check, status := f.Check, string(f.Status)
		for _, line := range term.Wrap(f.Detail, width) {
			rows = append(rows, []string{check, status, line})
			check, status = "", ""
		}
	}
	err := term.Table(w, []string{"CHECK", "RESULT", "DETAIL"}, rows)
	if err == nil && len(compared) > 0 {
		err = printComparisons(w, compared)
	}
	if err == nil && d.Bundle != "" {
		_, err = fmt.Fprintf(w, "\nWrote %s: findings, packets and samples, for a bug report.\n", text.Line(d.Bundle))
	}
	return err
}

// printComparisons writes a table, and below it what more there is to say. Checks that have the same to say share
// a paragraph.
func printComparisons(w io.Writer, findings []Finding) error {
	var rows [][]string
	var paragraphs []string
	checks, count := map[string][]string{}, map[Status]int{}
	for _, f := range findings {
		rows = append(rows, []string{f.Check, f.Expected, f.Measured, f.Tolerance, string(f.Status), f.Figures})
		count[f.Status]++
		paragraph := f.Remark
		if f.Status != OK {
			paragraph = f.Detail
		}
		if f.Status == Fail && f.Remark != "" {
			paragraph += "; " + f.Remark
		}
		if paragraph != "" && checks[paragraph] == nil {
			paragraphs = append(paragraphs, paragraph)
		}
		checks[paragraph] = append(checks[paragraph], f.Check)
	}
	fmt.Fprintln(w)
	err := term.Table(w, []string{"CHECK", "EXPECTED", "MEASURED", "WITHIN", "RESULT", "BEARS ON"}, rows)
	if len(paragraphs) > 0 {
		fmt.Fprintln(w)
	}
	for _, paragraph := range paragraphs {
		about := text.List(checks[paragraph])
		if n := len(checks[paragraph]); n > 3 {
			about = fmt.Sprintf("%s and %d more", checks[paragraph][0], n-1)
		}
		fmt.Fprintln(w, strings.Join(term.Wrap(text.Line(about+": "+paragraph), 96), "\n  "))
	}
	fmt.Fprintf(w, "\nOf %d known answers, %d are ok, %d failed and %d are unsettled.\n",
		len(findings), count[OK], count[Fail], count[Unsettled])
	if count[Fail] > 0 {
		fmt.Fprintln(w, "Please report the failures, with the bundle.")
	}
	return err
}
