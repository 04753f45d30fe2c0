// Package job joins the analyses of the captures of one run, such as the ranks of a training job, into one
// result.
//
// Combine pools the metrics of all the GPUs, merges the kernels and ranges by name, has package verdict
// judge the kernels, and looks for a straggler: the GPU that the others wait for. It also decides every
// caveat, of the run and of each kernel and range. Caveats are values in the result, so an output only has
// to show them. It pools the steps of like GPUs, and ranks the actions that would shorten them.
// Figures lists what can be said of a kernel, for tables and rules alike.
package job

import (
	"cmp"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// Run is the analysis of one or more captures. Its JSON is most of what `report --format json` prints.
type Run struct {
	// Schema is the version of the JSON. It changes only if a key goes or changes its meaning.
	Schema int `json:"schema"`
	// Simulated is set if any capture is, and Complete if every capture is.
	Simulated   bool  `json:"simulated"`
	Complete    bool  `json:"complete"`
	Samples     int64 `json:"samples"`
	LostSamples int64 `json:"lost_samples"`
	// DurationNs is the longest time that any GPU has between its first sample and its last.
	DurationNs int64 `json:"duration_ns"`
	// Quality holds the captures' reasons to distrust the figures, and Notes what is merely worth knowing.
	Quality []analysis.Finding `json:"quality"`
	Notes   []analysis.Finding `json:"notes"`
	// Caveats is all that a reader must be told of the run as a whole. It includes Quality, Notes and
	// EventNotes. Those of a single kernel or range are in its Entry.
	Caveats []Caveat `json:"caveats"`
	// Steps has each repeating pattern of each process on each GPU, most time first.
	Steps []*steps.Pattern `json:"steps"`
	// Actions are those of the first of StepKinds, the greatest gain first. OtherActions are those of the others.
	Actions      []Action `json:"actions"`
	OtherActions []Action `json:"other_actions,omitempty"`
	// Metrics sums first and divides after. Over several GPUs, a rate is that of the average one.
	Metrics map[string]analysis.Value `json:"metrics"`
	// ShareOfPeak is Metrics over the peak of that average GPU, for those that have one.
	ShareOfPeak map[string]analysis.Value `json:"share_of_peak"`
	Counters    map[string]uint64         `json:"counters"`
	// TimeShare divides up the sampled time.
	TimeShare map[analysis.Kind]analysis.Value `json:"time_share"`
	Kernels   []Entry                          `json:"kernels"`
	Ranges    []Entry                          `json:"ranges"`
	Marks     []ledger.Mark                    `json:"marks"`
	// KernelNs is the time of all kernels, whatever Filter says.
	KernelNs  int64               `json:"kernel_ns"`
	Gaps      []ledger.Gap        `json:"gaps,omitzero"`
	Filter    Filter              `json:"filter,omitzero"`
	Straggler *Straggler          `json:"straggler"`
	Captures  []*analysis.Capture `json:"captures"`
	GPUs      []*analysis.GPU     `json:"gpus"`
	// EventNotes says how to read Kernels and Ranges.
	EventNotes []string `json:"kernel_notes,omitempty"`

	Ranks

	// StepKinds groups Steps over GPUs, most time first.
	StepKinds []*StepKind `json:"-"`
	// Series describes the metrics and lone counters of all GPUs, in the order to show them in.
	Series []analysis.Description `json:"-"`
	// Means is Metrics with the rates of the lone counters, so it has a value for each of Series.
	Means map[string]analysis.Value `json:"-"`
	// KernelsByName is Kernels as it was before any call of Group. A single call has its name's verdict.
	KernelsByName []Entry `json:"-"`
	// Uncompared lists the GPUs at work that were sampled for another part of the run than the others. The
	// search for a straggler looks only at their kernels.
	Uncompared []*analysis.GPU `json:"-"`

	// shortNames has the short name of each of KernelsByName.
	shortNames map[string]string
	// split is the run that GroupByRange took Kernels from, or nil.
	split *Run
}

// The kinds of Entry.
const (
	KernelEvent = "kernel"
	RangeEvent  = "range"
)

// Entry is the ranges of one name, or a group of kernels, as a run lists them.
type Entry struct {
	ledger.Entry
	// Caveats says why its metrics may not be its own, or not exact.
	Caveats []Caveat `json:"caveats"`

	// Kind is KernelEvent or RangeEvent.
	Kind string `json:"-"`
	// Share is a kernel's part of Run.KernelNs. It is NaN for a range, since ranges nest.
	Share float64 `json:"-"`
}

// Filter is the user's choice of the kernels that a Run lists, and of what makes one entry.
type Filter struct {
	Kernel string `json:"kernel,omitempty"`
	Range  string `json:"range,omitempty"`
	// By is one of ledger.Groupings, and empty for ledger.ByName.
	By string `json:"by,omitempty"`
}

// Narrows reports whether some kernels may be left out.
func (f Filter) Narrows() bool { return f.Kernel != "" || f.Range != "" }

// Entries returns Kernels or Ranges, given their kind.
func (r *Run) Entries(kind string) []Entry {
	if kind == KernelEvent {
		return r.Kernels
	}
	return r.Ranges
}

// ShortName returns what the run calls the kernel of some name.
func (r *Run) ShortName(name string) string {
	if short, listed := r.shortNames[name]; listed {
		return short
	}
	return symbol.ShortName(name)
}

// WindowNs returns the longest stretch that was judged as one, for phases and shares of time.
func (r *Run) WindowNs() int64 {
	ns := int64(analysis.WindowNs)
	for _, g := range r.GPUs {
		ns = max(ns, g.BinNs)
	}
	return ns
}

// Group regroups the kernels by one of ledger.Groupings.
func (r *Run) Group(by string) {
	var plain []ledger.Entry
	for i := range r.Kernels {
		plain = append(plain, r.Kernels[i].Entry)
	}
	r.Kernels = r.newEntries(KernelEvent, verdict.Group(plain, by, r.headers()...))
}

// OfGPU returns the kernels of one of the GPUs, as a run that holds little else. It has no ranges, because
// those are the host's.
func (r *Run) OfGPU(g *analysis.GPU) *Run {
	events := r.groupedGPU(g).Capture.Events.OfGPU(g.Index)
	own := &Run{
		Captures: []*analysis.Capture{g.Capture}, GPUs: []*analysis.GPU{g}, Series: r.Series, Filter: r.Filter,
		KernelNs: events.KernelNs, shortNames: r.shortNames,
	}
	groups := verdict.Group(events.Kernels, cmp.Or(r.Filter.By, ledger.ByName), g.Capture.Header)
	own.Kernels = own.newEntries(KernelEvent, groups)
	return own
}

func (r *Run) newEntries(kind string, plain []ledger.Entry) []Entry {
	entries, series := make([]Entry, len(plain)), r.SeriesByInterest()
	for i := range plain {
		e := &entries[i]
		*e = Entry{Entry: plain[i], Kind: kind, Share: math.NaN()}
		if kind == KernelEvent {
			e.Share = float64(e.DurationNs) / float64(r.KernelNs)
		}
		e.Caveats = r.entryCaveats(e, series)
	}
	return entries
}

func (r *Run) headers() (headers []*capture.Header) {
	for _, c := range r.Captures {
		headers = append(headers, c.Header)
	}
	return headers
}
