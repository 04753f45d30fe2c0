package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
)

// The columns that a report fills.
const (
	// pageWidth is used when there is no terminal to ask.
	pageWidth          = 100
	minWidth, maxWidth = 60, 250
	maxProseWidth      = 120
)

const indent = "  "

// Section is a part of a report. Its parts are shown in the order of the fields, and any may be empty.
type Section struct {
	Title string
	// Alert says that the section gives reasons to distrust the rest.
	Alert  bool
	Lead   string
	Items  []string
	Cards  []Card
	Tables []Table
	// draw returns a picture made of letters, which only a terminal shows.
	draw  func(width int) []string
	Notes []string
}

// Card is a heading with its paragraphs.
type Card struct {
	Title string
	Lines []string
}

func (s *Section) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// printer lays sections out on a terminal.
type printer struct {
	strings.Builder
	width int
}

// wrap prints a paragraph whose first line begins with prefix, and the others with as many spaces.
func (p *printer) wrap(prefix, paragraph string) {
	for _, line := range term.Wrap(paragraph, min(p.width, maxProseWidth)-len(prefix)) {
		p.WriteString(prefix + line + "\n")
		prefix = strings.Repeat(" ", len(prefix))
	}
}

func (p *printer) section(s *Section) {
	if s.Title != "" {
		p.wrap("", s.Title)
	}
	if s.Lead != "" {
		p.wrap(indent, s.Lead)
	}
	bullet := "- "
	if s.Alert {
		bullet = "! "
	}
	for _, item := range s.Items {
		p.wrap(indent+bullet, item)
	}
	for _, card := range s.Cards {
		p.wrap(indent, card.Title)
		for _, line := range card.Lines {
			p.wrap(indent+indent+indent, line)
		}
	}
	for i := range s.Tables {
		if i > 0 {
			p.WriteByte('\n')
		}
		p.table(s.Tables[i])
	}
	if s.draw != nil {
		for _, line := range s.draw(p.width - len(indent)) {
			p.WriteString(strings.TrimRight(indent+line, " ") + "\n")
		}
	}
	for _, note := range s.Notes {
		p.wrap(indent, note)
	}
}

// printSections writes what layOut returns.
func printSections(w io.Writer, sections []Section) error {
	_, err := io.WriteString(w, layOut(w, sections))
	return err
}

// layOut fills the width of w's terminal with some sections, and leaves a blank line between them.
func layOut(w io.Writer, sections []Section) string {
	p := printer{width: min(max(cmp.Or(term.Columns(w), pageWidth), minWidth), maxWidth)}
	for i := range sections {
		if i > 0 {
			p.WriteByte('\n')
		}
		p.section(&sections[i])
	}
	return p.String()
}
