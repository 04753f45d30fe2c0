package bins

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Metrics evaluates the metrics of one GPU over blocks, on one goroutine.
type Metrics struct {
	*metrics.Pool[uint64]
	Set     *metrics.Set
	columns [][]float64
}

// NewMetrics finds the metrics that a GPU's counters allow, with the user's own. The blocks may be of
// GPU detail, or of XCC detail for metrics and peaks of one XCC.
func NewMetrics(h *capture.Header, gpu int, detail Detail, user []string) (*Metrics, error) {
	device := *h.Device(gpu)
	if detail != GPU {
		device.CUs /= device.XCCs
		device.Bandwidth /= float64(device.XCCs)
		device.XCCs = 1
	}
	set, err := metrics.NewSet(h, device, user)
	if err != nil {
		return nil, err
	}
	return &Metrics{Pool: metrics.NewPool[uint64](set), Set: set}, nil
}

// Eval returns a column for each metric of List, which lasts until the next call. NaN stands for no value.
func (m *Metrics) Eval(b *Block) [][]float64 {
	if m.Pool == nil {
		m.Pool = metrics.NewPool[uint64](m.Set)
	}
	m.Pool.Eval(b.Rows, func(slot int) *metrics.Counts[uint64] { return &b.Streams[slot].Counts })
	m.columns = m.columns[:0]
	for i := range m.List {
		m.columns = append(m.columns, m.Values(i))
	}
	return m.columns
}

// Shrink frees the Pool, which the next Eval makes anew.
func (m *Metrics) Shrink() { m.Pool, m.columns = nil, nil }

// WholeCounters names the counters of a stream of which every instance was sampled.
func WholeCounters(s *capture.Stream) []string {
	var names []string
	for _, c := range capture.Counters(s) {
		if !s.Columns[c.From].Partial {
			names = append(names, c.Name)
		}
	}
	return names
}
