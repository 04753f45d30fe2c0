// Package text formats things for people, and keeps users' text from acting as anything but text.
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

// Lines is Line for text whose line breaks are meant.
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

// CutMiddle shortens s to at most so many characters, and keeps its end, where like names tend to differ.
func CutMiddle(s string, most int) string {
	runes := []rune(s)
	if len(runes) <= most {
		return s
	}
	tail := (most - 1) * 2 / 5
	return string(runes[:most-1-tail]) + "…" + string(runes[len(runes)-tail:])
}
