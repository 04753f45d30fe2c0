package ledger

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
)

// MaxGapPairs is how many pairs of kernels have gaps of their own. The rest are joined as events.OtherName.
const MaxGapPairs = 20_000

// causes gives the order of GapAccount.CauseNs.
var causes = [...]Cause{LateLaunch, Queued, Copying, UnknownCause}

// GapAccount is the sums behind a Gap. Reduced captures store it as JSON, so no key may change.
type GapAccount struct {
	After     string             `json:"after"`
	Before    string             `json:"before"`
	Durations Durations          `json:"durations"`
	Late      int64              `json:"late,omitempty"`
	CauseNs   [len(causes)]int64 `json:"cause_ns"`
	// Untraced is the time between the two kernels in which the GPU ran untraced work. The rest leaves it out.
	Untraced Durations `json:"untraced,omitzero"`
}

// Observe adds one gap.
func (g *GapAccount) Observe(ns int64, cause Cause) {
	g.Durations.Observe(ns)
	g.CauseNs[slices.Index(causes[:], cause)] += ns
	if cause == LateLaunch {
		g.Late++
	}
}

// gapBook has an account for each pair of names. The zero value is empty.
type gapBook struct {
	accounts []*GapAccount
	byPair   map[[2]string]*GapAccount
	names    events.Names
}

func (b *gapBook) add(accounts []*GapAccount) {
	for _, more := range accounts {
		g := b.find(more.After, more.Before)
		g.Durations.add(&more.Durations)
		g.Untraced.add(&more.Untraced)
		g.Late += more.Late
		for cause, ns := range more.CauseNs {
			g.CauseNs[cause] += ns
		}
	}
}

func (b *gapBook) find(after, before string) *GapAccount {
	if b.byPair == nil {
		b.byPair, b.names.Kind = map[[2]string]*GapAccount{}, events.Kernel
	}
	pair := [2]string{b.names.Admit(after), b.names.Admit(before)}
	if b.byPair[pair] == nil && len(b.accounts) >= MaxGapPairs {
		pair = [2]string{events.OtherName, events.OtherName}
	}
	if b.byPair[pair] == nil {
		b.byPair[pair] = &GapAccount{After: pair[0], Before: pair[1]}
		b.accounts = append(b.accounts, b.byPair[pair])
	}
	return b.byPair[pair]
}

// sorted returns the accounts, the longest first.
func (b *gapBook) sorted() []*GapAccount {
	return slices.SortedFunc(slices.Values(b.accounts), func(a, b *GapAccount) int {
		return cmp.Or(cmp.Compare(b.Durations.SumNs, a.Durations.SumNs),
			cmp.Compare(a.After, b.After), cmp.Compare(a.Before, b.Before))
	})
}

func (b *gapBook) result() []Gap {
	gaps := []Gap{}
	for _, g := range b.sorted() {
		if u := &g.Untraced; u.Count > 0 {
			gaps = append(gaps, Gap{
				After: g.After, Before: g.Before, Count: u.Count, DurationNs: u.SumNs, P50Ns: u.Quantile(0.5),
				Cause: Untraced,
			})
		}
		if g.Durations.Count == 0 {
			continue
		}
		gaps = append(gaps, Gap{
			After: g.After, Before: g.Before, Count: g.Durations.Count, DurationNs: g.Durations.SumNs,
			P50Ns: g.Durations.Quantile(0.5), Late: g.Late,
			Cause: causes[slices.Index(g.CauseNs[:], slices.Max(g.CauseNs[:]))],
		})
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(b.DurationNs, a.DurationNs) })
	return gaps
}
