package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// maxBriefBytes is the size that a Brief stays under, whatever the run.
const maxBriefBytes = 8000

// Brief is the JSON of `report --brief`. Its keys mean what they do in a Report, but its lists and texts are cut.
type Brief struct {
	Schema      int   `json:"schema"`
	Brief       bool  `json:"brief"`
	Simulated   bool  `json:"simulated"`
	Complete    bool  `json:"complete"`
	Samples     int64 `json:"samples"`
	LostSamples int64 `json:"lost_samples"`
	DurationNs  int64 `json:"duration_ns"`
	KernelNs    int64 `json:"kernel_ns"`
	// Quality and Caveats have the first of each code. Caveats leaves out those that Quality has.
	Quality []analysis.Finding `json:"quality"`
	Caveats []job.Caveat       `json:"caveats"`
	Filter  job.Filter         `json:"filter,omitzero"`
	Checks  []briefCheck       `json:"fail_if,omitempty"`
	Steps   []briefStep        `json:"steps"`
	Actions []job.Action       `json:"actions"`
	Kernels []briefKernel      `json:"kernels"`
	// Omitted counts the items that were cut from each list.
	Omitted map[string]int `json:"omitted"`
}

type briefCheck struct {
	Rule    string `json:"rule"`
	Failed  bool   `json:"failed"`
	Outcome string `json:"outcome"`
}

type briefStep struct {
	Capture string `json:"capture"`
	GPU     int    `json:"gpu"`
	Name    string `json:"name"`
	Count   int64  `json:"count"`
	Kernels int64  `json:"kernels"`
	steps.Mean
	P50Ns     int64 `json:"p50_ns"`
	P99Ns     int64 `json:"p99_ns"`
	Warmup    int64 `json:"warmup"`
	SlowCount int64 `json:"slow_count"`
	// Slow has the slowest steps, the slowest first.
	Slow []steps.Slow `json:"slow"`
}

type briefKernel struct {
	Name       string         `json:"name"`
	ShortName  string         `json:"short_name"`
	Grid       string         `json:"grid,omitempty"`
	Calls      int64          `json:"calls"`
	DurationNs int64          `json:"duration_ns"`
	Verdict    ledger.Verdict `json:"verdict"`
	HeadroomNs *int64         `json:"headroom_ns"`
	Evidence   []string       `json:"evidence"`
	Advice     []string       `json:"advice"`
	Caveats    []job.Caveat   `json:"caveats"`
}

// briefLimits says how much of a report is kept.
type briefLimits struct {
	// items is the length of the lists of kernels and actions. The other lists follow from it.
	items int
	// width is that of a name, in characters. A sentence may be three times as wide.
	width int
}

// BriefJSON returns the fullest Brief that is under 8 kB, as one line.
func BriefJSON(r *Report) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	tries := []briefLimits{{8, 120}, {6, 120}, {5, 120}, {4, 100}, {3, 100}, {3, 60}, {2, 60}, {1, 40}, {1, 8}, {0, 1}}
	for _, limits := range tries {
		line.Reset()
		if err := encoder.Encode(limits.cut(r)); err != nil {
			return nil, err
		}
		if line.Len() < maxBriefBytes {
			break
		}
	}
	return line.Bytes(), nil
}

// cutList converts at most the first n items of a list.
func cutList[From, To any](list []From, n int, convert func(From) To) []To {
	kept := make([]To, min(len(list), n))
	for i := range kept {
		kept[i] = convert(list[i])
	}
	return kept
}

// firstOfEach returns the items whose code is not yet in seen, and adds their codes to it.
func firstOfEach[T any](list []T, seen map[string]bool, code func(T) string) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool {
		known := seen[code(item)]
		seen[code(item)] = true
		return known
	})
}

