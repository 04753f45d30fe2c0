package term

import (
	"strings"
	"testing"
)

func TestTable(t *testing.T) {
	var b strings.Builder
	if err := Table(&b, []string{"name", "calls"}, [][]string{{"a\x1b", "7"}, {"longer one", "120"}}, 1); err != nil {
		t.Fatal(err)
	}
	want := "name        calls\na\\x1b           7\nlonger one    120\n"
	if b.String() != want {
		t.Errorf("got\n%s\nwant\n%s", b.String(), want)
	}
}
