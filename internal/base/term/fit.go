package term

import (
	"strings"

	"github.com/olekukonko/tablewriter/pkg/twwarp"
	"github.com/olekukonko/tablewriter/pkg/twwidth"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Width returns the columns that s takes once it is safe to print.
func Width(s string) int { return twwidth.Width(text.Line(s)) }

// Shorten makes s safe to print, and cuts it to a width.
func Shorten(s string, width int) string {
	if most := 8 * width; len(s) > most { // combining marks take bytes, but no columns
		s = strings.ToValidUTF8(s[:most], "\uFFFD") + "…"
	}
	s = text.Line(s)
	if twwidth.Width(s) <= width {
		return s
	}
	return twwidth.Truncate(s, width, "…")
}

// ShortenMiddle is Shorten for a name whose end matters.
func ShortenMiddle(s string, width int) string {
	s = text.Line(text.CutMiddle(s, 8*width))
	for most := width; most > 0; most-- { // a character may take two columns
		if cut := text.CutMiddle(s, most); twwidth.Width(cut) <= width {
			return cut
		}
	}
	return ""
}

// Wrap makes a paragraph safe to print, and breaks it at spaces. A word wider than a line is shortened.
func Wrap(paragraph string, width int) (lines []string) {
	const overflowPenalty = 1e6 // a line that is too long costs more than any ragged edge
	words := strings.Split(paragraph, " ")
	for i, word := range words {
		words[i] = Shorten(word, width)
	}
	for _, line := range twwarp.WrapWords(words, 1, width, overflowPenalty) {
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}
