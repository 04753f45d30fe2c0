package metrics

import (
	"maps"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// turn is what one stream counted, in so many seconds.
type turn struct {
	seconds float64
	counts  sums
}

// pooled returns a metric over MI300X GPUs, each given as its streams.
func pooled(t *testing.T, name string, gpus ...[]turn) float64 {
	t.Helper()
	d, _ := device(t, "mi300x")
	var sets []*Set
	var counts []*Counts[float64]
	for _, turns := range gpus {
		h := &capture.Header{Streams: make([]capture.Stream, len(turns))}
		for i, turn := range turns {
			c := &Counts[float64]{Seconds: []float64{turn.seconds}, Cycles: []float64{turn.seconds * 1e9}}
			for _, counter := range slices.Sorted(maps.Keys(turn.counts)) {
				h.Streams[i].Columns = append(h.Streams[i].Columns, capture.Column{Counter: counter})
				c.Sums = append(c.Sums, []float64{turn.counts[counter]})
			}
			counts = append(counts, c)
		}
		set, err := NewSet(h, d, nil)
		if err != nil {
			t.Fatal(err)
		}
		sets = append(sets, set)
	}
	p := NewPool[float64](sets...)
	p.Eval(1, func(stream int) *Counts[float64] { return counts[stream] })
	return p.Values(slices.IndexFunc(p.List, func(m Metric) bool { return m.Name == name }))[0]
}

func TestPool(t *testing.T) {
	few := turn{1, sums{"TCC_HIT": 1, "TCC_MISS": 9}}
	many := turn{1, sums{"SQ_WAVES": 5, "TCC_HIT": 80, "TCC_MISS": 10}}
	exact := turn{1, sums{"TCC_EA0_WRREQ": 10, "TCC_EA0_WRREQ_64B": 0}} // 320 bytes
	rough := turn{3, sums{"TCC_EA0_WRREQ": 30}}                         // 1,920 bytes
	for what, c := range map[string]struct {
		metric string
		gpus   [][]turn
		want   float64
	}{
		"streams are summed first":          {"l2_hit_rate", [][]turn{{few, many}}, 0.81},
		"GPUs are summed first":             {"l2_hit_rate", [][]turn{{few}, {rough, many}}, 0.81},
		"a GPU has only its best formula":   {"write_bandwidth", [][]turn{{rough, exact}}, 320},
		"amounts of unlike formulas add up": {"write_bytes", [][]turn{{rough}, {exact}}, 2240},
		"their rates are weighed by time":   {"write_bandwidth", [][]turn{{rough}, {exact}}, 560},
		"a GPU without samples changes none": {
			"write_bandwidth", [][]turn{{{0, sums{"TCC_EA0_WRREQ": 0}}}, {exact}}, 320,
		},
	} {
		if got := pooled(t, c.metric, c.gpus...); !near(got, c.want, 1e-12) {
			t.Errorf("%s: %s is %v, want %v", what, c.metric, got, c.want)
		}
	}
}
