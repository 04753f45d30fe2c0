package live

import (
	"github.com/rocspm/rocspm/internal/capture"
)

// Snapshot is the state of a recording at one moment.
type Snapshot struct {
	// AtNs is a CLOCK_BOOTTIME.
	AtNs      int64    `json:"time_ns"`
	Simulated bool     `json:"simulated"`
	Warnings  []string `json:"warnings"`
	GPUs      []GPU    `json:"gpus"`
}

// GPU is one GPU's part of a Snapshot.
type GPU struct {
	Index int    `json:"gpu"`
	Model string `json:"model"`
	// PeakBandwidth is the product's, or 0 if that is unknown.
	PeakBandwidth float64 `json:"peak_bandwidth"`
	Now
	// Approximate says, for some metrics, how they depart from the exact value.
	Approximate map[string]string `json:"approximate"`

	// Users lists the processes that have a queue on it.
	Users []capture.Process `json:"users"`

	Device *capture.Device `json:"-"`
	Totals Totals          `json:"-"`
	// Peaks has each metric's greatest value in any window of the analysis, over the last PeakAge.
	Peaks map[string]float64 `json:"-"`
}

// The states besides the kinds of package analysis.
const (
	NotSampled = "not sampled"
	// NotCounting says that even the clock's counter stands still.
	NotCounting = "not counting"
)

// Now is what a GPU did in the last Present.
type Now struct {
	// State is the kind that had the most time.
	State  string             `json:"state"`
	Shares map[string]float64 `json:"shares"`
	// Metrics has the rates and ratios that have a value.
	Metrics   map[string]float64 `json:"metrics"`
	LostShare float64            `json:"lost_share"`
	// Kernels lists the busiest, the longest first.
	Kernels []Kernel `json:"kernels"`
	// KernelNs is the time of all kernels, listed or not.
	KernelNs int64 `json:"kernel_ns"`
}

func newNow() Now {
	return Now{State: NotSampled, Shares: map[string]float64{}, Metrics: map[string]float64{}, Kernels: []Kernel{}}
}

// Kernel is the calls that share a short name.
type Kernel struct {
	Name string `json:"name"`
	Usage
}

// Usage is some calls, and their time.
type Usage struct {
	Calls int64 `json:"calls"`
	Ns    int64 `json:"duration_ns"`
}

// Totals count from the start of the recording, and never fall.
type Totals struct {
	Samples, LostSamples int64
	// Seconds is the time that was sampled.
	Seconds float64
	// KindSeconds divides that time among the kinds.
	KindSeconds       map[string]float64
	Metrics, Counters map[string]Amount
	// Kernels has at most MaxKernels names, besides OtherKernels.
	Kernels map[string]Usage
}

// Amount is a count or, for a rate or a ratio, its integral over the time in which it was sampled.
type Amount struct{ Sum, Seconds float64 }
