package analysis

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/collective"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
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

// Capture is the analysis of one recording.
type Capture struct {
	Name        string   `json:"name"`
	Host        string   `json:"host"`
	Rank        int      `json:"rank"`
	Application []string `json:"application"`
	ExitStatus  *int     `json:"exit_status"`
	Simulated   bool     `json:"simulated"`
	Complete    bool     `json:"complete"`
	Samples     int64    `json:"samples"`
	LostSamples int64    `json:"lost_samples"`
	// StartNs is the CLOCK_BOOTTIME from which the times that are shown count.
	StartNs int64 `json:"start_ns"`
	// WallOffsetNs is added to a time to get Unix time.
	WallOffsetNs int64         `json:"wall_offset_ns"`
	From         time.Duration `json:"from_ns,omitempty"`
	To           time.Duration `json:"to_ns,omitempty"`

	Header   *capture.Header `json:"-"`
	GPUs     []*GPU          `json:"-"`
	Findings []Finding       `json:"-"`
	// Events is the kernels and ranges, without verdicts. It is empty unless Options.Events asked for them.
	Events *ledger.Result `json:"-"`
	// Steps has the patterns of all its GPUs, most time first.
	Steps []*steps.Pattern `json:"-"`
	// Overview is nil without Options.Overview.
	Overview *zoom.Overview `json:"-"`
	// Listing has every dispatch with its counts, and must be closed. It is nil without Options.Events.List, and for a
	// reduced capture.
	Listing *credit.Listing `json:"-"`
	// Files names those that hold the recording. It is empty if the recording was not read from files.
	Files []string `json:"-"`
	// LengthNs is the time from the start to the End record, or 0 if there is none.
	LengthNs int64 `json:"-"`
}

// Finding is something to tell about the data.
type Finding struct {
	// Code is stable, for programs.
	Code    string `json:"code"`
	Text    string `json:"text"`
	Capture string `json:"capture"`
	// GPUs is empty if the finding concerns the whole capture.
	GPUs []int `json:"gpus"`

	// Warning says that the figures may be wrong or incomplete.
	Warning bool `json:"-"`
	// Told says that record has already printed it.
	Told bool `json:"-"`
	// NamesGPU says that Text itself says which GPU it is about.
	NamesGPU bool `json:"-"`
}

// GPU is the analysis of one device in one capture.
type GPU struct {
	Capture     *Capture `json:"-"`
	CaptureName string   `json:"capture"`
	// Label tells the GPU from the others of its run. Package job sets it.
	Label   string `json:"label"`
	Index   int    `json:"gpu"`
	Product string `json:"product"`
	XCCs    int    `json:"xccs"`
	Samples int64  `json:"samples"`
	BeginNs int64  `json:"begin_ns"`
	EndNs   int64  `json:"end_ns"`
	// SampledNs is the sampled time, as a mean over the XCCs.
	SampledNs int64 `json:"sampled_ns"`
	// AnalysedNs is the time that coverage is a share of. It includes that in which only the
	// capture's other GPUs were sampled, and samples lost at the end.
	AnalysedNs int64 `json:"analysed_ns"`
	// BinNs is the width of the bins that percentiles and peaks are of.
	BinNs       int64 `json:"bin_ns"`
	Multiplexed bool  `json:"multiplexed"`

	Metrics    map[string]Value  `json:"metrics"`
	Counters   map[string]uint64 `json:"counters"`
	Statistics []Statistic       `json:"statistics"`
	Imbalance  []Imbalance       `json:"imbalance"`
	// KernelImbalance is of the time in which the kernels that match a filter ran. It is nil if none of that was
	// sampled.
	KernelImbalance []Imbalance `json:"kernel_imbalance,omitzero"`
	// Time lists the kinds that occurred, the longest first.
	Time []KindTime `json:"time"`
	// Blind names what the counters would need in order to judge every moment.
	Blind           []string `json:"missing_for_phases"`
	ShortestPhaseNs int64    `json:"shortest_phase_ns"`
	Phases          []Phase  `json:"phases"`

	// Users lists the processes that had a queue on it, in the order in which they came.
	Users []capture.Process `json:"users,omitempty"`
	// Throttling is nil if the GPU did not tell of it.
	Throttling *ledger.Throttling `json:"-"`

	// Communication is nil if the GPU ran no collective. Package job sets it, from the Collectives of all GPUs.
	Communication *collective.Communication `json:"communication"`
	Collectives   *collective.Log           `json:"-"`

	Device *capture.Device `json:"-"`
	// PIDs lists the processes that launched its kernels.
	PIDs []int `json:"-"`
	// Untimed is set if the timestamps are too wrong for phases.
	Untimed bool `json:"-"`
	// NotCounting is set if its counters stood still, for some of the time or all.
	NotCounting bool `json:"-"`
	// Lossy is set if every XCC lost so many samples that a part of the run may be missing.
	Lossy bool `json:"-"`
	// AtWork is the mean of the signals over all the time that was not idle, and ClockAtWorkHz that of the
	// shader clock.
	AtWork        Evidence `json:"-"`
	ClockAtWorkHz float64  `json:"-"`
	// KernelTimes has the calls of each kernel name, whatever the filters say.
	KernelTimes map[string]Calls `json:"-"`
	// Estimates has the uncertainty of each metric, counter and share of time. It is nil with Options.Uncompared.
	Estimates map[FigureKey]Estimate `json:"-"`

	source *gpuAnalyser
	// total is the sum of all the cells.
	total []float64
}

