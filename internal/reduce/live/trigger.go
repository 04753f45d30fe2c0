package live

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Triggers says when to call Fire: once for each stretch of time in which a condition holds on some GPU.
type Triggers struct {
	Conditions []Condition
	// Window is the time over which a metric is averaged.
	Window time.Duration
	// Rest is the least time between two calls. A stretch that begins in it fires at its end, if it lasts.
	Rest time.Duration
	// Fire is called on the goroutine of Monitor.Write.
	Fire func(capture.Note)
}

type trigger struct {
	Triggers
	binner *bins.Binner
	// metrics and tests go by Device.Index.
	metrics map[int]*bins.Metrics
	tests   map[int][]*conditionState
	// firedNs is the end of the window that last fired, or 0 if none has.
	firedNs int64
}

// conditionState is one condition on one GPU.
type conditionState struct {
	Condition
	metric int
	total  bool

	// sinceNs is the start of the stretch in which the condition holds, and 0 while it does not.
	sinceNs int64
	// sum, seconds and coverage add up the windows that were sampled too little to be judged alone.
	sum, seconds, coverage float64
}

func newTrigger(h *capture.Header, o Triggers) (*trigger, error) {
	t := &trigger{Triggers: o, metrics: map[int]*bins.Metrics{}, tests: map[int][]*conditionState{}}
	for _, device := range h.Devices {
		metrics, err := bins.NewMetrics(h, device.Index, bins.GPU, h.Metrics)
		if err != nil {
			return nil, err
		}
		metrics.AddSensed(sensedFor(h, &device, o.Conditions))
		var names []string
		for _, m := range metrics.List {
			names = append(names, m.Name)
		}
		for _, c := range o.Conditions {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, c.Figure) })
			if i < 0 && isOfSensor(c) {
				return nil, fmt.Errorf("the trigger %q needs the metric %s, which the driver does not give for GPU %d",
					c.Text, c.Figure, device.Index)
			} else if i < 0 {
				return nil, fmt.Errorf("the trigger %q needs the metric %s, which is not being recorded: "+
					"add it with -e, define it with --metric, or use one of %s",
					c.Text, c.Figure, strings.Join(names, ", "))
			}
			if err := c.Check(&metrics.List[i]); err != nil {
				return nil, fmt.Errorf("the trigger %q cannot be meant: %w", c.Text, err)
			}
			added := &conditionState{Condition: c, metric: i, total: metrics.List[i].Total}
			t.tests[device.Index] = append(t.tests[device.Index], added)
		}
		t.metrics[device.Index] = metrics
	}
	binning := bins.Options{Every: o.Window, Detail: bins.GPU, Patience: 100 * time.Millisecond}
	binning.Readings = slices.ContainsFunc(o.Conditions, isOfSensor)
	t.binner = bins.New(h, binning, t.addBlock)
	return t, nil
}

func isOfSensor(c Condition) bool { return metrics.IsSensed(c.Figure) }

// sensedFor returns the metrics of a GPU's sensors if a condition is about one, since waiting for readings delays all.
func sensedFor(h *capture.Header, d *capture.Device, conditions []Condition) []metrics.Sensed {
	if !slices.ContainsFunc(conditions, isOfSensor) {
		return nil
	}
	return metrics.SensedOn(d, h.Metrics)
}

func (t *trigger) addBlock(block *bins.Block) error {
	metrics := t.metrics[block.GPU]
	values := metrics.Eval(block)
	for row := range block.Rows {
		for _, test := range t.tests[block.GPU] {
			v := test.pool(values[test.metric][row], metrics.Seconds(test.metric)[row], block.Coverage(row))
			endNs := block.Time[row]
			if t.fires(test, v, endNs-block.Duration[row], endNs) {
				m := &metrics.List[test.metric]
				series := analysis.Description{Unit: m.Unit, Ratio: m.Ratio}
				t.Fire(capture.Note{GPU: block.GPU, Code: capture.NoteTrigger, Text: fmt.Sprintf(
					"the trigger %s fired on GPU %d: the value was %s at time_ns %d",
					test.Text, block.GPU, series.Format(v), endNs)})
			}
		}
	}
	return nil
}

// pool returns the value to judge, or NaN. A sliver of a window, at a start or a stop, is no mean over it,
// so slivers are pooled until they make half of one. The turns of other groups count as coverage, or a
// window longer than a turn would never be full enough.
func (t *conditionState) pool(v, seconds, coverage float64) float64 {
	if math.IsNaN(v) {
		return v
	}
	if coverage < 0.5 {
		if !t.total {
			v *= seconds
		}
		t.sum += v
		t.seconds += seconds
		t.coverage += coverage
		switch {
		case t.coverage < 0.5:
			return math.NaN()
		case t.total:
			v = t.sum / t.coverage
		default:
			v = t.sum / t.seconds
		}
	}
	t.sum, t.seconds, t.coverage = 0, 0, 0
	return v
}

// fires takes a condition's value in a window, and reports whether to fire. One firing covers every stretch
// that had begun by then, on any GPU.
func (t *trigger) fires(test *conditionState, v float64, beginNs, endNs int64) bool {
	switch {
	case math.IsNaN(v):
		return false
	case !test.Holds(v):
		test.sinceNs = 0
		return false
	case test.sinceNs == 0:
		test.sinceNs = beginNs
	}
	if t.firedNs != 0 && (test.sinceNs < t.firedNs || endNs < t.firedNs+int64(t.Rest)) {
		return false
	}
	t.firedNs = endNs
	return true
}
