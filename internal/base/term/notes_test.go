package term

import (
	"strings"
	"testing"
)

func TestNotes(t *testing.T) {
	var b strings.Builder
	for _, notes := range []Notes{{W: &b}, {W: &b, Signed: true}} {
		notes.Warnf("%d lost", 3)
		notes.Notef("a\x1b")
	}
	if want := "Warning: 3 lost\nNote: a\\x1b\nrocspm: warning: 3 lost\nrocspm: a\\x1b\n"; b.String() != want {
		t.Errorf("got %q, want %q", &b, want)
	}
}
