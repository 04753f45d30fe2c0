// Package secret masks passwords, keys and tokens in a command line, so that a recording can be shared.
//
// A secret is recognised in three ways: by its shape, such as the prefix of a provider's keys or its place
// in a URL (shapes.go); by being the value of an environment variable with a telling name; and by the flag,
// variable or key that it is given to (names.go and scan.go). The words of the command are joined and
// searched as one text, so the same rules apply to arguments, and to a script or a JSON object inside one.
// Where a rule cannot tell where a secret ends, it masks too much rather than too little.
package secret

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// Masked stands in place of a secret.
const Masked = "***"

// boundary separates the words of a command in the text that is searched. No argument can contain it.
const boundary = "\x00"

// maxPasses bounds the work on a command in which masking one secret keeps exposing another.
const maxPasses = 6

// Mask returns a copy of a command, with as many words, in which every secret is replaced by Masked.
// Masking the result changes nothing. It takes time in proportion to the command's length.
func Mask(command []string) []string { return mask(command, os.Environ()) }

func mask(command, environ []string) []string {
	if len(command) == 0 {
		return command
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = strings.ReplaceAll(word, boundary, "\uFFFD") // only a damaged file has one
	}
	text, known := strings.Join(words, boundary), environmentSecrets(environ)
	for range maxPasses {
		masked := known.Replace(maskNamed(maskShapes(text)))
		if masked == text {
			return strings.Split(text, boundary)
		}
		text = masked
	}
	return slices.Repeat([]string{Masked}, len(command))
}

// SameCommand reports whether two commands are equal but for their secrets. One may have been masked where
// the other was not, by another release or in another environment.
func SameCommand(a, b []string) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool {
		return a == b || strings.Contains(a, Masked) || strings.Contains(b, Masked)
	})
}

// shortestKnown is the length under which a variable's value would also match harmless text.
const shortestKnown = 8

// environmentSecrets returns what masks the values of the variables that are named as secrets.
func environmentSecrets(environ []string) *strings.Replacer {
	var values []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		value = strings.TrimSpace(value)
		if len(value) >= shortestKnown && !strings.Contains(value, Masked) && classify(name).hides(value) {
			values = append(values, value)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one may begin another
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, Masked)
	}
	return strings.NewReplacer(pairs...)
}

// span is the bytes of a text from one offset up to another.
type span struct{ from, to int }

// replace masks some spans of a text, which are in order and do not overlap. It keeps the boundaries.
func replace(text string, spans []span) string {
	var out strings.Builder
	done := 0
	for _, s := range spans {
		out.WriteString(text[done:s.from])
		out.WriteString(Masked + strings.Repeat(boundary+Masked, strings.Count(text[s.from:s.to], boundary)))
		done = s.to
	}
	return out.String() + text[done:]
}
