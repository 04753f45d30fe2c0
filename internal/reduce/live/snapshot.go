package live

import (
	"github.com/rocspm/rocspm/internal/capture"
)

// Snapshot is the state of a recording at one moment.
type Snapshot struct {
	AtNs      int64    `json:"time_ns"` // CLOCK_BOOTTIME
	Simulated bool     `json:"simulated"`
	Warnings  []string `json:"warnings"`
	GPUs      []GPU    `json:"gpus"`
}

// GPU is one GPU's part of a Snapshot.
type GPU struct {
	Index         int     `json:"gpu"`
	Model         string  `json:"model"`
	PeakBandwidth float64 `json:"peak_bandwidth"` // the product's; 0 if unknown
	Now
	// Approximate says, for some metrics, how they depart from the exact value.
	Approximate map[string]string `json:"approximate"`

	Device *capture.Device `json:"-"`
	Totals Totals          `json:"-"`
	// Peaks has each metric's greatest value in any window of the analysis, over the last PeakAge.
	Peaks map[string]float64 `json:"-"`
}

// The states besides the kinds of package analysis.
const (
	NotSampled  = "not sampled"
	NotCounting = "not counting" // even the clock's counter stands still
)

// Now is what a GPU did in the last Present.
type Now struct {
	State     string             `json:"state"` // the kind that had the most time
	Shares    map[string]float64 `json:"shares"`
	Metrics   map[string]float64 `json:"metrics"` // rates and ratios; one without a value is left out
	LostShare float64            `json:"lost_share"`
	Kernels   []Kernel           `json:"kernels"`   // the busiest, longest first
	KernelNs  int64              `json:"kernel_ns"` // of all kernels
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
	Seconds              float64            // that were sampled
	KindSeconds          map[string]float64 // by kind
	Metrics, Counters    map[string]Amount
	Kernels              map[string]Usage // at most MaxKernels, and OtherKernels
}

// Amount is a count or, for a rate or a ratio, its integral over the time in which it was sampled.
type Amount struct{ Sum, Seconds float64 }