func (l briefLimits) cut(r *Report) *Brief {
	seen, many := map[string]bool{}, 8*l.items
	quality := firstOfEach(r.Quality, seen, func(f analysis.Finding) string { return f.Code })
	caveats := firstOfEach(r.Caveats, seen, func(c job.Caveat) string { return c.Code })
	b := &Brief{
		Schema: r.Schema, Brief: true, Simulated: r.Simulated, Complete: r.Complete, Samples: r.Samples,
		LostSamples: r.LostSamples, DurationNs: r.DurationNs, KernelNs: r.KernelNs,
		Filter:  job.Filter{Kernel: l.name(r.Filter.Kernel), Range: l.name(r.Filter.Range), By: r.Filter.By},
		Quality: cutList(quality, many, l.finding), Caveats: cutList(caveats, many, l.caveat),
		Steps: cutList(r.Steps, (l.items+1)/2, l.step), Actions: cutList(r.Actions, l.items, l.action),
		Kernels: cutList(r.Kernels, l.items, l.kernel),
	}
	for _, c := range r.Checks[:min(len(r.Checks), many)] {
		b.Checks = append(b.Checks, briefCheck{l.name(c.Rule), c.Failed, string(c.Outcome)})
	}
	b.Omitted = map[string]int{
		"quality": len(r.Quality) - len(b.Quality), "caveats": len(r.Caveats) - len(r.Quality) - len(b.Caveats),
		"fail_if": len(r.Checks) - len(b.Checks), "steps": len(r.Steps) - len(b.Steps),
		"actions": len(r.Actions) - len(b.Actions), "kernels": len(r.Kernels) - len(b.Kernels),
	}
	return b
}

func (l briefLimits) name(s string) string { return cutText(s, l.width) }

func (l briefLimits) sentence(s string) string { return cutText(s, 3*l.width) }

// cutText keeps the first n characters of a text, and marks a cut with an ellipsis.
func cutText(s string, n int) string {
	if characters := []rune(s); len(characters) > n {
		return string(characters[:n]) + "…"
	}
	return s
}

func (l briefLimits) finding(f analysis.Finding) analysis.Finding {
	f.Text, f.Capture = l.sentence(f.Text), l.name(f.Capture)
	return f
}

func (l briefLimits) caveat(c job.Caveat) job.Caveat {
	c.Text, c.Metrics = l.sentence(c.Text), nil
	return c
}

func (l briefLimits) step(p *steps.Pattern) briefStep {
	longer := func(a, b steps.Slow) int { return cmp.Compare(b.DurationNs, a.DurationNs) }
	sorted := slices.SortedStableFunc(slices.Values(p.Slow), longer)
	slowest := cutList(sorted, l.items/2, func(s steps.Slow) steps.Slow {
		s.Kernel = l.name(s.Kernel)
		return s
	})
	return briefStep{
		Capture: l.name(p.Capture), GPU: p.GPU, Name: l.name(p.Name), Count: p.Count, Kernels: p.Kernels, Mean: p.Mean,
		P50Ns: p.P50Ns, P99Ns: p.P99Ns, Warmup: p.Warmup, SlowCount: p.SlowCount, Slow: slowest,
	}
}

func (l briefLimits) action(a job.Action) job.Action {
	a.Step, a.Subject, a.Advice = l.name(a.Step), l.name(a.Subject), l.sentence(a.Advice)
	a.Kernels = cutList(a.Kernels, 2, l.name)
	return a
}

func (l briefLimits) kernel(e job.Entry) briefKernel {
	return briefKernel{
		Name: l.name(e.Name), ShortName: l.name(e.ShortName), Grid: e.Grid, Calls: e.Calls, DurationNs: e.DurationNs,
		Verdict: e.Verdict, HeadroomNs: e.HeadroomNs, Caveats: cutList(e.Caveats, len(e.Caveats), l.caveat),
		Evidence: cutList(e.Evidence, 2, l.sentence), Advice: cutList(e.Advice, 1, l.sentence),
	}
}
