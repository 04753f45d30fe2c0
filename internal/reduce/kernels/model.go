package kernels

import (
	"encoding/json"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
)

// Result is the kernels, ranges and marks of a capture.
type Result struct {
	Kernels, Ranges []Entry // longest first; never nil
	KernelNs        int64   // the duration of all kernels, those that the filters leave out too
	Marks           []Mark  // most frequent first; never nil
	Gaps            []Gap   // longest first; nil without Options.Gaps
	Lanes           []Lane
	Notes           []string // for the user

	gpuNs map[int]int64 // KernelNs, by Device.Index
}

// Entry is all the ranges of one name, or all the kernels that Group puts together.
type Entry struct {
	Name      string `json:"name"`
	ShortName string `json:"short_name,omitempty"` // of a kernel; different names have different ones
	Class     string `json:"class,omitempty"`      // of a kernel; where there are several, that with most time
	Grid      string `json:"grid,omitempty"`       // with ByGrid, as in a Shape
	Calls     int64  `json:"calls"`
	// DurationNs is summed over calls: on the GPU for kernels, on the host for ranges. The next three
	// are of one call, and the percentiles are right to 0.4%.
	DurationNs int64   `json:"duration_ns"`
	P50Ns      int64   `json:"p50_ns"`
	P99Ns      int64   `json:"p99_ns"`
	StdNs      float64 `json:"std_ns"`
	// BusyNs is the time in which any of its kernels ran, summed over GPUs.
	// SampledNs is the part of that for which there are samples, which Metrics and Counters cover.
	BusyNs    int64  `json:"busy_ns"`
	SampledNs int64  `json:"sampled_ns"`
	Metrics   Values `json:"metrics"`
	Counters  Values `json:"counters"`
	Rates     Values `json:"-"` // of each counter, in a second, under its name in the table of GPUs
	Method    Method `json:"method"`
	// Errors has the standard errors of a kernel's Metrics. It is empty if there were too few calls.
	Errors Values `json:"errors"`
	// Inseparable names the neighbours of a short kernel that the fit could not tell it from.
	Inseparable []string `json:"inseparable_from,omitempty"`
	// Kernels is the dispatches that are credited to it: for a kernel, its calls. Overlapped is those
	// that shared their GPU with another, and Short those that took less than the sampling interval.
	Kernels    int64   `json:"kernels"`
	Overlapped int64   `json:"overlapped"`
	Short      int64   `json:"short"`
	Shapes     []Shape `json:"shapes,omitempty"` // of a kernel, longest first
	Fold       *Fold   `json:"fold,omitempty"`

	Device     *capture.Device `json:"-"` // a GPU on which a kernel ran
	IntervalNs int64           `json:"-"` // the mean length of its samples
	*Diagnosis                 // nil for ranges

	parts []*part
}

// Method is how an Entry's counts were credited.
type Method string

// The methods.
const (
	Shared Method = "shared" // each sample is shared by time
	Fitted Method = "fitted" // for most of its time, from rates that were fitted over many calls
)

// Shape is the calls of an Entry that have one grid, workgroup and set of resources.
type Shape struct {
	// Grid is in work-items, with the workgroup: "4096x8x1/256x1x1". It is empty if it is unknown,
	// or stands for all the grids past the limit.
	Grid       string  `json:"grid"`
	Calls      int64   `json:"calls"`
	DurationNs int64   `json:"duration_ns"`
	StdNs      float64 `json:"std_ns"` // of one call

	Workgroups    int64             `json:"-"`
	WorkgroupSize int               `json:"-"`
	Resources     capture.Resources `json:"-"`
}

// Fold is a kernel's calls laid over each other. Each list has an item for each step of time.
type Fold struct {
	OffsetNs []int64 `json:"offset_ns"` // from the kernel's start to the middle of the step
	Calls    []int64 `json:"calls"`     // that lasted until then, and were sampled
	// Metrics has the mean over calls of each rate and ratio, and Spread its standard deviation.
	Metrics map[string]Series `json:"metrics"`
	Spread  map[string]Series `json:"spread"`
}

// Gap is all the times that a GPU ran nothing between one kernel and another.
type Gap struct {
	After      string `json:"after"`  // the kernel that had ended
	Before     string `json:"before"` // the one that came next
	Count      int64  `json:"count"`
	DurationNs int64  `json:"duration_ns"`
	P50Ns      int64  `json:"p50_ns"`
	Cause      Cause  `json:"cause"` // of most of the time
	Late       int64  `json:"late"`  // how many had the cause LateLaunch

	durations durations
	causeNs   [len(causes)]int64
}

// Cause is why a GPU waited for a kernel.
type Cause string

// The causes.
const (
	LateLaunch   Cause = "late_launch" // the host launched it after the GPU had run dry
	Queued       Cause = "queued"      // it had been launched, and waited for dispatch or for a dependency
	Copying      Cause = "copy"        // a memory copy took most of the gap
	UnknownCause Cause = "unknown"     // the trace has no launch time
)

var causes = [...]Cause{LateLaunch, Queued, Copying, UnknownCause}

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
