package bins

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// NewSet finds the metrics that a GPU's counters allow, with the user's own. They are for blocks of
// GPU detail, or of XCC detail for metrics and peaks of one XCC.
func NewSet(h *capture.Header, gpu int, detail Detail, user []string) (*metrics.Set, error) {
	device := *h.Device(gpu)
	if detail != GPU {
		device.CUs /= device.XCCs
		device.Bandwidth /= float64(device.XCCs)
		device.XCCs = 1
	}
	return metrics.NewSet(h, device, user)
}

// Metrics evaluates the metrics of one GPU over blocks, on one goroutine.
type Metrics struct {
	*metrics.Pool[uint64]
	Set     *metrics.Set
	columns [][]float64
}

// NewMetrics takes what NewSet does.
func NewMetrics(h *capture.Header, gpu int, detail Detail, user []string) (*Metrics, error) {
	set, err := NewSet(h, gpu, detail, user)
	if err != nil {
		return nil, err
	}
	return &Metrics{Pool: metrics.NewPool[uint64](set), Set: set}, nil
}

// Eval returns a column for each metric of List, which lasts until the next call. NaN stands for no value.
func (m *Metrics) Eval(b *Block) [][]float64 {
	m.Pool.Eval(b.Rows, b.Counts)
	m.columns = m.columns[:0]
	for i := range m.List {
		m.columns = append(m.columns, m.Values(i))
	}
	return m.columns
}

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
