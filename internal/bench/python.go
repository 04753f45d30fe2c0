package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest"
)

func init() { register("python", "Tables through Python", benchPython) }

//go:embed table.py
var tableScript string

func benchPython(b *bench) error {
	root, err := exec.CommandContext(b.ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("finding the Python package: %w", err)
	}
	p := pythonBench{b, filepath.Join(strings.TrimSpace(string(root)), "python")}
	if err := p.tables(); err != nil {
		return err
	}
	return p.windows()
}

type pythonBench struct {
	*bench
	// source is the folder that holds the package.
	source string
}

// bestCall returns the least time that it takes to open a capture and call a method of the run, in a Python that has
// imported pyarrow already, as a notebook has. It runs any other commands in turn, and returns their least times too.
func (p pythonBench) bestCall(path, method string, others ...command) ([]time.Duration, error) {
	call := command{cores: 2, args: []string{p.python, "-c", tableScript, path, method}, env: []string{
		"PYTHONPATH=" + p.source, "PYTHONDONTWRITEBYTECODE=1", "ROCSPM_PROGRAM=" + p.binary,
	}}
	best := make([]time.Duration, 1+len(others))
	for run := range p.runs {
		for i, c := range append([]command{call}, others...) {
			u, err := p.once(c)
			if err == nil && i == 0 {
				_, err = fmt.Sscan(u.stdout, &u.Wall)
			}
			if err != nil {
				return nil, err
			}
			if run == 0 || u.Wall < best[i] {
				best[i] = u.Wall
			}
		}
	}
	return best, nil
}

// tables compares each table with the command that streams it.
func (p pythonBench) tables() error {
	path := p.path("llm.spm")
	if _, err := p.once(p.record(defaultSet, model, p.seconds(3), path)); err != nil {
		return err
	}
	var rows [][]string
	for _, table := range [][2]string{
		{"kernels()", "report"},
		{"ranges()", "report --by range"},
		{"calls()", "convert --table kernels"},
		{"samples()", "convert --detail gpu"},
		{`samples(detail="xcc")`, "convert --detail xcc"},
	} {
		// The stream goes to a file. With -o FILE, the other tables would be written too, which is more work.
		args := append(strings.Fields(table[1]), path, "-o", "-")
		direct := command{cores: 2, output: p.path("out"), args: append([]string{
			"sh", "-c", `exec "$@" >"$0"`, p.path("out"), p.binary,
		}, args...)}
		best, err := p.bestCall(path, table[0], direct)
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			"`" + table[0] + "`", text.Duration(int64(best[1])), text.Duration(int64(best[0])),
			times(best[0].Seconds() / best[1].Seconds()),
		})
	}
	p.table([]string{"table", "command", "Python", "**Python against the command** (target 1.2x)"}, rows)
	return nil
}

// windows reads 10 ms from the middle of a capture. The time grows with the number of records, of which a packed
// capture has more for its size.
func (p pythonBench) windows() error {
	short, long, packed := p.path("short.spm"), p.path("long.spm"), p.path("packed.spm")
	if _, err := p.noisyCapture(short, defaultSet, 200e6, true); err != nil {
		return err
	}
	if err := repeatCapture(p.bench, long, short, 25); err != nil {
		return err
	}
	var columns [][]figure
	for _, path := range []string{long, packed} {
		if path == packed { // There need not be room for both.
			if err := os.Remove(long); err != nil {
				return err
			}
			if _, err := p.noisyCapture(packed, defaultSet, 20e9, false); err != nil {
				return err
			}
		}
		whole, err := ingest.Summarize(path)
		if err != nil {
			return err
		}
		middle := (whole.FirstNs+whole.LastNs)/2 - whole.Describe().StartNs
		best, err := p.bestCall(path, fmt.Sprintf(`samples(start="%dns", stop="%dns")`, middle, middle+10e6))
		if err != nil {
			return err
		}
		columns = append(columns, []figure{
			{"of a capture that is", map[string]string{long: "raw", packed: "packed"}[path]},
			{"size", text.Bytes(fileSize(path))},
			{"length", text.Duration(whole.LastNs - whole.FirstNs)},
			{"**opening it and reading 10 ms** (target 0.3 s for 5 GB)", text.Duration(int64(best[0]))},
		})
	}
	p.columns(columns)
	return nil
}
