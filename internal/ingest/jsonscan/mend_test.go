package jsonscan

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/transform"
)

func TestUnescapedStringsAreReadAsTheyWereMeant(t *testing.T) {
	for _, name := range []string{
		"a\x01b", "line\nbreak\ttab\x00", `C:\Users\x.py(3): f`, `re.compile(\d+\.)`, `\u12 and \uZZZZ`, `ends in \`,
		`<method "x" of y>`, `say "hi"`, "\xff\xfe", strings.Repeat("\x02\\q", 5000),
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
			s := New(wrap(strings.NewReader(`{"skipped": "`+name+`",`+"\n"+`"name": "`+name+`", "pid": 7}`)), "x")
			got := map[string]string{}
			s.Object(func(key []byte) {
				if k := string(key); k == "skipped" {
					s.Skip()
				} else {
					got[k] = string(s.Scalar())
				}
			})
			if s.End(); s.Err() != nil || got["name"] != name || got["pid"] != "7" {
				t.Errorf("%.40q was read as %.40q: %v", name, got, s.Err())
			}
		}
	}
}

func TestBrokenStructureIsStillRefused(t *testing.T) {
	for _, text := range []string{
		`{"a" 1, "b": 2}`, `{"a": "x" "b": 2}`, `{"a": "x, "b": 2}`, `["a" "b"]`, `{"a": "x`,
	} {
		s := New(strings.NewReader(text), "x")
		if s.Skip(); s.Err() == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzValidJSONIsNotChanged(f *testing.F) {
	f.Add(`{"a": "x\", ", "b" : "\\" , "c":"\u00e9\"," }`)
	f.Add(`{"a": "\",          ", "b": "x"            , "c": ["\", \"y"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got, _, err := transform.String(&mender{}, text); err != nil || json.Valid([]byte(text)) && got != text {
			t.Errorf("%q became %q: %v", text, got, err)
		}
	})
}
