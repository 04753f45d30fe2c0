package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestNewReader(t *testing.T) {
	for saved, want := range map[string]string{
		"":                                "",
		"a":                               "a",
		"a\r\nµ\r\r\n\nb\r":               "a\nµ\n\n\nb\n",
		"\xEF\xBB\xBFa\n":                 "a\n",
		"\xFF\xFEa\x00\r\x00\n\x00":       "a\n",
		"\xFE\xFF\x00a\x00\xB5":           "aµ",
		"a\x00\xB5\x00":                   "aµ",
		"\x00a\xD8\x3D\xDE\x00":           "a\U0001F600",
		"caf\xE9 is not UTF-8, and stays": "caf\xE9 is not UTF-8, and stays",
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			if got, err := io.ReadAll(wrap(NewReader(wrap(strings.NewReader(saved))))); err != nil || string(got) != want {
				t.Errorf("%q reads as %q, %v; want %q", saved, got, err, want)
			}
		}
	}
}

func TestReadErrorIsPassedOn(t *testing.T) {
	if _, err := io.ReadAll(NewReader(iotest.ErrReader(io.ErrClosedPipe))); err != io.ErrClosedPipe {
		t.Errorf("got %v", err)
	}
}
