package analysis

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
)

// Value is a figure that may be absent. NaN stands for that, and is null in JSON.
type Value float64

// Known reports whether there is a figure.
func (v Value) Known() bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }

// MarshalJSON writes a number, or null.
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(v))
}

// Report is the analysis of one or more captures. Its JSON is what `report --format json` prints.
type Report struct {
	Simulated   bool  `json:"simulated"` // any capture is
	Complete    bool  `json:"complete"`  // every capture is
	Samples     int64 `json:"samples"`
	LostSamples int64 `json:"lost_samples"`
	DurationNs  int64 `json:"duration_ns"` // the longest of any GPU, from first sample to last
	// Quality holds the reasons to distrust the figures, and Notes what is merely worth knowing.
	Quality []Finding `json:"quality"`
	Notes   []Finding `json:"notes"`
	// Metrics sums first and divides after. Over several GPUs, a rate is that of the average one.
	Metrics map[string]Value `json:"metrics"`
	// ShareOfPeak is Metrics over the peak of that average GPU, for those that have one.
	ShareOfPeak map[string]Value  `json:"share_of_peak"`
	Counters    map[string]uint64 `json:"counters"`
	TimeShare   map[Kind]Value    `json:"time_share"` // of the sampled time
	Kernels     []kernels.Entry   `json:"kernels"`
	Ranges      []kernels.Entry   `json:"ranges"`
	Marks       []kernels.Mark    `json:"marks"`
	KernelNs    int64             `json:"kernel_ns"` // of all kernels, whatever Filter says
	Gaps        []kernels.Gap     `json:"gaps,omitzero"`
	Filter      Filter            `json:"filter,omitzero"`
	Checks      []Check           `json:"fail_if,omitempty"`
	Straggler   *Straggler        `json:"straggler"`
	Baseline    *Comparison       `json:"baseline,omitempty"`
	Captures    []*Capture        `json:"captures"`
	GPUs        []*GPU            `json:"gpus"`

	// Series describes the metrics and lone counters of all GPUs, in the order to show them in.
	Series []Description `json:"-"`
	// Means is Metrics with the rates of the lone counters: a figure for each of Series.
	Means map[string]Value `json:"-"`
	// EventNotes says how to read Kernels and Ranges.
	EventNotes []string `json:"kernel_notes,omitempty"`
	// SortedBy and Columns name figures for the tables of Kernels and Ranges, if the user chose any.
	SortedBy string   `json:"-"`
	Columns  []string `json:"-"`
}

// Filter is the user's choice of the kernels that a Report lists, and of what makes one entry.
type Filter struct {
	Kernel string `json:"kernel,omitempty"`
	Range  string `json:"range,omitempty"`
	By     string `json:"by,omitempty"` // empty for kernels.ByName
}

// Narrows reports whether some kernels may be left out.
func (f Filter) Narrows() bool { return f.Kernel != "" || f.Range != "" }

// Capture is the analysis of one recording.
type Capture struct {
	Name         string        `json:"name"`
	Host         string        `json:"host"`
	Rank         int           `json:"rank"`
	Application  []string      `json:"application"`
	ExitStatus   *int          `json:"exit_status"`
	Simulated    bool          `json:"simulated"`
	Complete     bool          `json:"complete"`
	Samples      int64         `json:"samples"`
	LostSamples  int64         `json:"lost_samples"`
	StartNs      int64         `json:"start_ns"`       // from which the times on screen count
	WallOffsetNs int64         `json:"wall_offset_ns"` // add to a time to get Unix time
	From         time.Duration `json:"from_ns,omitempty"`
	To           time.Duration `json:"to_ns,omitempty"`

	GPUs     []*GPU    `json:"-"`
	Findings []Finding `json:"-"`
	// Events is the kernels and ranges. It is empty unless Options.Events asked for them.
	Events   *kernels.Result `json:"-"`
	Overview *zoom.Overview  `json:"-"` // nil without Options.Overview
	Files    []string        `json:"-"` // that hold the recording; none if it was not read from files

	lengthNs int64 // from the start to the End
}

// Finding is something to tell about the data.
type Finding struct {
	Code    string `json:"code"` // stable, for programs
	Text    string `json:"text"`
	Capture string `json:"capture"`
	GPUs    []int  `json:"gpus"` // empty if it concerns the whole capture

	Warning bool `json:"-"` // the figures may be wrong or incomplete
	Told    bool `json:"-"` // record has printed it already
}

