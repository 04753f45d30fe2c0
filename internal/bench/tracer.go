package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("tracer", "The in-app library and its channel", benchTracer)
}

// benchTracer runs the tracer's own benchmarks, which build its test programs and the mock driver.
func benchTracer(b *bench) error {
	out, err := exec.CommandContext(b.ctx, "go", "test", "-run=^$", "-bench=.", "-benchtime=1x",
		"github.com/rocspm/rocspm/internal/collect/inapp").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	metric := func(benchmark, unit string) string {
		for line := range strings.Lines(string(out)) {
			words := strings.Fields(line)
			for i := 1; i < len(words); i++ {
				value, err := strconv.ParseFloat(words[i-1], 64)
				if err == nil && words[i] == unit && strings.HasPrefix(line, benchmark) {
					return text.Number(value)
				}
			}
		}
		return "not run"
	}
	const marks, ranges, dispatches = "BenchmarkMarkers/marks", "BenchmarkMarkers/ranges", "BenchmarkDispatch"
	b.table([]string{"for each", "mark", "range (push and pop)", "dispatch"}, [][]string{
		{"**ns of CPU added to the application**",
			metric(marks, "ns/marker"), metric(ranges, "ns/marker"), metric(dispatches, "added-ns/dispatch")},
		{"ns of CPU under the runtime's interception alone", "", "", metric(dispatches, "intercepted-ns/dispatch")},
		{"ns of CPU in the recorder's consumer",
			metric(marks, "recorder-ns/marker"), metric(ranges, "recorder-ns/marker"),
			metric(dispatches, "recorder-ns/dispatch")},
		{"**events a second**", metric(marks, "events/s"), metric(ranges, "events/s"), ""},
		{"**dropped**", metric(marks, "dropped"), metric(ranges, "dropped"), metric(dispatches, "dropped")},
	})
	return nil
}
