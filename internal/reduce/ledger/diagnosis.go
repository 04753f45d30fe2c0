package ledger

import (
	"encoding/json"
	"strings"
)

// Verdict is what limits a kernel. It is empty, and null in JSON, when the counters cannot tell.
type Verdict string

// The verdicts.
const (
	VerdictMatrix     Verdict = "matrix"
	VerdictVector     Verdict = "vector"
	VerdictLDS        Verdict = "lds"
	VerdictBandwidth  Verdict = "bandwidth"
	VerdictMemoryPath Verdict = "memory_path"
	VerdictLatency    Verdict = "latency"
	VerdictSmallGrid  Verdict = "small_grid"
	VerdictMixed      Verdict = "mixed"
	VerdictTooShort   Verdict = "too_short"
)

// Title returns the verdict in words.
func (v Verdict) Title() string {
	if v == VerdictLDS {
		return "LDS"
	}
	return strings.ReplaceAll(string(v), "_", " ")
}

// MarshalJSON implements json.Marshaler.
func (v Verdict) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(v))
}

// Diagnosis is what limits a kernel, and what to do about it. Package analysis makes it.
type Diagnosis struct {
	Verdict Verdict `json:"verdict"`
	// HeadroomNs is the time that all its calls together would save at the limit, or nil if that is unknown.
	HeadroomNs *int64 `json:"headroom_ns"`
	// Evidence and Advice are sentences, the most important first.
	Evidence []string `json:"evidence"`
	Advice   []string `json:"advice"`
	// Occupancy is nil if the trace does not say how many registers the kernel has.
	Occupancy *Occupancy `json:"occupancy_limit"`
}

// Occupancy is the most of a kernel that one compute unit can hold.
type Occupancy struct {
	Waves      int64 `json:"waves"`
	Workgroups int64 `json:"workgroups"`
	// By names the resource that runs out first. Two that run out together are joined by " and ".
	By string `json:"by"`
}

// These are the resources that can run out on a compute unit.
const (
	LimitSlots = "slots"
	LimitVGPRs = "vgprs"
	LimitSGPRs = "sgprs"
	LimitLDS   = "lds"
)
