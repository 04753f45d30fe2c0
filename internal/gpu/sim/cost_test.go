package sim

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
)

func TestEachDeviceReportsItsCostOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "costs")
	t.Setenv(CostVariable, path)
	layout := plan(t, "mi300x", "SQ_CYCLES TCC_HIT", aqlprofile.Options{Interval: 2048})
	start := time.Now()
	for range 2 {
		d, _ := play(t, Config{}, layout, 4*ms)
		_, _ = d.Close(), d.Close()
	}
	elapsed := time.Since(start)
	text, _ := os.ReadFile(path)
	lines := strings.Fields(string(text))
	if len(lines) != 2 {
		t.Fatalf("two devices wrote %q", text)
	}
	for _, line := range lines {
		if ns, _ := strconv.Atoi(line); ns <= 0 || time.Duration(ns) > elapsed {
			t.Errorf("a cost of %s ns in %v", line, elapsed)
		}
	}
}
