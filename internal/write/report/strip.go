package report

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Letters draws each kind, and then time that was not sampled.
const Letters = "CMn.? "

// strip draws the kinds over time, in at most so many letters.
func strip(g *analysis.GPU, width int) string {
	var b strings.Builder
	for _, kind := range g.Timeline(width).Kinds {
		b.WriteByte(Letters[kind])
	}
	return b.String()
}

// legend explains the letters of some strips.
func legend(strips string) string {
	var parts []string
	for kind := range analysis.Kinds {
		if letter := Letters[kind : kind+1]; strings.Contains(strips, letter) {
			parts = append(parts, letter+" "+kind.String())
		}
	}
	if strings.Contains(strips, " ") {
		parts = append(parts, "blank: not sampled")
	}
	return strings.Join(parts, "  ")
}

// uniform reports whether a picture is one letter throughout, and so says nothing.
func uniform(picture string) bool {
	first, _ := utf8.DecodeRuneInString(picture)
	return strings.Trim(picture, string(first)) == ""
}

// stripWithAxis returns nothing if the kind never changes.
func stripWithAxis(g *analysis.GPU, width int) []string {
	line := strip(g, width)
	if uniform(line) {
		return nil
	}
	begin := moment(max(g.BeginNs-g.Capture.StartNs, 0), 1e9)
	end := moment(g.EndNs-g.Capture.StartNs, 1e9)
	key := legend(line)
	spaces := len(line) - len(begin) - len(end)
	if spaces < len(key)+6 {
		return []string{line, fmt.Sprintf("%s%*s%s", begin, max(spaces, 2), "", end), key}
	}
	spaces -= len(key)
	return []string{line, fmt.Sprintf("%s%*s%s%*s%s", begin, spaces/2, "", key, spaces-spaces/2, "", end)}
}

// sparkline draws values against zero and their greatest, and leaves a space where there is none.
func sparkline(values []float64) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	var least, most float64
	for _, v := range values {
		if !math.IsNaN(v) {
			least, most = min(least, v), max(most, v)
		}
	}
	line := make([]rune, len(values))
	for i, v := range values {
		line[i] = levels[0]
		if level := (v - least) / (most - least); math.IsNaN(v) {
			line[i] = ' '
		} else if level > 0 {
			line[i] = levels[int(math.Round(level*float64(len(levels)-1)))]
		}
	}
	return string(line)
}
