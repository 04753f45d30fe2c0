package text

import (
	"testing"
)

func TestFormats(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Line("a\x1b[2J\nb\u202e\xff"), `a\x1b[2J\nb\u202e` + "\ufffd"},
		{Lines("a\n\tb"), "a\n\\tb"},
		{Command([]string{"./app", "it's", "", "$(x)"}), `./app 'it'\''s' '' '$(x)'`},
		{SI(2.022e12, "B/s"), "2.02 TB/s"},
		{SI(999.7, ""), "1.00 k"},
		{Bytes(512), "512 B"},
		{Duration(3901), "3.90 us"},
		{Duration(600e9), "600 s"},
		{Count(-1234567), "-1,234,567"},
		{Count(-123), "-123"},
		{Percent(0.3815), "38.1%"},
		{TenthsPercent(0.05), "5.0%"},
		{WholePercent(0.5), "50%"},
		{WholePercent(0.996), "99.6%"},
		{Plural(1, "GPU"), "1 GPU"},
		{Plural(2048, "GPU"), "2,048 GPUs"},
		{List([]string{"a", "b", "c"}), "a, b and c"},
		{Number(0), "0"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
