package credit

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/audit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// startAudit has the samples checked for work that the table does not explain.
func (m *Measurement) startAudit(ctx context.Context) (err error) {
	if m.Audit, err = audit.New(ctx, m.table); err != nil {
		return err
	}
	for at, g := range m.gpus {
		g.audit, g.position = m.Audit, at
	}
	m.finishAudit = func() ([]capture.Note, error) {
		findings, err := m.Audit.Finish()
		if err == nil && m.plan.gaps != nil && m.Audit.Found() {
			err = m.findGapsAgain(ctx)
		}
		return findings, err
	}
	return nil
}

// findGapsAgain takes the untraced work out of the gaps, which were counted before any sample was read.
func (m *Measurement) findGapsAgain(ctx context.Context) error {
	gaps := newGapFinder(m.table, nil)
	for at := range gaps.gpus {
		gaps.gpus[at].untraced = m.Audit.Untraced(at)
	}
	m.plan.gaps = gaps
	return m.table.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device != events.NoDevice {
			gaps.add(d)
		}
		return nil
	})
}

// cutLateEnds corrects the calls of a table that the counters show to have ended sooner. It reads no samples
// unless some call is far longer than its kernel's others, and then only those of that call.
func cutLateEnds(ctx context.Context, table *events.Table, layout *ledger.Layout, samples Samples) error {
	ends, err := audit.NewEnds(ctx, table)
	if ends == nil {
		return err
	}
	reachedNs := map[[2]int]int64{}
	wanted := func(stream, xcc int, endNs int64) bool {
		key := [2]int{stream, xcc}
		fromNs := cmp.Or(reachedNs[key], table.Header.StartNs)
		reachedNs[key] = endNs
		return ends.Wants(layout.Streams[stream].Device, fromNs, endNs)
	}
	err = samples(ctx, wanted, func(stream, xcc int, sums *prefix.Sums) error {
		s := &layout.Streams[stream]
		ends.Add(s.Device, xcc, s.StreamLayout, sums)
		return nil
	})
	late, findings := ends.Finish()
	for _, c := range late {
		table.SetEnd(c.ID, c.BeginNs, c.EndNs)
	}
	table.AddFindings(findings...)
	return err
}
