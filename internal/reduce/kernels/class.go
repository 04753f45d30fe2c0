package kernels

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// class is the streams whose sums can simply be added: the same counters on the same product.
type class struct {
	key      string
	device   capture.Device // without what tells one GPU from another
	interval int
	counters []string // a counter with only some of its instances has a name that no formula uses
	metrics  []metrics.Metric
}

// partialSuffix ends the name of a counter that lacks some instances.
const partialSuffix = " (some instances)"

func newClass(h *capture.Header, s *capture.Stream) (c *class, err error) {
	c = &class{device: *h.Device(s.GPU), interval: s.Interval}
	c.device.Index, c.device.Node, c.device.PCI, c.device.UUID = 0, 0, "", ""
	for _, counter := range capture.Counters(s) {
		if s.Columns[counter.From].Partial {
			counter.Name += partialSuffix
		}
		c.counters = append(c.counters, counter.Name)
	}
	c.key = fmt.Sprintf("%v %d %q %q", c.device, c.interval, c.counters, h.Metrics)
	c.metrics, err = metrics.For(c.device, c.counters, h.Metrics)
	return c, err
}

// tally is what one class has sampled of one name. Times are means over a GPU's XCCs, and sums over GPUs.
type tally struct {
	*class
	sums            []float64
	seconds, cycles float64
}

// tally returns the sums of some labels.
func (l *ledger) tally(labels []int32) tally {
	t := tally{class: l.class, sums: make([]float64, len(l.counters))}
	if l.times == nil {
		return t
	}
	for _, label := range labels {
		for i := range t.sums {
			t.sums[i] += l.sums[i/len(quad{})][label][i%len(quad{})]
		}
		t.seconds += l.times[label].ns / 1e9 / float64(l.device.XCCs)
		t.cycles += l.times[label].rows * float64(l.interval) / float64(l.device.XCCs)
	}
	// Unlike the number of samples, this counter includes the windows that the hardware merged.
	if i := slices.Index(l.counters, "SQ_CYCLES"); i >= 0 && t.sums[i] > 0 && l.device.SEs > 0 {
		t.cycles = t.sums[i] / float64(l.device.XCCs*l.device.SEs)
	}
	return t
}

// add takes from another tally the counters that both have.
func (t *tally) add(other *tally) {
	for i, name := range t.counters {
		if at := slices.Index(other.counters, name); at >= 0 {
			t.sums[i] += other.sums[at]
		}
	}
	t.seconds += other.seconds
	t.cycles += other.cycles
}

// evaluate returns the metrics and the counters' totals over some tallies.
func evaluate(tallies []tally) (values, totals Values) {
	values, totals = Values{}, Values{}
	for i := range tallies {
		t := &tallies[i]
		for m := range t.metrics {
			if _, done := values[t.metrics[m].Name]; !done {
				values[t.metrics[m].Name] = evaluateOne(t.metrics[m].Name, tallies[i:])
			}
		}
		for c, name := range t.counters {
			switch total, known := totals[name]; {
			case t.seconds > 0 && known && !math.IsNaN(total):
				totals[name] += t.sums[c]
			case t.seconds > 0:
				totals[name] = t.sums[c]
			case !known:
				totals[name] = math.NaN()
			}
		}
	}
	return values, totals
}

// evaluateOne sums first and divides after, over the tallies that have the same formula on the same
// product. Where those differ there is no common sum: amounts then add up, and the rest are averaged by time.
func evaluateOne(name string, tallies []tally) float64 {
	type pool struct {
		tally
		metric *metrics.Metric
	}
	var pools []pool
	for i := range tallies {
		t := &tallies[i]
		m := metrics.Find(t.metrics, name)
		if m == nil || t.seconds == 0 {
			continue
		}
		at := slices.IndexFunc(pools, func(p pool) bool {
			return p.device == t.device && p.metric.Formula == m.Formula && slices.Equal(p.metric.Counters, m.Counters)
		})
		if at >= 0 {
			pools[at].add(t)
		} else {
			pools = append(pools, pool{tally{t.class, slices.Clone(t.sums), t.seconds, t.cycles}, m})
		}
	}
	result, seconds := math.NaN(), 0.0
	for _, p := range pools {
		v := p.metric.Eval(p.sums, p.seconds, p.cycles)
		switch {
		case math.IsNaN(v):
			continue
		case seconds == 0:
			result = v
		case p.metric.Total:
			result += v
		default:
			result += (v - result) * p.seconds / (seconds + p.seconds)
		}
		seconds += p.seconds
	}
	return result
}
