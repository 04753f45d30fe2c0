package record

import (
	"strings"
	"testing"
	"time"
)

// Each picture has a character for each second: sampling, waiting, over.
func TestAt(t *testing.T) {
	for _, c := range []struct {
		delay, duration time.Duration
		periods, want   string
	}{
		{0, 0, "", "############"},
		{2, 3, "", "..###xxxxxxx"},
		{0, 0, "1:2:2 2000ms:1:1", ".##.##..#xxx"},
		{1, 8, "0:1:1,2:1:0", ".#..#..#.xxx"},
	} {
		periods, err := ParsePeriods([]string{c.periods}, time.Second)
		if err != nil {
			t.Fatal(err)
		}
		s := Schedule{c.delay * time.Second, c.duration * time.Second, periods}
		var got strings.Builder
		for now := time.Duration(0); got.Len() < 12; {
			on, next, over := s.At(now)
			mark := map[[2]bool]string{{true, false}: "#", {false, false}: ".", {false, true}: "x"}[[2]bool{on, over}]
			got.WriteString(strings.Repeat(mark, int((min(next, 12*time.Second)-now)/time.Second)))
			now = next
		}
		if got.String() != c.want {
			t.Errorf("%+v: got %s", c, got.String())
		}
	}
}

func TestBadPeriods(t *testing.T) {
	for _, bad := range []string{"1:2", "1:0:1", "-1:1:1", "1:1:-1", "a:1:1", "1:1:0 1:1:1", "1e99:1:1", "nan:1:1"} {
		if _, err := ParsePeriods([]string{bad}, time.Second); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzPeriods(f *testing.F) {
	f.Add("1:2:3 0.5s:1m:0", uint32(77))
	f.Fuzz(func(t *testing.T, text string, ms uint32) {
		periods, err := ParsePeriods([]string{text}, time.Second)
		now := time.Duration(ms) * time.Millisecond
		if _, next, _ := (Schedule{Periods: periods}).At(now); err == nil && next <= now {
			t.Errorf("%q at %v: next change at %v", text, now, next)
		}
	})
}
