package credit

import (
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// piece is a stretch of one GPU's time that is credited to one label or two.
type piece struct {
	// dueNs is when the piece's dispatch began, which is before beginNs if the piece was cut.
	// Lists of pieces are in order of dueNs.
	dueNs          int64
	beginNs, endNs int64
	// also may be noLabel.
	label, also label
}

// plan is what is known before any sample: the accounts with their totals, and who gets each moment.
type plan struct {
	table *events.Table
	gpus  []*gpu
	// accounts is indexed by ID, and so is firstNs, which is when a kernel's first call began.
	accounts []*ledger.Account
	firstNs  []int64
	labels   setLabels
	// gaps is nil unless they were asked for.
	gaps *gapFinder
}

// coverage is how far the dispatches of one GPU have reached.
type coverage struct {
	endNs int64
	// nameEndNs has, for the ID of each name, the latest end of a dispatch that was credited to it.
	nameEndNs []int64
}

func newPlan(t *events.Table, gpus []*gpu) *plan {
	p := &plan{
		table: t, gpus: gpus, firstNs: make([]int64, len(t.Keys)),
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
	err := p.table.Markers(ctx, func(m *events.Marker) { p.accounts[m.ID].Durations.Observe(m.EndNs - m.BeginNs) })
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
	if kernel.Kernels == 0 {
		p.firstNs[d.ID] = d.BeginNs
	}
	kernel.Durations.Observe(d.EndNs - d.BeginNs)
	count(kernel, d)
	for i := range ranges.Len() {
		count(p.accounts[ranges.At(i)], d)
	}
	if d.EndNs == d.BeginNs {
		return
	}
	if !g.ran {
		g.ran, *covered = true, coverage{d.BeginNs, slices.Repeat([]int64{math.MinInt64}, len(p.accounts))}
	}
	if from := max(d.BeginNs, covered.endNs); from < d.EndNs {
		g.segments.Append(fit.Segment{
			BeginNs: from, EndNs: d.EndNs, ElapsedNs: from - d.BeginNs, Tag: int64(d.Ranges), Kernel: d.ID,
		})
		covered.endNs = d.EndNs
	}
	p.cut(d, covered, ranges, setLabel)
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
func (p *plan) cut(d *events.Dispatch, covered *coverage, ranges events.IDs, setLabel label) {
	// claim returns where the new time of an account's name begins.
	claim := func(id events.ID) int64 {
		end := &covered.nameEndNs[p.table.NameIDs[id]]
		from := min(max(d.OwnFromNs, *end), d.EndNs)
		p.accounts[id].BusyNs += d.EndNs - from
		*end = max(*end, d.EndNs)
		return from
	}
	add := func(from int64, first, also label) {
		if from < d.EndNs {
			p.gpus[d.Device].pieces.Append(piece{d.BeginNs, from, d.EndNs, first, also})
		}
	}
	together := setLabel != noLabel && covered.equalAfter(ranges, d.OwnFromNs)
	kernelFrom, rangeFrom := d.EndNs, d.EndNs
	if !d.Hidden {
		kernelFrom = claim(d.ID)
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
		if a.Kind != events.Kernel || a.GPU != g.Device.Index || a.Durations.SumNs == 0 {
			continue
		}
		kernels = append(kernels, fit.Kernel{
			ID: int32(id), Name: a.Name, Family: 2*int64(p.table.NameIDs[id]) + int64(min(a.Hidden, 1)),
			Calls: a.Durations.Count, DurationNs: a.Durations.SumNs, FirstNs: p.firstNs[id],
		})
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
