package markdown

import "testing"

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"+14.1% ±0.2%":            "+14.1% ±0.2%",
		"-187 us":                 "-187 us",
		"1.33 ms":                 "1.33 ms",
		"gemm<128>(float*, a&)":   `gemm&lt;128&gt;(float\*, a&amp;)`,
		"__a__ ~b~ `c` $d$ e|f":   "\\_\\_a\\_\\_ \\~b\\~ \\`c\\` \\$d\\$ e\\|f",
		`![a](b) \`:               `!\[a\](b) \\`,
		"# a":                     `\# a`,
		"    - a":                 `\- a`,
		"---":                     `\---`,
		"12. a":                   `12\. a`,
		"a\n# b":                  `a\\n# b`,
		"@team fixes #12 :smile:": "@\u2060team fixes #\u206012 :\u2060smile:",
		"x://y www.z":             "x:\u2060//y www\u2060.z",
	} {
		if got := escape(text); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
	}
}
