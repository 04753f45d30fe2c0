package analysis

import (
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// CreditReadings gives the metrics of sensors to the kernels and ranges whose calls are longer than a reading, and
// which have their readings nearly to themselves. It needs all the records, and the table that accounts came from.
func (a *Analyser) CreditReadings(ctx context.Context, t *events.Table, accounts *ledger.Ledger) error {
	long, some := make([]bool, len(t.Keys)), false
	keys := accounts.Long(capture.ReadingNs)
	for id, key := range t.Keys {
		long[id] = keys[key]
		some = some || long[id]
	}
	if !some || !a.hasReadings() {
		return nil
	}
	type place struct {
		id     events.ID
		device int
	}
	shares := map[place]*readings.Share{}
	var order []place
	credit := func(id events.ID, d *events.Dispatch) {
		if !long[id] {
			return
		}
		p := place{id, d.Device}
		if shares[p] == nil {
			shares[p], order = a.Readings(a.header.Devices[d.Device].Index).NewShare(), append(order, p)
		}
		shares[p].Add(d.BeginNs, d.EndNs)
	}
	var set events.RangeSet
	var ranges events.IDs
	err := t.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device == events.NoDevice {
			return nil
		}
		if d.Ranges != set {
			set, ranges = d.Ranges, t.RangesOf(d.Ranges)
		}
		credit(d.ID, d)
		for i := range ranges.Len() {
			credit(ranges.At(i), d)
		}
		return nil
	})
	sensed := map[events.Key][]ledger.Sensed{}
	for _, p := range order {
		if sums, seconds := shares[p].Sums(); sums != nil {
			key := t.Keys[p.id]
			sensed[key] = append(sensed[key], ledger.Sensed{
				Device: &a.header.Devices[p.device], Sums: *sums, Seconds: seconds,
			})
		}
	}
	accounts.SetSensed(sensed)
	return err
}

func (a *Analyser) hasReadings() bool {
	for _, g := range a.gpus {
		if _, count := g.sensors.log.Span(); count > 0 {
			return true
		}
	}
	return false
}
