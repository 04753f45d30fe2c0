package ledger

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Account is the sums of the events that have one key, in one recording.
// Reduced captures store accounts as JSON, so no key may change.
type Account struct {
	events.Key
	Totals
	// Credits has an item for each stream that sampled the events, in order of Credit.Stream.
	Credits []Credit `json:"credits,omitempty"`
	// Folds is empty unless folds were asked for. They are not stored.
	Folds []*Folding `json:"-"`

	// layout is that of the recording.
	layout *Layout
}

// Totals is what is known of some events without samples. Its fields are as in an Entry.
type Totals struct {
	Durations  Durations `json:"durations"`
	BusyNs     int64     `json:"busy_ns,omitempty"`
	Kernels    int64     `json:"kernels,omitempty"`
	Overlapped int64     `json:"overlapped,omitempty"`
	Short      int64     `json:"short,omitempty"`
	// OutsideNs is the part of Durations that lies beyond the edges of a window, and OverlappedOutsideNs that of
	// OverlappedNs. A stored ledger has no window.
	OutsideNs           int64 `json:"-"`
	OverlappedOutsideNs int64 `json:"-"`
	// These are only for kernels. BesideCollective counts the calls that overlapped a collective, and
	// BesideCollectiveNs is their duration.
	OverlappedNs       int64 `json:"overlapped_ns,omitempty"`
	Mixed              int64 `json:"-"`
	BesideCollective   int64 `json:"beside_collective,omitempty"`
	BesideCollectiveNs int64 `json:"beside_collective_ns,omitempty"`
}

// Credit is what one stream counted during an account's kernels. Its times are summed over XCCs, and each
// is a part of the sampled time in Sums.
type Credit struct {
	// Stream is a position in the header.
	Stream int
	// Sums is the stream's part of a metrics row.
	Sums []float64
	// FittedNs is the time whose counts come from fitted rates.
	FittedNs float64
	// Influence is the mean of fit.Estimate.Influence over InfluenceNs, the time for which it is known.
	Influence   []float64
	InfluenceNs float64
	// Inseparable names the neighbours that the fit could not tell the kernel from, during InseparableNs.
	Inseparable   []string
	InseparableNs float64
}

// active reports whether the account has any event. A range that has yet to end has only its kernels.
func (a *Account) active() bool { return a.Durations.Count+a.Kernels > 0 }

// add adds an account of the same recording. The two share no memory that add changes.
func (a *Account) add(other *Account) {
	a.Totals.add(&other.Totals)
	a.Folds = append(a.Folds, other.Folds...)
	for i := range other.Credits {
		c := &other.Credits[i]
		at, found := slices.BinarySearchFunc(a.Credits, c.Stream, func(c Credit, stream int) int {
			return cmp.Compare(c.Stream, stream)
		})
		if !found {
			a.Credits = slices.Insert(a.Credits, at, Credit{Stream: c.Stream, Sums: make([]float64, len(c.Sums))})
		}
		a.Credits[at].add(c)
	}
}

func (t *Totals) add(other *Totals) {
	t.Durations.add(&other.Durations)
	t.BusyNs += other.BusyNs
	t.Kernels += other.Kernels
	t.Overlapped += other.Overlapped
	t.Short += other.Short
	t.OutsideNs += other.OutsideNs
	t.OverlappedOutsideNs += other.OverlappedOutsideNs
	t.OverlappedNs += other.OverlappedNs
	t.Mixed += other.Mixed
	t.BesideCollective += other.BesideCollective
	t.BesideCollectiveNs += other.BesideCollectiveNs
}

func (c *Credit) add(other *Credit) {
	const maxNames = 6
	simd.AddScaled(c.Sums, other.Sums, 1)
	if c.Influence == nil {
		c.Influence = slices.Clone(other.Influence)
	} else {
		share := other.InfluenceNs / (c.InfluenceNs + other.InfluenceNs)
		for i, shift := range other.Influence {
			c.Influence[i] += share * (shift - c.Influence[i])
		}
	}
	for _, name := range other.Inseparable {
		if len(c.Inseparable) < maxNames && !slices.Contains(c.Inseparable, name) {
			c.Inseparable = append(c.Inseparable, name)
		}
	}
	c.FittedNs += other.FittedNs
	c.InfluenceNs += other.InfluenceNs
	c.InseparableNs += other.InseparableNs
}

func (c *Credit) sampledNs() float64 { return c.Sums[metrics.SumNs] }

// hasErrors reports whether the influence is known for most of the credit's time.
func (c *Credit) hasErrors() bool { return c.Influence != nil && c.InfluenceNs > c.sampledNs()/2 }
