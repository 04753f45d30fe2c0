package cmd_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/cmd"
	"github.com/rocspm/rocspm/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// TestGolden runs the command lines of each golden file in a folder that holds the fixed inputs, and
// compares all that they print and write with the rest of that file. See testdata/golden/README.md.
func TestGolden(t *testing.T) {
	dir := filepath.Join(testenv.Root(), "cmd", "testdata", "golden")
	paths := must(filepath.Glob(filepath.Join(dir, "*.golden")))
	if len(paths) == 0 {
		t.Fatalf("no golden files in %s", dir)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".golden"), func(t *testing.T) {
			want := string(must(os.ReadFile(path)))
			got := replay(t, want, filepath.Join(dir, "inputs"))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
				return
			}
			if got != want {
				t.Errorf("%s%s\nTo see every change, run 'go test ./cmd -run TestGolden -update' and 'git diff'.",
					filepath.Base(path), firstDifference(got, want))
			}
		})
	}
}

const prompt = "$ rocspm"

// replay runs the command lines of a transcript, and returns a new transcript.
func replay(t *testing.T, transcript, inputs string) string {
	work := t.TempDir()
	if err := os.CopyFS(work, os.DirFS(inputs)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(work)
	t.Setenv("ROCSPM_SYSFS", t.TempDir()) // a machine without GPUs

	var out strings.Builder
	shown := paragraphs{}
	for line := range strings.Lines(transcript) {
		args, isCommand := strings.CutPrefix(line, prompt)
		if !isCommand {
			continue
		}
		before := readTree(t)
		var stdout, stderr bytes.Buffer
		status := cmd.Main(strings.Fields(args), strings.NewReader(""), &stdout, &stderr)
		fmt.Fprintf(&out, "%s\nstatus %d\n", strings.TrimSpace(line), status)
		show := func(title string, data []byte) {
			fmt.Fprintf(&out, "--- %s\n", title)
			for _, paragraph := range render(title, data) {
				out.WriteString(shown.once(normalise(paragraph, work), title))
			}
		}
		if stdout.Len() > 0 {
			show("stdout", stdout.Bytes())
		}
		if stderr.Len() > 0 {
			show("stderr", stderr.Bytes())
		}
		after := readTree(t)
		for _, name := range slices.Sorted(maps.Keys(after)) {
			if old, existed := before[name]; !existed || !bytes.Equal(old, after[name]) {
				show(name, after[name])
			}
		}
		for _, name := range slices.Sorted(maps.Keys(before)) {
			if _, exists := after[name]; !exists {
				fmt.Fprintf(&out, "--- %s is gone\n", name)
			}
		}
		out.WriteString("\n")
	}
	if out.Len() == 0 {
		t.Fatalf("no line starts with %q", prompt)
	}
	return out.String()
}

// readTree returns every file under the working folder.
func readTree(t *testing.T) map[string][]byte {
	files := map[string][]byte{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// variable lists what differs from one run or build to the next, and what stands for it.
var variable = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(rocspm version |"?version"?: ?")[^"\s]+`), "${1}VERSION"},
	{regexp.MustCompile(`rocspm-\S+-\d{4}-\d\d-\d\d_\d\d\.\d\d\.\d\d-\d+`), "rocspm-HOST-TIME-PID"},
	{regexp.MustCompile(`(?m)^free +.*`), "free      SPACE"},
	// The sizes of files depend on the encoder.
	{regexp.MustCompile(`(?m)^((?:Wrote|Converted|Reduced) .*)\([\d.]+ [kM]?B\)`), "${1}(SIZE)"},
}

func normalise(text, work string) string {
	text = strings.ReplaceAll(text, work, "WORK")
	for _, v := range variable {
		text = v.pattern.ReplaceAllString(text, v.with)
	}
	return text
}

// paragraphs remembers, for each paragraph of a transcript, the output that had it first.
type paragraphs map[string]string

// once returns a paragraph or, if it is long and has been shown, a line that says where.
func (p paragraphs) once(text, title string) string {
	first, seen := p[text]
	if !seen {
		p[text] = title
	}
	if start, _, _ := strings.Cut(text, "\n"); seen && len(text) > 400 {
		return fmt.Sprintf("%.40s ... as in an earlier %s\n", start, first)
	}
	return text
}

// firstDifference describes the first line in which two unequal transcripts differ.
func firstDifference(got, want string) string {
	gotLines := strings.Split(got+"\n[end]", "\n")
	wantLines := strings.Split(want+"\n[end]", "\n")
	i, command := 0, ""
	for ; gotLines[i] == wantLines[i]; i++ {
		if strings.HasPrefix(gotLines[i], prompt) {
			command = gotLines[i]
		}
	}
	return fmt.Sprintf(":%d, after %s\n got: %s\nwant: %s", i+1, command, gotLines[i], wantLines[i])
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
