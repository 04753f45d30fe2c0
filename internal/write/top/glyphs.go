package top

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// glyphs is what a terminal can draw.
type glyphs struct {
	// levels are the heights of a bar, from the lowest.
	levels []rune
	ascii  bool
}

var (
	unicodeGlyphs = glyphs{levels: []rune("▁▂▃▄▅▆▇█")}
	asciiGlyphs   = glyphs{levels: []rune("_.:-=+*#"), ascii: true}

	utf8Locale = regexp.MustCompile(`(?i)utf-?8`)
	// In these locales, terminals may draw a block two columns wide.
	wideLocale = regexp.MustCompile(`^(ja|ko|zh)([_.]|$)`)
	// These terminals have no blocks, or only some.
	oldTerminal = regexp.MustCompile(`^(linux|vt\d|ansi|cons\d|sun)`)
)

// localGlyphs goes by the locale and the terminal. Where no locale is set, as in most containers, it assumes UTF-8.
func localGlyphs() glyphs {
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"), "UTF-8")
	switch {
	case !utf8Locale.MatchString(locale), oldTerminal.MatchString(os.Getenv("TERM")):
		return asciiGlyphs
	case wideLocale.MatchString(locale):
		return glyphs{levels: asciiGlyphs.levels}
	}
	return unicodeGlyphs
}

// spell replaces each character that cannot be drawn with one that can.
func (g glyphs) spell(s string) string {
	if !g.ascii {
		return s
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '…':
			return '>'
		case r > unicode.MaxASCII:
			return '?'
		}
		return r
	}, s)
}