// Calls is how often something ran, and for how long in all.
type Calls struct{ Count, Ns int64 }

// Plus returns the sum of two.
func (c Calls) Plus(more Calls) Calls { return Calls{c.Count + more.Count, c.Ns + more.Ns} }

// Description says what a series of values means.
type Description struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Unit  string `json:"unit"`
	// Ratio says that the value is a fraction, which is shown as a percentage.
	Ratio bool `json:"ratio"`
	// Amount says that the value grows with time, so it has a total and no statistics.
	Amount bool `json:"amount"`
	// Counter says that it is the rate of a counter that no metric reads.
	Counter bool `json:"counter"`
	// Sensor says that it is read from a sensor of the board, so that only long kernels and ranges have it.
	Sensor bool `json:"sensor,omitempty"`
	// User says that it was defined with --metric.
	User bool `json:"user"`
	// Approximate says how it departs from the exact value, if it does.
	Approximate string `json:"approximate,omitempty"`
	// HardwarePeak is the most that the GPU can do, or 0 if there is no such figure.
	HardwarePeak float64 `json:"hardware_peak,omitempty"`
}

// Unused reports whether a series with some mean is the rate of a kind of arithmetic that was never done.
func (d *Description) Unused(mean Value) bool { return d.Unit == "FLOP/s" && mean == 0 }

// Statistic describes a series over the whole capture.
type Statistic struct {
	Description
	// Mean is the total if the series is an Amount.
	Mean Value `json:"mean"`
	Min  Value `json:"min"`
	P50  Value `json:"p50"`
	P95  Value `json:"p95"`
	P99  Value `json:"p99"`
	Peak Value `json:"peak"`
	// ShareOfPeak is Mean over HardwarePeak.
	ShareOfPeak Value `json:"share_of_peak"`
	// Coverage is the share of the time for which its counters were sampled.
	Coverage Value `json:"coverage"`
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
	Kind       Kind  `json:"kind"`
	DurationNs int64 `json:"duration_ns"`
	// Share is its part of the sampled time.
	Share    Value    `json:"share"`
	Evidence Evidence `json:"evidence"`
}

// Phase is a stretch of time in which one kind prevailed.
type Phase struct {
	Kind    Kind  `json:"kind"`
	BeginNs int64 `json:"begin_ns"`
	EndNs   int64 `json:"end_ns"`
	// Share is the part of the phase's time that was of its own kind.
	Share    Value    `json:"share"`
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

// Working reports whether the GPU took part in the run.
func (g *GPU) Working() bool { return g.Samples > 0 && g.Share(Idle) < 0.99 }

// NeverCounted reports whether the counters stood still throughout, so that the GPU's zeros are no data.
func (g *GPU) NeverCounted() bool { return g.NotCounting && g.SampledNs == 0 }

// PartlySampled reports whether more than a twentieth of the time has no samples.
func (g *GPU) PartlySampled() bool { return g.SampledNs < g.AnalysedNs/20*19 }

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
	c.Findings = slices.Insert(c.Findings, 0, warning(code, "%s", OneLine(fmt.Sprintf(format, args...))))
}
