package ledger

import (
	"encoding/json"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Result is a ledger's figures, as a report shows them.
type Result struct {
	// Kernels and Ranges have the longest first, and Marks the most frequent. None of them is nil.
	Kernels, Ranges []Entry
	Marks           []Mark
	// KernelNs is the duration of all kernels, including those that the filters hide.
	KernelNs int64
	// Gaps has the longest first. It is nil unless gaps were asked for.
	Gaps []Gap
	// Lanes is a place for the timeline of one capture, from events.Table.Lanes. The caller sets it.
	Lanes []events.Lane
	// Notes are sentences for the user.
	Notes []string
	// Ledger is what the figures were evaluated from.
	Ledger *Ledger
}

// Entry is one row of a report: all the ranges of one name, or all the kernels that Group puts together.
type Entry struct {
	Name string `json:"name"`
	// ShortName is a label for a kernel. Entries with different names have different ones.
	ShortName string `json:"short_name,omitempty"`
	// Class is a kernel's kind of work. Where an entry has several, it is the one with most time.
	Class string `json:"class,omitempty"`
	// Grid is set only when grouping ByGrid. It is as in a Shape.
	Grid  string `json:"grid,omitempty"`
	Calls int64  `json:"calls"`
	// DurationNs is summed over calls: on the GPU for kernels, on the host for ranges. It leaves out OutsideNs.
	// The next three are of one whole call, and the percentiles are right to 0.4%.
	DurationNs int64   `json:"duration_ns"`
	P50Ns      int64   `json:"p50_ns"`
	P99Ns      int64   `json:"p99_ns"`
	StdNs      float64 `json:"std_ns"`
	// OutsideNs is the time by which calls reach beyond --from and --to.
	OutsideNs int64 `json:"-"`
	// BusyNs is the time in which any of its kernels ran, summed over GPUs.
	// SampledNs is the part of that for which there are samples, which Metrics and Counters cover.
	BusyNs    int64  `json:"busy_ns"`
	SampledNs int64  `json:"sampled_ns"`
	Metrics   Values `json:"metrics"`
	Counters  Values `json:"counters"`
	// Rates has each counter's count in a second, under the counter's name in the table of GPUs.
	Rates  Values `json:"-"`
	Method Method `json:"method"`
	// Errors has the standard errors of a kernel's Metrics. It is empty if there were too few calls.
	Errors Values `json:"errors"`
	// Inseparable names the neighbours of a short kernel that the fit could not tell it from.
	Inseparable []string `json:"inseparable_from,omitempty"`
	// Kernels counts the dispatches that are credited to it: for a kernel, its calls. Overlapped counts those
	// that shared their GPU with another, and Short those that took less than the sampling interval.
	Kernels    int64 `json:"kernels"`
	Overlapped int64 `json:"overlapped"`
	Short      int64 `json:"short"`
	// OverlappedNs is the duration of a kernel's overlapped calls, which Metrics and Counters leave out.
	OverlappedNs int64 `json:"overlapped_ns"`
	// Mixed counts the overlapped calls that Metrics and Counters include all the same, with their neighbours' counts.
	// Only a reduced capture that does not store OverlappedNs has any.
	Mixed int64 `json:"-"`
	// CollectiveSlowdown is how many times as long a kernel's calls take beside a collective as alone, with the same
	// grid. It is 0 unless there are enough of both.
	CollectiveSlowdown float64 `json:"collective_slowdown,omitempty"`
	// Shapes has a kernel's launch sizes, the one with most time first.
	Shapes []Shape `json:"shapes,omitempty"`
	Fold   *Fold   `json:"fold,omitempty"`

	// Device is a GPU on which the kernel ran, and IntervalNs is the mean length of the entry's samples.
	Device     *capture.Device `json:"-"`
	IntervalNs int64           `json:"-"`
	// Diagnosis is nil for a range, and until package analysis has set it.
	*Diagnosis

	accounts []*Account
}

// Method is how an Entry's counts were credited.
type Method string

// The methods.
const (
	// Shared means that the entry has no rates of its own that can be relied on, or is too long to need any.
	Shared Method = "shared"
	// Fitted means that, for most of the entry's time, samples were divided by rates that were fitted over many calls.
	Fitted Method = "fitted"
)

// Shape is the calls of an Entry that have one grid, workgroup and set of resources.
type Shape struct {
	// Grid is in work-items, with the workgroup: "4096x8x1/256x1x1". It is empty if it is unknown,
	// or stands for all the grids past the limit.
	Grid       string `json:"grid"`
	Calls      int64  `json:"calls"`
	DurationNs int64  `json:"duration_ns"`
	// StdNs is the standard deviation of the duration of one call.
	StdNs float64 `json:"std_ns"`

	Workgroups    int64             `json:"-"`
	WorkgroupSize int               `json:"-"`
	Resources     capture.Resources `json:"-"`
}

// Fold is a kernel's calls laid over each other. Each list has an item for each step of time.
type Fold struct {
	// OffsetNs is the time from the kernel's start to the middle of the step.
	OffsetNs []int64 `json:"offset_ns"`
	// Calls counts those that lasted until the step, and were sampled in it.
	Calls []int64 `json:"calls"`
	// Metrics has the mean over calls of each rate and ratio, and Spread its standard deviation.
	Metrics map[string]Series `json:"metrics"`
	Spread  map[string]Series `json:"spread"`
}

// Gap is all the times that a GPU ran nothing between one kernel and another.
type Gap struct {
	// After is the kernel that had ended, and Before is the one that came next.
	After      string `json:"after"`
	Before     string `json:"before"`
	Count      int64  `json:"count"`
	DurationNs int64  `json:"duration_ns"`
	P50Ns      int64  `json:"p50_ns"`
	// Cause is the one that accounts for most of the time.
	Cause Cause `json:"cause"`
	// Late counts the gaps whose cause was LateLaunch.
	Late int64 `json:"late"`
}

// Cause is why a GPU waited for a kernel.
type Cause string

// The causes.
const (
	// LateLaunch means that the host launched the kernel after the GPU had run out of work.
	LateLaunch Cause = "late_launch"
	// Queued means that the kernel had been launched, and waited for dispatch or for a dependency.
	Queued Cause = "queued"
	// Copying means that a memory copy took most of the gap.
	Copying Cause = "copy"
	// Untraced means that the GPU did not wait: the counters show work that the trace does not have.
	Untraced Cause = "untraced"
	// UnknownCause means that the trace has no launch time.
	UnknownCause Cause = "unknown"
)

// Mark is all the marks of one name.
type Mark struct {
	Name  string `json:"name"`
	Calls int64  `json:"calls"`
}

// Values are numbers by name, and a Series is numbers in order. NaN stands for no value, and is null in JSON.
type (
	Values map[string]float64
	Series []float64
)

// Get returns a value, or NaN if there is none of that name.
func (v Values) Get(name string) float64 {
	if value, known := v[name]; known {
		return value
	}
	return math.NaN()
}

// MarshalJSON implements json.Marshaler.
func (v Values) MarshalJSON() ([]byte, error) {
	all := make(map[string]*float64, len(v))
	for name, value := range v {
		all[name] = nullable(value)
	}
	return json.Marshal(all)
}

// MarshalJSON implements json.Marshaler.
func (s Series) MarshalJSON() ([]byte, error) {
	all := make([]*float64, len(s))
	for i, value := range s {
		all[i] = nullable(value)
	}
	return json.Marshal(all)
}

func nullable(value float64) *float64 {
	if math.IsNaN(value) {
		return nil
	}
	return &value
}