// GPU is the analysis of one device in one capture.
type GPU struct {
	Capture     *Capture `json:"-"`
	CaptureName string   `json:"capture"`
	Label       string   `json:"label"` // tells it from the report's other GPUs
	Index       int      `json:"gpu"`
	Product     string   `json:"product"`
	XCCs        int      `json:"xccs"`
	Samples     int64    `json:"samples"`
	BeginNs     int64    `json:"begin_ns"`
	EndNs       int64    `json:"end_ns"`
	SampledNs   int64    `json:"sampled_ns"` // the mean over XCCs
	// AnalysedNs is the time that coverage is a share of. It includes that in which only the
	// capture's other GPUs were sampled, and samples lost at the end.
	AnalysedNs  int64 `json:"analysed_ns"`
	BinNs       int64 `json:"bin_ns"` // percentiles and peaks are of bins this wide
	Multiplexed bool  `json:"multiplexed"`

	Metrics    map[string]Value  `json:"metrics"`
	Counters   map[string]uint64 `json:"counters"`
	Statistics []Statistic       `json:"statistics"`
	Imbalance  []Imbalance       `json:"imbalance"`
	Time       []KindTime        `json:"time"` // the kinds that occurred, longest first
	// Blind names what the counters would need in order to judge every moment.
	Blind           []string `json:"missing_for_phases"`
	ShortestPhaseNs int64    `json:"shortest_phase_ns"`
	Phases          []Phase  `json:"phases"`

	PIDs    []int `json:"-"` // some of the processes that launched its kernels
	Untimed bool  `json:"-"` // the timestamps are too wrong for phases
	// NotCounting is set if its counters stood still, for some of the time or all.
	NotCounting bool `json:"-"`
	// Apart is set if it was sampled for another part of the run than the other GPUs at work, so that
	// only its kernels are compared with theirs.
	Apart bool `json:"-"`

	source     *gpu
	total      []float64 // a cell for the whole capture
	comparedNs int64     // the time that its shares stand for, beside other GPUs
	lossy      bool
}

// Description says what a series of values means.
type Description struct {
	Name         string  `json:"name"`
	Title        string  `json:"title"`
	Unit         string  `json:"unit"`
	Ratio        bool    `json:"ratio"`                   // a fraction, shown as a percentage
	Amount       bool    `json:"amount"`                  // grows with time, so it has a total and no statistics
	Counter      bool    `json:"counter"`                 // the rate of a counter that no metric reads
	User         bool    `json:"user"`                    // defined with --metric
	Approximate  string  `json:"approximate,omitempty"`   // how it departs from the exact value
	HardwarePeak float64 `json:"hardware_peak,omitempty"` // 0 if there is none
}

// Statistic describes a series over the whole capture.
type Statistic struct {
	Description
	Mean        Value `json:"mean"` // or the total, of an Amount
	Min         Value `json:"min"`
	P50         Value `json:"p50"`
	P95         Value `json:"p95"`
	P99         Value `json:"p99"`
	Peak        Value `json:"peak"`
	ShareOfPeak Value `json:"share_of_peak"` // Mean over HardwarePeak
	Coverage    Value `json:"coverage"`      // the share of the time for which its counters were sampled
}

// Evidence is the signals that a kind was told by. Each is a share of the most that is possible.
type Evidence struct {
	Busy      Value `json:"gpu_busy"`
	Memory    Value `json:"memory"`
	Matrix    Value `json:"mfma"`
	Vector    Value `json:"valu"`
	Occupancy Value `json:"occupancy"`
	LDS       Value `json:"lds"`
	Path      Value `json:"memory_path"`
}

// KindTime is all the time that a GPU spent in one way.
type KindTime struct {
	Kind       Kind     `json:"kind"`
	DurationNs int64    `json:"duration_ns"`
	Share      Value    `json:"share"` // of the sampled time
	Evidence   Evidence `json:"evidence"`
}

// Phase is a stretch of time in which one kind prevailed.
type Phase struct {
	Kind     Kind     `json:"kind"`
	BeginNs  int64    `json:"begin_ns"`
	EndNs    int64    `json:"end_ns"`
	Share    Value    `json:"share"` // of its time that was of its kind
	Evidence Evidence `json:"evidence"`
}

// Share returns the share of the sampled time that was of a kind.
func (g *GPU) Share(kind Kind) float64 {
	for _, t := range g.Time {
		if t.Kind == kind {
			return float64(t.Share)
		}
	}
	return 0
}

// Statistic returns that of a series, or nil.
func (g *GPU) Statistic(name string) *Statistic {
	for i := range g.Statistics {
		if g.Statistics[i].Name == name {
			return &g.Statistics[i]
		}
	}
	return nil
}

// Empty reports whether nothing was sampled.
func (c *Capture) Empty() bool {
	for _, g := range c.GPUs {
		if g.Samples > 0 {
			return false
		}
	}
	return true
}

// Note adds something that came to light outside the analyser, and is no cause for distrust.
func (c *Capture) Note(code, text string) {
	c.Findings = append(c.Findings, Finding{Code: code, Text: text})
}

// Warn adds a finding that came to light outside the analyser.
func (c *Capture) Warn(code, format string, args ...any) {
	c.Findings = append([]Finding{{Code: code, Text: fmt.Sprintf(format, args...), Warning: true}}, c.Findings...)
}
