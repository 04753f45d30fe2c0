package prom

import "testing"

func TestParseAddress(t *testing.T) {
	for s, want := range map[string]string{
		"9464": "127.0.0.1:9464", " :9464": "127.0.0.1:9464", "0.0.0.0:80": "0.0.0.0:80", "[::1]:1": "[::1]:1",
		"localhost:0": "localhost:0",
		"":            "", "localhost": "", "65536": "", "-1": "", "http://localhost:9464": "", "::1": "",
	} {
		if got, err := ParseAddress(s); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v, want %q", s, got, err, want)
		}
	}
}
