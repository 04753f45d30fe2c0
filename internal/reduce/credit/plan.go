package credit

import (
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// plan is what is known before any sample: the accounts with their totals, and who gets each moment.
type plan struct {
	table *events.Table
	gpus  []*gpu
	// window is that of the table. The time beyond it counts only in how long each call took.
	window capture.Bounds
	// accounts is indexed by ID.
	accounts []*ledger.Account
	labels   setLabels
	// collective remembers, by ID, which kernels are collectives.
	collective map[events.ID]bool
	// gaps is nil unless they were asked for.
	gaps *gapFinder
}

// coverage is how far the dispatches of one GPU have reached.
type coverage struct {
	endNs int64
	// nameEndNs has, for the ID of each name, the latest end of a dispatch that was credited to it.
	nameEndNs []int64
	company   company
}

func newPlan(t *events.Table, gpus []*gpu) *plan {
	p := &plan{
		table: t, gpus: gpus, collective: map[events.ID]bool{}, window: t.Options.Window.Bounds(t.Header),
		labels: setLabels{table: t, known: map[events.RangeSet]label{}},
	}
	for _, key := range t.Keys {
		p.accounts = append(p.accounts, &ledger.Account{Key: key})
	}
	return p
}

// run counts every event, and fills each GPU's pieces and segments. It shows the observers each dispatch of
// a recorded GPU.
func (p *plan) run(ctx context.Context, observers []func(*events.Dispatch)) error {
	err := p.table.Markers(ctx, func(m *events.Marker) {
		p.accounts[m.ID].Durations.Observe(m.EndNs - m.BeginNs)
		p.accounts[m.ID].OutsideNs += p.outsideNs(m.BeginNs, m.EndNs)
	})
	if err != nil {
		return err
	}
	covered := make([]coverage, len(p.gpus))
	return p.table.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device == events.NoDevice {
			return nil
		}
		for _, observe := range observers {
			observe(d)
		}
		p.add(d, &covered[d.Device])
		return nil
	})
}

func (p *plan) add(d *events.Dispatch, covered *coverage) {
	kernel, g := p.accounts[d.ID], p.gpus[d.Device]
	ranges, setLabel := p.labels.find(d.Ranges)
	kernel.Durations.Observe(d.EndNs - d.BeginNs)
	kernel.OutsideNs += p.outsideNs(d.BeginNs, d.EndNs)
	count(kernel, d)
	if d.Overlapped {
		kernel.OverlappedOutsideNs += p.outsideNs(d.BeginNs, d.EndNs)
		kernel.OverlappedNs += d.EndNs - d.BeginNs
		covered.company.add(p, d)
	}
	for i := range ranges.Len() {
		count(p.accounts[ranges.At(i)], d)
	}
	if d.EndNs == d.BeginNs {
		return
	}
	if !g.ran {
		g.ran, g.firstNs = true, d.BeginNs
		covered.endNs, covered.nameEndNs = d.BeginNs, slices.Repeat([]int64{math.MinInt64}, len(p.accounts))
	}
	if from := max(d.BeginNs, covered.endNs); from < d.EndNs {
		g.segments.Append(fit.Segment{BeginNs: from, EndNs: d.EndNs, Kernel: fitID(d.ID, d.Overlapped)})
		covered.endNs, g.lastNs = d.EndNs, d.EndNs
	}
	p.cut(d, covered, ranges, setLabel)
}

// outsideNs returns how much of some time lies beyond the window.
func (p *plan) outsideNs(beginNs, endNs int64) int64 {
	return endNs - beginNs - max(min(endNs, p.window.ToNs)-max(beginNs, p.window.FromNs), 0)
}

func count(a *ledger.Account, d *events.Dispatch) {
	a.Kernels++
	if d.Short {
		a.Short++
	}
	if d.Overlapped {
		a.Overlapped++
	}
}

