package term

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestShorten(t *testing.T) {
	for s, want := range map[string]string{
		"": "", "abc": "abc", "abcde": "abcde", "abcdef": "abcd…", "界界界": "界界…", "a界界界": "a界…", "\x1b[2J": `\x1b…`,
	} {
		if got := Shorten(s, 5); got != want {
			t.Errorf("%q: got %q, want %q", s, got, want)
		}
	}
}

func TestWrapKeepsEveryWordWithinTheWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		width := 10 + random.IntN(100)
		words := make([]string, 1+random.IntN(200))
		for i := range words {
			words[i] = strings.Repeat("x", random.IntN(width+1)>>random.IntN(4))
		}
		paragraph := strings.Join(words, " ")
		lines := Wrap(paragraph, width)
		if strings.Join(lines, " ") != paragraph {
			t.Fatalf("%q became %q", paragraph, lines)
		}
		for _, line := range lines {
			if len(line) > width {
				t.Fatalf("%q is wider than %d", line, width)
			}
		}
	}
}
