package bins

import (
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Metrics evaluates the metrics of one GPU over blocks, on one goroutine. When counters are
// multiplexed, a metric comes from the streams that hold all the counters of its best formula.
type Metrics struct {
	List []metrics.Metric

	pools   []*pool // for each metric
	columns [][]float64
}

// pool is the sum of some streams' counters.
type pool struct {
	names   []string // the counters, as they were given to metrics.For
	slots   []int    // the streams, by their position in a block
	sources [][]int  // for each of those and each name that is used, its position in the stream; else -1
	windows metrics.Windows
	nulls   []int // rows that none of the streams sampled
	fresh   bool
}

// NewMetrics finds the metrics that a GPU's counters allow, with the user's own, which are usually
// the header's. Counters of which only some instances were sampled feed none. The blocks may be of
// GPU detail, or of XCC detail for metrics and peaks of one XCC.
func NewMetrics(h *capture.Header, gpu int, detail Detail, user []string) (*Metrics, error) {
	device := *h.Device(gpu)
	if detail != GPU {
		device.CUs, device.Bandwidth, device.XCCs = device.CUs/device.XCCs, device.Bandwidth/float64(device.XCCs), 1
	}
	var streams []*capture.Stream
	for i := range h.Streams {
		if h.Streams[i].GPU == gpu {
			streams = append(streams, &h.Streams[i])
		}
	}
	m := &Metrics{}
	var origins []*capture.Stream
	for _, s := range streams {
		list, err := metrics.For(device, WholeCounters(s), user)
		if err != nil {
			return nil, err
		}
		for _, metric := range list {
			i := slices.IndexFunc(m.List, func(old metrics.Metric) bool { return strings.EqualFold(old.Name, metric.Name) })
			if i < 0 {
				m.List, origins = append(m.List, metric), append(origins, s)
			} else if better(&metric, &m.List[i]) {
				m.List[i], origins[i] = metric, s
			}
		}
	}
	for i := range m.List {
		m.pools = append(m.pools, m.poolFor(&m.List[i], WholeCounters(origins[i]), streams))
	}
	m.columns = make([][]float64, len(m.List))
	return m, nil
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

func better(a, b *metrics.Metric) bool {
	if a.Approximate == "" || b.Approximate == "" {
		return b.Approximate != ""
	}
	return len(a.Counters) > len(b.Counters)
}

func (m *Metrics) poolFor(metric *metrics.Metric, names []string, streams []*capture.Stream) *pool {
	p := &pool{names: names, windows: metrics.Windows{Sums: make([][]float64, len(names))}}
	for slot, s := range streams {
		whole := WholeCounters(s)
		if !slices.ContainsFunc(metric.Counters, func(name string) bool { return !slices.Contains(whole, name) }) {
			p.slots, p.sources = append(p.slots, slot), append(p.sources, slices.Repeat([]int{-1}, len(names)))
		}
	}
	if i := slices.IndexFunc(m.pools, func(q *pool) bool { return slices.Equal(q.names, names) && slices.Equal(q.slots, p.slots) }); i >= 0 {
		p = m.pools[i]
	}
	for i, slot := range p.slots {
		for at, c := range capture.Counters(streams[slot]) {
			if slices.Contains(metric.Counters, c.Name) {
				p.sources[i][slices.Index(names, c.Name)] = at
			}
		}
	}
	return p
}

// Keep takes out of List the metrics that are not wanted, to save their time.
func (m *Metrics) Keep(wanted func(name string) bool) {
	for i := len(m.List) - 1; i >= 0; i-- {
		if !wanted(m.List[i].Name) {
			m.List, m.pools, m.columns = slices.Delete(m.List, i, i+1), slices.Delete(m.pools, i, i+1), m.columns[1:]
		}
	}
}

// Eval returns a column for each metric of List, which lasts until the next call.
// NaN stands for no value.
func (m *Metrics) Eval(b *Block) [][]float64 {
	for _, p := range m.pools {
		p.fresh = false
	}
	for i, p := range m.pools {
		if !p.fresh {
			p.load(b)
		}
		m.columns[i] = simd.Resize(m.columns[i], b.Rows)
		m.List[i].EvalColumns(m.columns[i], &p.windows)
		for _, row := range p.nulls {
			m.columns[i][row] = math.NaN()
		}
	}
	return m.columns
}

// Seconds returns the time that fed a metric in each bin of the block last given to Eval.
func (m *Metrics) Seconds(metric int) []float64 { return m.pools[metric].windows.Seconds }

func (p *pool) load(b *Block) {
	w := &p.windows
	for i, slot := range p.slots {
		s := &b.Streams[slot]
		accumulate(&w.Seconds, s.Seconds[:b.Rows], i == 0)
		accumulate(&w.Cycles, s.Cycles[:b.Rows], i == 0)
		for to, from := range p.sources[i] {
			if from >= 0 {
				accumulate(&w.Sums[to], s.Sums[from][:b.Rows], i == 0)
			}
		}
	}
	p.nulls, p.fresh = p.nulls[:0], true
	for row, seconds := range w.Seconds {
		if seconds == 0 && !slices.ContainsFunc(p.slots, func(slot int) bool { return b.Streams[slot].Sampled(row) }) {
			p.nulls = append(p.nulls, row)
		}
	}
}

func accumulate[T uint64 | float64](column *[]float64, values []T, first bool) {
	if first {
		*column = simd.Resize(*column, len(values))
		clear(*column)
	}
	dst := (*column)[:len(values)]
	for i, v := range values {
		dst[i] += float64(v)
	}
}
