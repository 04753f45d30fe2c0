package kernels

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// class is the GPUs whose sums can simply be added: the same streams on the same product.
type class struct {
	key     string
	xccs    int
	metrics *metrics.Set
	streams []streamClass
}

type streamClass struct {
	counters []string
	interval int
	clock    metrics.Clock
}

// partialSuffix ends the name of a counter that lacks some instances.
const partialSuffix = " (some instances)"

func newClass(h *capture.Header, d capture.Device) (*class, error) {
	set, err := metrics.NewSet(h, d, h.Metrics)
	if err != nil {
		return nil, err
	}
	c := &class{xccs: d.XCCs, metrics: set}
	for i := range h.Streams {
		s := &h.Streams[i]
		if s.GPU != d.Index {
			continue
		}
		stream := streamClass{interval: s.Interval, clock: metrics.ClockOf(s)}
		for _, counter := range capture.Counters(s) {
			if s.Columns[counter.From].Partial {
				counter.Name += partialSuffix
			}
			stream.counters = append(stream.counters, counter.Name)
		}
		c.streams = append(c.streams, stream)
	}
	c.key = fmt.Sprintf("%q %d %d %d %v %q", d.Target, d.XCCs, d.SEs, d.CUs, c.streams, h.Metrics)
	return c, nil
}

// tally is what one stream of a class has sampled of one name. possibleTimes are means over a GPU's XCCs,
// and sums over GPUs.
type tally struct {
	*class
	slot            int // in streams
	sums            []float64
	seconds, cycles float64
}

// tally returns the sums of some labels.
func (l *ledger) tally(labels []int32) tally {
	stream := &l.streams[l.slot]
	t := tally{class: l.class, slot: l.slot, sums: make([]float64, len(stream.counters))}
	if l.times == nil {
		return t
	}
	var counted, nominal float64
	for _, label := range labels {
		for i := range t.sums {
			t.sums[i] += l.sums[i/len(quad{})][label][i%len(quad{})]
		}
		t.seconds += l.times[label].ns / 1e9 / float64(l.xccs)
		nominal += l.times[label].rows * float64(stream.interval)
	}
	if stream.clock.Counter >= 0 {
		counted = t.sums[stream.clock.Counter]
	}
	t.cycles = stream.clock.Cycles(counted, nominal) / float64(l.xccs)
	return t
}

// sheet is the tallies of some entries as columns, with a row for each entry.
type sheet struct {
	rows    int
	first   map[string]int // from a class's key to its first stream
	sets    []*metrics.Set
	streams []*metrics.Counts[float64]
}

func (s *sheet) add(row int, t *tally) {
	first, known := s.first[t.key]
	if !known {
		first = len(s.streams)
		s.first[t.key] = first
		s.sets = append(s.sets, t.metrics)
		for _, stream := range t.streams {
			c := &metrics.Counts[float64]{Seconds: make([]float64, s.rows), Cycles: make([]float64, s.rows)}
			c.Sums = slices.Collect(slices.Chunk(make([]float64, len(stream.counters)*s.rows), s.rows))
			s.streams = append(s.streams, c)
		}
	}
	c := s.streams[first+t.slot]
	c.Seconds[row] += t.seconds
	c.Cycles[row] += t.cycles
	for i, sum := range t.sums {
		c.Sums[i][row] += sum
	}
}

// evaluate sets what follows from the tallies of some entries.
func evaluate(entries []Entry) {
	s := sheet{rows: len(entries), first: map[string]int{}}
	for row := range entries {
		e := &entries[row]
		seconds := 0.0
		for i := range e.tallies {
			s.add(row, &e.tallies[i])
			seconds += e.tallies[i].seconds
		}
		e.SampledNs = int64(math.Round(seconds * 1e9))
		e.Counters = totals(e.tallies)
	}
	pool := metrics.NewPool[float64](s.sets...)
	pool.Eval(s.rows, func(stream int) *metrics.Counts[float64] { return s.streams[stream] })
	for row := range entries {
		values := make(Values, len(pool.List))
		for i := range pool.List {
			values[pool.List[i].Name] = pool.Values(i)[row]
		}
		entries[row].Metrics = values
	}
}

// totals returns the sum of each counter, or NaN for one that was never sampled.
func totals(tallies []tally) Values {
	all := Values{}
	for _, t := range tallies {
		for i, name := range t.streams[t.slot].counters {
			switch total, known := all[name]; {
			case t.seconds > 0 && !math.IsNaN(total):
				all[name] += t.sums[i]
			case t.seconds > 0:
				all[name] = t.sums[i]
			case !known:
				all[name] = math.NaN()
			}
		}
	}
	return all
}
