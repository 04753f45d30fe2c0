package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
)

// pageWidth is the columns of a terminal that a report fills.
const pageWidth = 100

const indent = "  "

// Section is a part of a report. Its parts are shown in the order of the fields, and any may be empty.
type Section struct {
	Title  string
	Alert  bool // it gives reasons to distrust the rest
	Lead   string
	Items  []string
	Tables []Table
	Strip  []string // lines that are drawn with letters, or explain them, for a terminal only
	Notes  []string
}

func (s *Section) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// wrap prints a paragraph whose first line begins with prefix, and the others with as many spaces.
func wrap(w *strings.Builder, prefix, paragraph string) {
	for _, line := range term.Wrap(paragraph, pageWidth-len(prefix)) {
		w.WriteString(prefix + line + "\n")
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func (s *Section) print(w *strings.Builder) {
	if s.Title != "" {
		wrap(w, "", s.Title)
	}
	if s.Lead != "" {
		wrap(w, indent, s.Lead)
	}
	bullet := "- "
	if s.Alert {
		bullet = "! "
	}
	for _, item := range s.Items {
		wrap(w, indent+bullet, item)
	}
	for i := range s.Tables {
		if i > 0 {
			w.WriteByte('\n')
		}
		s.Tables[i].print(w)
	}
	for _, line := range s.Strip {
		w.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
	for _, note := range s.Notes {
		wrap(w, indent, note)
	}
}

// printSections leaves a blank line between them.
func printSections(w io.Writer, sections []Section) error {
	var b strings.Builder
	for i := range sections {
		if i > 0 {
			b.WriteByte('\n')
		}
		sections[i].print(&b)
	}
	_, err := io.WriteString(w, b.String())
	return err
}
