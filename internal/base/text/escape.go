// Package text formats numbers, sizes, times and lists for people, so that every output words them alike. It
// also handles text that comes from users: it escapes control characters for terminals, quotes arguments for a
// shell, decodes files by their byte order mark, and suggests the nearest name for a misspelt one.
package text

import (
	"strconv"
	"strings"
	"unicode"
)

// Line makes s safe to print on one line of a terminal: control characters and direction overrides
// are spelled out, and invalid UTF-8 is replaced.
func Line(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		quoted := strconv.QuoteRuneToASCII(r)
		b.WriteString(quoted[1 : len(quoted)-1])
	}
	return b.String()
}

// Lines is like Line, but keeps line breaks.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i := range lines {
		lines[i] = Line(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Command joins arguments as a POSIX shell would need them typed.
func Command(args []string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = arg
		if arg == "" || strings.ContainsFunc(arg, needsQuotes) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,=+@%", r)
}

// CutMiddle shortens s to a number of characters by cutting out its middle. It keeps the end, because that is
// where similar names tend to differ.
func CutMiddle(s string, most int) string {
	runes := []rune(s)
	if len(runes) <= most {
		return s
	}
	tail := (most - 1) * 2 / 5
	return string(runes[:most-1-tail]) + "…" + string(runes[len(runes)-tail:])
}