// cut credits the name of a dispatch, and each of its ranges, with the part of its time that they do not have yet.
// The name gets no counts from a dispatch that overlaps another, since the counters cannot say whose they are.
func (p *plan) cut(d *events.Dispatch, covered *coverage, ranges events.IDs, setLabel label) {
	// claim returns where the new time of an account's name begins.
	claim := func(id events.ID) int64 {
		end := &covered.nameEndNs[p.table.NameIDs[id]]
		from := min(max(d.OwnFromNs, *end), d.EndNs)
		p.accounts[id].BusyNs += d.EndNs - from - p.outsideNs(from, d.EndNs)
		*end = max(*end, d.EndNs)
		return from
	}
	add := func(from int64, first, also label) {
		if from < d.EndNs {
			p.gpus[d.Device].pieces.add(piece{d.BeginNs, from, d.EndNs, first, also, fitID(d.ID, d.Overlapped)})
		}
	}
	together := setLabel != noLabel && covered.equalAfter(ranges, d.OwnFromNs)
	kernelFrom, rangeFrom := d.EndNs, d.EndNs
	if !d.Hidden {
		kernelFrom = claim(d.ID)
	}
	if d.Overlapped {
		kernelFrom = d.EndNs
	}
	for i := range ranges.Len() {
		rangeFrom = claim(ranges.At(i))
		if !together {
			add(rangeFrom, ranges.At(i), noLabel)
		}
	}
	if together && rangeFrom == kernelFrom {
		add(kernelFrom, d.ID, setLabel)
		return
	}
	add(kernelFrom, d.ID, noLabel)
	if together {
		add(rangeFrom, setLabel, noLabel)
	}
}

// equalAfter reports whether some ranges have all been credited with the same part of the time after a moment.
func (c *coverage) equalAfter(ranges events.IDs, ns int64) bool {
	for i := 1; i < ranges.Len(); i++ {
		if max(c.nameEndNs[ranges.At(i)], ns) != max(c.nameEndNs[ranges.At(0)], ns) {
			return false
		}
	}
	return true
}

// fitKernels describes to the fit the kernels that took any time on a GPU. The rare launches of one name
// may share a rate, but hidden ones never share it with those that are shown.
func (p *plan) fitKernels(g *gpu) (kernels []fit.Kernel) {
	for id, a := range p.accounts {
		if a.Kind != events.Kernel || a.GPU != g.Device.Index {
			continue
		}
		family := 4*int64(p.table.NameIDs[id]) + int64(min(a.Hidden, 1))
		if a.Ranges != "" { // The ranges of a sweep are expected to differ, so each stands alone.
			family = 4 * int64(id)
		}
		if ns := a.Durations.SumNs - a.OverlappedNs; ns != 0 {
			kernels = append(kernels, fit.Kernel{
				ID: fitID(events.ID(id), false), Name: a.Name, Family: family,
				Calls: a.Durations.Count - a.Overlapped, DurationNs: ns, Quantile: a.Durations.Quantile,
			})
		}
		if a.Overlapped > 0 {
			kernels = append(kernels, fit.Kernel{
				ID: fitID(events.ID(id), true), Name: a.Name, Family: family + 2,
				Calls: a.Overlapped, DurationNs: a.OverlappedNs,
			})
		}
	}
	return kernels
}

// ledger returns the accounts, once they have their credits.
func (p *plan) ledger(layout *ledger.Layout) *ledger.Ledger {
	var accounts []*ledger.Account
	for id, a := range p.accounts {
		if a.Kind == events.Kernel || p.table.NameIDs[id] == events.ID(id) {
			slices.SortFunc(a.Credits, func(a, b ledger.Credit) int { return a.Stream - b.Stream })
			accounts = append(accounts, a)
		}
	}
	var gaps []*ledger.GapAccount
	if p.gaps != nil {
		gaps = p.gaps.accounts
	}
	return ledger.New(layout, accounts, gaps)
}
