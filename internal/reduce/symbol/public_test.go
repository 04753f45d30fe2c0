package symbol_test

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/testenv"
)

// kernelTimes returns the time of each kernel of a trace, by its demangled name.
func kernelTimes(t *testing.T, path string) map[string]int64 {
	t.Helper()
	times := map[string]int64{}
	h := &capture.Header{Devices: []capture.Device{{Node: 2}}}
	_, err := ingest.Traces{Kernels: []string{path}}.Read(context.Background(), h, &capture.Summary{},
		func(trace *capture.Trace) error {
			for _, k := range trace.Kernels {
				times[k.Name] += k.EndNs - k.BeginNs
			}
			return nil
		})
	if err != nil {
		t.Fatal(err)
	}
	plain := map[string]int64{}
	for name, ns := range times {
		// Two names give no hint: that which stands for kernels with mixed-up names, and micro_tk, which HipKittens
		// gives to kernels of every kind.
		if !strings.HasPrefix(name, "(") && !strings.Contains(name, "micro_tk") {
			plain[symbol.Demangle(name)] += ns
		}
	}
	return plain
}

func TestPublicTracesHaveClassesAndTellingNames(t *testing.T) {
	var paths []string
	for _, pattern := range []string{"kineto/*", "json/*", "rocpd/*", "csv/llama*kernel_trace*", "csv/torch_*"} {
		found, _ := filepath.Glob(filepath.Join(testenv.Reference(t, "public"), pattern))
		paths = append(paths, found...)
	}
	if len(paths) < 20 {
		t.Fatalf("only %d traces", len(paths))
	}
	for _, path := range paths {
		times := kernelTimes(t, path)
		names := slices.Sorted(maps.Keys(times))
		var all, other int64
		for i, short := range symbol.ShortNames(names) {
			if all += times[names[i]]; symbol.ClassOf(names[i]) == symbol.ClassOther {
				other += times[names[i]]
			}
			if strings.Contains(short, " #") || strings.Contains(short, "_Z") {
				t.Errorf("%s: %.300s is shown as %q", filepath.Base(path), names[i], short)
			}
		}
		if 10*other >= max(all, 1) {
			t.Errorf("%s: %d%% of the kernel time has no class", filepath.Base(path), 100*other/all)
		}
	}
}
