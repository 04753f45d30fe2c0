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
func (m *Measurement) startAudit(ctx context.Context, audited func(*audit.Audit) error) (err error) {
	if m.audit, err = audit.New(ctx, m.table); err != nil {
		return err
	}
	for at, g := range m.gpus {
		g.audit, g.position = m.audit, at
	}
	m.finishAudit = func() ([]capture.Note, error) {
		findings, err := m.audit.Finish()
		if err != nil || !m.audit.Found() {
			return findings, err
		}
		if m.plan.gaps != nil {
			err = m.findGapsAgain(ctx)
		}
		if err == nil && audited != nil {
			err = audited(m.audit)
		}
		return findings, err
	}
	return nil
}

// findGapsAgain takes the untraced work out of the gaps, which were counted before any sample was read.
func (m *Measurement) findGapsAgain(ctx context.Context) error {
	gaps := newGapFinder(m.table, nil)
	for at := range gaps.gpus {
		gaps.gpus[at].untraced = m.audit.Untraced(at)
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
func (r *Request) cutLateEnds(ctx context.Context, table *events.Table) error {
	ends, err := audit.NewEnds(ctx, table)
	if ends == nil {
		return err
	}
	layout, err := ledger.NewLayout(table.Header)
	if err != nil {
		return err
	}
	samples := readSamples(layout, r.recording(table.Header))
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
