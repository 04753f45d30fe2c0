package kernels

import (
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// measures is what was counted during each dispatch.
type measures struct {
	*Attributor
	// sums has, for each GPU and each of its dispatches in order, the variant and then the meter's sums.
	sums    []spill.List[float64]
	result  *Result
	entries map[string]*Entry
	names   []string // of the metrics
}

// Measure reads the samples once more, after which Kernels gives each row its metrics. It returns the
// kernels by name, as an Attributor would. Without Options.Reopen it does nothing, and returns nil.
func (e *Events) Measure(ctx context.Context) (*Result, error) {
	m := e.measures
	if m == nil {
		return nil, nil
	}
	if m.result != nil {
		return m.result, nil
	}
	if err := m.prepare(ctx); err != nil {
		return nil, err
	}
	m.listDispatches(e)
	ran := func(s *capture.Samples) bool { return m.streams[s.Stream].gpu.covered != nil }
	if err := m.readSamples(ctx, ran, m.Add); err != nil {
		return nil, err
	}
	if err := m.Finish(); err != nil {
		return nil, err
	}
	m.result, m.entries = m.Result(), map[string]*Entry{}
	for i := range m.result.Kernels {
		m.entries[m.result.Kernels[i].Name] = &m.result.Kernels[i]
	}
	for i := range m.gpus {
		for _, metric := range newGauge(&m.gpus[i]).pool.List {
			if !slices.Contains(m.names, metric.Name) {
				m.names = append(m.names, metric.Name)
			}
		}
	}
	return m.result, e.err()
}

// Metrics returns the names of a KernelRow's, and whether the rows have been measured.
func (e *Events) Metrics() (names []string, measured bool) {
	if e.measures == nil || e.measures.result == nil {
		return nil, false
	}
	return e.measures.names, true
}

func (m *measures) listDispatches(e *Events) {
	for i := range m.gpus {
		g, sums := &m.gpus[i], &m.sums[i]
		g.meter, g.overlaps = m.newMeter(g), overlapFinder{}
		g.meter.emit = func(p *piece, values []float64) {
			sums.Append(float64(p.also))
			for _, v := range values {
				sums.Append(v)
			}
		}
	}
	all := e.kernels.Sorted()
	for item := all.Next(); item != nil; item = all.Next() {
		k, from := &item.Value, item.Key
		if k.variant == noVariant {
			continue
		}
		g := &m.gpus[m.variants.all[k.variant].gpu]
		if from < k.end {
			from, _, _ = g.overlaps.next(queueOf(k.pid, k.queue), from, k.end)
		}
		if !m.variants.all[k.variant].hidden {
			g.meter.list(item.Key, from, k.end, k.variant)
		}
	}
}

// reading is a position in one GPU's measures.
type reading struct {
	*measures
	gauge   *gauge
	reader  *spill.Reader[float64]
	columns []int // where each of the gauge's metrics is among names
	row     int   // the next of the gauge's
	piece   []float64
}

// read returns a reading for each GPU, or nil if nothing has been measured.
func (m *measures) read() (all []*reading) {
	if m == nil || m.result == nil {
		return nil
	}
	for i := range m.gpus {
		g := &m.gpus[i]
		r := &reading{measures: m, gauge: newGauge(g), reader: m.sums[i].Read()}
		r.piece = make([]float64, 1+g.meter.width())
		for _, metric := range r.gauge.pool.List {
			r.columns = append(r.columns, slices.Index(m.names, metric.Name))
		}
		all = append(all, r)
	}
	return all
}

// next fills in the row of the GPU's next dispatch, which is of a variant.
func (r *reading) next(row *KernelRow, id int32) {
	g := r.gauge
	if r.row == len(g.sampledNs) {
		r.refill()
	}
	if r.row == len(g.sampledNs) { // the temporary file has failed
		return
	}
	row.SampledNs = int64(math.Round(g.sampledNs[r.row]))
	for i, column := range r.columns {
		row.Metrics[column] = g.pool.Values(i)[r.row]
	}
	r.row++
	row.Method = Shared
	for _, s := range g.gpu.streams {
		if c := s.corrections[r.variantLabel(id)]; c != nil && c.shared != nil {
			row.Method = Fitted
		}
	}
	row.Entry = r.entries[r.accounts[r.accounts[r.variants.all[id].account].into].name]
}

func (r *reading) refill() {
	g := r.gauge
	g.reset()
	for !g.full() && r.reader.Fill(r.piece) {
		label, sums := r.variantLabel(int32(r.piece[0])), r.piece[1:]
		for slot, s := range g.gpu.streams {
			if c := s.corrections[label]; c != nil && c.shared != nil {
				c.apply(g.gpu.meter.of(sums, slot), s.ledger[label])
			}
		}
		g.add(sums)
	}
	g.eval()
	r.row = 0
}

// apply corrects the sums of one call, so that those of all add up to the variant's, which are given.
// A short call cannot be measured on its own, and has the rates of them all.
func (c *correction) apply(call, variant []float64) {
	for i := sumRows; i < len(call); i++ {
		if c.short {
			call[i] = variant[i] * call[sumNs] / variant[sumNs]
		} else if c.shared[i] > 0 {
			call[i] *= variant[i] / c.shared[i]
		}
	}
}
