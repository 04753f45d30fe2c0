package ledger

const (
	// leastAlone is the share of a kernel's time that the calls which ran alone must hold to stand for it.
	leastAlone = 0.2
	// mostMixed is the share of a kernel's calls that may have been credited with a neighbour's counts.
	mostMixed = 0.1
	// leastCompared is how many calls beside a collective, and how many alone, a slowdown needs.
	leastCompared = 3
)

// RanAlone reports whether a kernel's Metrics are its own, and come from enough of its time to judge it by.
func (e *Entry) RanAlone() bool {
	return float64(e.Mixed) <= mostMixed*float64(e.Calls) &&
		float64(e.DurationNs-e.OverlappedNs) >= leastAlone*float64(e.DurationNs)
}

// collectiveSlowdown returns Entry.CollectiveSlowdown. Each account has one grid, so like is compared with like.
func collectiveSlowdown(accounts []*Account) float64 {
	var beside, alone int64
	var besideNs, expectedNs float64
	for _, a := range accounts {
		calls := a.Durations.Count - a.Overlapped
		if calls <= 0 || a.BesideCollective <= 0 {
			continue
		}
		beside, alone = beside+a.BesideCollective, alone+calls
		besideNs += float64(a.BesideCollectiveNs)
		expectedNs += float64(a.BesideCollective) * float64(a.Durations.SumNs-a.OverlappedNs) / float64(calls)
	}
	if min(beside, alone) < leastCompared || expectedNs <= 0 {
		return 0
	}
	return besideNs / expectedNs
}
