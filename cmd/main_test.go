package cmd

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// result is what one command line printed and returned.
type result struct {
	status         int
	stdout, stderr string
}

// run executes a command line in this process.
func run(args ...string) result {
	var stdout, stderr bytes.Buffer
	status := Main(args, strings.NewReader(""), &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// mustRun executes a command line that has to succeed.
func mustRun(t *testing.T, args ...string) result {
	t.Helper()
	r := run(args...)
	if r.status != 0 {
		t.Fatalf("rocspm %q: status %d\n%s", args, r.status, r.stderr)
	}
	return r
}

// wantText fails unless got holds every part.
func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("missing %q in:\n%s", part, got)
		}
	}
}

func TestUnknownFlagIsUsageError(t *testing.T) {
	r := run("--nonsense")
	if r.status != 2 {
		t.Errorf("status %d, want 2", r.status)
	}
	wantText(t, r.stderr, "--nonsense", "--help")
}

func TestVersion(t *testing.T) {
	wantText(t, mustRun(t, "--version").stdout, "rocspm version ")
}

// must returns the value of a call that cannot fail in a sound test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
