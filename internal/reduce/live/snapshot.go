package live

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Snapshot is the state of a recording at one moment.
type Snapshot struct {
	// AtNs is a CLOCK_BOOTTIME.
	AtNs      int64 `json:"time_ns"`
	Simulated bool  `json:"simulated"`
	// Warnings has the text of each of Findings.
	Warnings []string  `json:"warnings"`
	Findings []Finding `json:"findings"`
	GPUs     []GPU     `json:"gpus"`
	// Running has the oldest unfinished kernel of each traced process, the oldest first.
	Running []Running `json:"running"`
}

// Running is a kernel that has been launched, and has yet to end.
type Running struct {
	// GPU is nil if it is unknown, or is not recorded.
	GPU  *int   `json:"gpu"`
	PID  int    `json:"pid"`
	Name string `json:"name"`
	// Ns is the least time for which it has been running, or waiting for other work.
	Ns int64 `json:"duration_ns"`
}

// On reports whether the kernel is known to be on a GPU.
func (r Running) On(gpu int) bool { return r.GPU != nil && *r.GPU == gpu }

// Healthy reports whether nothing is wrong now.
func (s *Snapshot) Healthy() bool {
	return !slices.ContainsFunc(s.Findings, func(f Finding) bool { return f.Fault })
}

// setFindings puts the faults first.
func (s *Snapshot) setFindings(all []Finding) {
	s.Findings, s.Warnings = []Finding{}, []string{}
	for _, faults := range []bool{true, false} {
		for _, f := range all {
			if f.Fault == faults {
				s.Findings = AddFinding(s.Findings, f)
			}
		}
	}
	for _, f := range s.Findings {
		s.Warnings = append(s.Warnings, f.String())
	}
}

// Only returns the part of a snapshot that concerns one GPU, for someone who may use that GPU but does not own the
// recording. It names no kernel and no file. It returns nil if s is.
func (s *Snapshot) Only(gpu int) *Snapshot {
	if s == nil {
		return nil
	}
	part := &Snapshot{AtNs: s.AtNs, Simulated: s.Simulated, Running: []Running{}}
	for _, g := range s.GPUs {
		if g.Index == gpu {
			g.Kernels, g.KernelNs = []Kernel{}, 0
			part.GPUs = append(part.GPUs, g)
		}
	}
	var findings []Finding
	for _, f := range s.Findings {
		if slices.Contains(f.GPUs, gpu) {
			f.GPUs = []int{gpu}
			findings = append(findings, f)
		}
	}
	part.setFindings(findings)
	return part
}

// GPU is one GPU's part of a Snapshot.
type GPU struct {
	Index int    `json:"gpu"`
	Model string `json:"model"`
	// PeakBandwidth is the product's, or 0 if that is unknown.
	PeakBandwidth float64 `json:"peak_bandwidth"`
	// PowerCap is the board's, in watts, when the recording began. It is 0 if that is unknown.
	PowerCap float64 `json:"power_cap,omitempty"`
	Health   Health  `json:"health"`
	// Absence says who has a GPU that is Lent.
	Absence string `json:"absence,omitempty"`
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
	// NotCounting says that the counters stand still, or are not switched on.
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

// NewNow returns that of a GPU that is not sampled.
func NewNow() Now {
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

// Totals count from the start of the recording, and never fall. Time in which a GPU was Untrusted is not in them.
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
