// Package markdown writes a short summary of a report in GitHub's Markdown, for a pull request or for the summary
// page of a CI job.
//
// Package report chooses and words the sections, and this package only lays them out. Names come from the profiled
// program and rules from the user, so all text is escaped: none of it can become markup, a link, a mention of a
// person or a reference to an issue.
package markdown

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/write/report"
)

// Write writes the summary of a report.
func Write(w io.Writer, r *report.Report) error {
	var page strings.Builder
	page.WriteString("### rocspm: " + escape(report.Outcome(r)) + "\n")
	for _, s := range report.Digest(r) {
		for _, block := range blocks(&s) {
			page.WriteString("\n" + block + "\n")
		}
	}
	_, err := io.WriteString(w, page.String())
	return err
}

// blocks returns the paragraphs, lists and tables of a section.
func blocks(s *report.Section) []string {
	var all, list []string
	if s.Title != "" {
		all = append(all, "**"+escape(s.Title)+"**")
	}
	for _, item := range s.Items {
		list = append(list, "- "+escape(item))
	}
	for _, card := range s.Cards {
		list = append(list, "- **"+escape(card.Title)+"**")
		for _, line := range card.Lines {
			list = append(list, "  - "+escape(line))
		}
	}
	all = append(all, escape(s.Lead), strings.Join(list, "\n"))
	for i := range s.Tables {
		all = append(all, table(&s.Tables[i]))
	}
	for _, note := range s.Notes {
		all = append(all, escape(note))
	}
	return slices.DeleteFunc(all, func(block string) bool { return block == "" })
}

// table leaves out a column of pictures, which need a terminal's font.
func table(t *report.Table) string {
	columns := len(t.Header)
	if t.Drawn != "" {
		columns--
	}
	var lines []string
	for _, row := range slices.Concat([][]string{t.Header}, t.Rows) {
		line := "|"
		for _, cell := range row[:columns] {
			line += " " + escape(cell) + " |"
		}
		lines = append(lines, line)
	}
	rule := "|"
	for i := range columns {
		if slices.Contains(t.Numeric, i) {
			rule += " ---: |"
		} else {
			rule += " --- |"
		}
	}
	return strings.Join(slices.Insert(lines, 1, rule), "\n")
}

var (
	// signs are those that mean something anywhere in a line.
	signs = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;")
	// opening matches what would begin a heading, a list or a rule at the start of a line. Its group comes before
	// the sign that has to be escaped.
	opening = regexp.MustCompile(`^(\d*)([.)](?:\s|$)|#|[-+=](?:[-=\s]|$))`)
	// linking matches what GitHub makes a link, a mention or an emoji of, even if it is escaped. Its groups lie on
	// either side of the place to break it at.
	linking = regexp.MustCompile(`(?i)(@)(\w)|(#|\bGH-)(\d)|(:)(//|[\w+-]+:)|(www)(\.)`)
)

// escape returns text that is shown as it is, on one line.
func escape(s string) string {
	const wordJoiner = "\u2060" // It is invisible.
	s = linking.ReplaceAllString(strings.TrimSpace(text.Line(s)), "${1}${3}${5}${7}"+wordJoiner+"${2}${4}${6}${8}")
	return opening.ReplaceAllString(signs.Replace(s), `$1\$2`)
}
