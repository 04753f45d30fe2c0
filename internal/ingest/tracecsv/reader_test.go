package tracecsv

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dustin/go-humanize"
)

func FuzzParseNumber(f *testing.F) {
	f.Add(uint64(9_100_000_000_000_001), "1,23,456.00")
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		want := int64(seed >> 1)
		for _, separator := range []string{"", ",", ".", "'", "\u00A0"} {
			cell := strings.ReplaceAll(humanize.Comma(want), ",", separator)
			if n, damage := parseNumber(cell); n != want || damage != "" {
				t.Errorf("%d grouped by %q: %d %s", want, separator, n, damage)
			}
		}
		if n, damage := parseNumber(text); n < 0 || n > 0 && damage != "" {
			t.Errorf("%q: %d %s", text, n, damage)
		}
	})
}

func TestEveryKindOfLineEndCountsOnce(t *testing.T) {
	const saved, want = "a\r\nb\r\r\n\nc\r", "a\r\nb\n\r\n\nc\n"
	for _, in := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
		if got, err := io.ReadAll(&lineLimiter{bufio.NewReader(in), maxRowSize}); err != nil || string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
