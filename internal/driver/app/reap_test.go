package app_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/testenv"
)

// untilReaped is shell that waits until no process in $pids exists any more, even as a zombie.
const untilReaped = `for pid in $pids; do while [ -e /proc/$pid ]; do sleep 0.02; done; done; echo reaped; exit 7`

func TestChildrenThatWeDidNotStartAreReaped(t *testing.T) {
	// The second batch comes when rocspm has no orphan left to wait for.
	const orphans = `for batch in 1 2; do
		pids=$(for i in $(seq 20); do sh -c 'sleep 0.05 >/dev/null & echo $!'; done)
		(` + untilReaped + `); done`
	becomeSubreaper := fmt.Sprintf("syscall(%d, %d, 1) == 0 or die; exec @ARGV",
		unix.SYS_PRCTL, unix.PR_SET_CHILD_SUBREAPER)
	for name, c := range map[string]struct {
		parent func(testing.TB) []string
		script string
	}{
		"PID 1": {testenv.AsPID1, `[ $PPID = 1 ] || exit; ` + orphans},
		"subreaper": {
			func(t testing.TB) []string { return []string{testenv.Program(t, "perl"), "-e", becomeSubreaper} }, orphans,
		},
		"children from before exec": {
			func(testing.TB) []string {
				const script = `true & pids=$!; (until [ -e go ]; do sleep 0.02; done) & pids="$pids $!" exec "$@"`
				return []string{"sh", "-c", script, "sh"}
			},
			`[ -n "$pids" ] || exit; echo >go; ` + untilReaped,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// With an empty cache the compiler runs too, and a lost exit status of it would give a warning.
			out, status := execute(t, []string{"env", "ROCSPM_CACHE_DIR=" + t.TempDir()}, c.parent(t),
				[]string{testenv.Binary(t)},
				strings.Fields("record --simulate mi300x-cpx -e TCC_HIT --interval 60000 -o run.spm -- sh -c"),
				[]string{c.script})
			stolen := strings.Contains(out, os.NewSyscallError("waitid", unix.ECHILD).Error())
			if status != 7 || !strings.Contains(out, "reaped") || stolen {
				t.Errorf("status %d, want the application's 7:\n%s", status, out)
			}
		})
	}
}

func TestBrokenPipeIsNoUsageErrorInPID1(t *testing.T) {
	t.Parallel()
	closeReader := []string{testenv.Program(t, "perl"), "-e", "pipe R, W; close R; open STDOUT, '>&W'; exec @ARGV"}
	out, status := execute(t, closeReader, testenv.AsPID1(t),
		[]string{testenv.Binary(t), "list-counters", "--gpu=mi300x"})
	if status != 1 || !strings.Contains(out, "broken pipe") {
		t.Errorf("status %d, want 1:\n%s", status, out)
	}
}
