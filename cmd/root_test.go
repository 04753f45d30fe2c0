package cmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestSetuidIsRefused(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "needs root, to make a setuid copy")
	}
	const nobody = 65534
	copied := filepath.Join(t.TempDir(), "rocspm")
	if out, err := exec.Command("install", "-m", "4755", testenv.Binary(t), copied).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if err := os.Chmod(filepath.Dir(filepath.Dir(copied)), 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(copied, "record", "--simulate", "mi300x", "--dry-run")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, _ := cmd.CombinedOutput()
	wantText(t, string(out), "will not run setuid")
}
