package steps

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

var twoGPUs = &capture.Header{Devices: []capture.Device{{Index: 0, Node: 2}, {Index: 1, Node: 3}}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// logOf returns the steps of a trace. chosen is the expression of --step, or empty.
func logOf(t testing.TB, trace *capture.Trace, chosen string) *Log {
	t.Helper()
	builder := events.NewBuilder(twoGPUs, events.Options{})
	defer builder.Close()
	must(t, builder.Add(trace))
	table, err := builder.Build(t.Context())
	must(t, err)
	f := NewFinder(nil)
	if chosen != "" {
		f = NewFinder(regexp.MustCompile(chosen))
	}
	t.Cleanup(f.Close)
	must(t, f.Add(t.Context(), table))
	f.Finish()
	return f.Log()
}

// summarize returns the patterns of a log, and checks that every budget adds up.
func summarize(t testing.TB, log *Log, j Judging) []*Pattern {
	t.Helper()
	all, err := log.Patterns(j, Limits{Series: 1 << 20, Spans: 1 << 20})
	must(t, err)
	for _, p := range all {
		for _, point := range p.Series {
			var sum int64
			for _, ns := range point.Budget {
				sum += ns
			}
			if sum != point.DurationNs || slices.Min(point.Budget) < 0 {
				t.Fatalf("%s %d takes %d ns, and its budget is %v", p.Name, point.Number, point.DurationNs,
					point.Budget)
			}
		}
	}
	return all
}

func patternsOf(t testing.TB, trace *capture.Trace) []*Pattern {
	t.Helper()
	return summarize(t, logOf(t, trace, ""), Judging{})
}

func beginnings(p *Pattern) (all []int64) {
	for _, point := range p.Series {
		all = append(all, point.BeginNs)
	}
	return all
}

// timeline is a run whose steps are known.
type timeline struct {
	capture.Trace
	// kinds says what each step was, and begins when.
	kinds  []string
	begins []int64
}

// beginsOf returns the beginnings of the steps of some kinds.
func (l *timeline) beginsOf(kinds ...string) (all []int64) {
	for i, kind := range l.kinds {
		if slices.Contains(kinds, kind) {
			all = append(all, l.begins[i])
		}
	}
	return all
}

func loadTimeline(t testing.TB, name string) *timeline {
	t.Helper()
	file, err := os.Open("testdata/" + name + ".json.gz")
	must(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	var stored struct {
		Names    []string `json:"names"`
		Name     []int    `json:"name"`
		Begin    []int64  `json:"begin_delta_ns"`
		Launch   []int64  `json:"launch_delta_ns"`
		Duration []int64  `json:"duration_ns"`
		Kinds    []string `json:"step_kinds"`
		First    []int    `json:"step_first"`
	}
	must(t, json.NewDecoder(unzipped).Decode(&stored))
	l, begin, launch := &timeline{kinds: stored.Kinds}, int64(1e12), int64(1e12)
	for i, name := range stored.Name {
		begin, launch = begin+stored.Begin[i], launch+stored.Launch[i]
		l.Kernels = append(l.Kernels, capture.Kernel{
			Name: stored.Names[name], PID: 1, TID: 1, LaunchNs: launch, BeginNs: begin,
			EndNs: begin + stored.Duration[i],
		})
	}
	for _, first := range stored.First {
		l.begins = append(l.begins, l.Kernels[first].BeginNs)
	}
	return l
}
