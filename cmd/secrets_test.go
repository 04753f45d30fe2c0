package cmd

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

const password = "correcthorsebattery"

// wantNoPassword fails if the password is in a text, or in the name or the content of a file below a folder.
func wantNoPassword(t *testing.T, dir, printed string) (files int) {
	t.Helper()
	if strings.Contains(printed, password) {
		t.Errorf("the password is printed in:\n%.2000s", printed)
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		if strings.Contains(path, password) || bytes.Contains(data, []byte(password)) {
			t.Errorf("the password is in %s", path)
		}
		files++
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestRecordMasksSecretsAndPassesThemOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := exec.CommandContext(t.Context(), testenv.Binary(t), "record", "--simulate", "mi300x-cpx", "--no-trace",
		"--duration", "10ms", "-o", "%args%.spm", "-o", "a.parquet", "-o", "a.arrow", "-o", "a.html", "-o", "a.json",
		"-o", "a.pftrace", "--", "echo", "--api-key", password, "--max-tokens", "128", "-k", password+"2")
	var stderr bytes.Buffer
	c.Dir, c.Stderr, c.Env = dir, &stderr, append(os.Environ(), "SERVICE_TOKEN="+password+"2")
	stdout, err := c.Output()
	want := "--api-key " + password + " --max-tokens 128 -k " + password + "2\n"
	if err != nil || string(stdout) != want {
		t.Fatalf("the application printed %q, want %q (%v)\n%s", stdout, want, err, &stderr)
	}
	if files := wantNoPassword(t, dir, stderr.String()); files < 6 {
		t.Errorf("only %d files were written", files)
	}
	captures, _ := filepath.Glob(filepath.Join(dir, "*.spm"))
	wantText(t, mustRun(t, "report", captures[0]).stdout, "echo --api-key '***' --max-tokens 128 -k '***'")
}

func TestSecretsOfAnOlderCaptureAreMasked(t *testing.T) {
	h := capturetest.Header(1, 2, 2, 1)
	h.Application = []string{"serve", "--password", password, "-k", password + "2"}
	h.CommandLine = append([]string{"rocspm", "record", "--"}, h.Application...)
	old, dir := makeUp(t, h).path, t.TempDir()
	if data, _ := os.ReadFile(old); !bytes.Contains(data, []byte(password)) {
		t.Fatal("the capture should hold the password")
	}
	t.Setenv("SERVICE_TOKEN", password+"2")
	var printed strings.Builder
	for _, name := range strings.Fields("a.spm a.parquet a.arrow a.html a.json a.pftrace set/") {
		printed.WriteString(mustRun(t, "convert", old, "-o", dir+"/"+name).stderr)
	}
	mustRun(t, "convert", old, "-o", dir+"/small.spm", "--resolution", "1ms")
	printed.WriteString(mustRun(t, "convert", old, "-o", "-").stdout)
	printed.WriteString(mustRun(t, "report", old).stdout + mustRun(t, "report", old, "--format", "json").stdout)
	wantNoPassword(t, dir, printed.String())

	// Without the variable, the original keeps a word that its copy has masked. They are still one recording.
	t.Setenv("SERVICE_TOKEN", "")
	mustRun(t, "convert", old, dir+"/a.spm", "-o", dir+"/both/")
	once, _ := filepath.Glob(dir + "/set/*/*/*.parquet")
	both, _ := filepath.Glob(dir + "/both/*/*/*.parquet")
	want, _ := parquetRows(t, once[0])
	if got, _ := parquetRows(t, both[0]); len(both) != 1 || got != want {
		t.Errorf("a capture and its copy make %d files, the first of %d rows; want one of %d", len(both), got, want)
	}
}
