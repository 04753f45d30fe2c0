package bins

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// NewSet finds the metrics that a GPU's counters allow, with the user's own. They are for blocks of
// GPU detail, or of XCC detail for metrics and peaks of one XCC.
func NewSet(h *capture.Header, gpu int, detail Detail, user []string) (*metrics.Set, error) {
	return metrics.NewSet(h, deviceAt(h, gpu, detail), user)
}

// NewLayout describes the rows that blocks of GPU detail or of XCC detail are added to.
func NewLayout(h *capture.Header, gpu int, detail Detail) *metrics.Layout {
	return metrics.NewLayout(h, deviceAt(h, gpu, detail))
}

// deviceAt describes the part of a GPU that a block of some detail is of: all of it, or one XCC.
func deviceAt(h *capture.Header, gpu int, detail Detail) capture.Device {
	device := *h.Device(gpu)
	if detail != GPU {
		device.CUs /= device.XCCs
		device.Bandwidth /= float64(device.XCCs)
		device.XCCs = 1
	}
	return device
}

// LeastSeconds returns the sampled time from which a bin of a whole GPU counts for peaks and percentiles.
// A bin with less holds only the edge of a sample, so its values are mostly rounding.
func LeastSeconds(binNs int64, xccs int) float64 { return float64(binNs) / 2e9 / float64(xccs) }

// MayWrap reports whether a column holds the low half of a counter that can pass 65535 in an interval.
func MayWrap(s *capture.Stream, c *capture.Column) bool {
	return c.Wraps && c.MaxPerCycle*float64(s.Interval) > math.MaxUint16
}

// Metrics evaluates the metrics of one GPU over blocks, on one goroutine.
type Metrics struct {
	// List has the metrics of the counters, and then any of the sensors.
	List []metrics.Metric
	Set  *metrics.Set

	pool    *metrics.Pool[uint64]
	sensed  SensedColumns
	columns [][]float64
}

// NewMetrics prepares to evaluate the metrics that NewSet finds for the same arguments.
func NewMetrics(h *capture.Header, gpu int, detail Detail, user []string) (*Metrics, error) {
	set, err := NewSet(h, gpu, detail, user)
	if err != nil {
		return nil, err
	}
	m := &Metrics{pool: metrics.NewPool[uint64](set), Set: set}
	m.List = slices.Clone(m.pool.List)
	return m, nil
}

// AddSensed appends the metrics of sensors, which need blocks that carry readings. It may be called once.
func (m *Metrics) AddSensed(sensed []metrics.Sensed) {
	m.sensed.List = sensed
	for _, s := range sensed {
		m.List = append(m.List, s.Metric)
	}
}

// Keep takes out of List the metrics that are not wanted, to save their time.
func (m *Metrics) Keep(wanted func(name string) bool) {
	m.pool.Keep(wanted)
	m.sensed.List = slices.DeleteFunc(m.sensed.List, func(s metrics.Sensed) bool { return !wanted(s.Name) })
	m.List = slices.DeleteFunc(m.List, func(metric metrics.Metric) bool { return !wanted(metric.Name) })
}

// Eval returns a column for each metric of List, which lasts until the next call. NaN stands for no value.
func (m *Metrics) Eval(b *Block) [][]float64 {
	m.pool.Eval(b.Rows, b.Counts)
	m.sensed.Eval(b)
	m.columns = m.columns[:0]
	for i := range m.pool.List {
		m.columns = append(m.columns, m.pool.Values(i))
	}
	m.columns = append(m.columns, m.sensed.Values...)
	return m.columns
}

// Seconds returns the time that fed each value of a metric in the last Eval.
func (m *Metrics) Seconds(metric int) []float64 {
	if counted := len(m.pool.List); metric >= counted {
		return m.sensed.Seconds[metric-counted]
	}
	return m.pool.Seconds(metric)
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
