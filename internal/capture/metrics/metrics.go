package metrics

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// Metric is a formula over the counters of one window of time. It is safe for concurrent use.
type Metric struct {
	Name    string // "l2_hit_rate"
	Title   string // "L2 hit rate"
	Unit    string // "B/s", "FLOP/s", "B", "Hz"; empty for a ratio and for a user's metric
	Formula string
	// Approximate says how the value departs from the exact one. It is empty if it does not.
	Approximate string
	Peak        float64 // the most that this device can do; 0 if there is no such figure
	Ratio       bool    // a fraction, to be shown as a percentage
	Total       bool    // an amount that grows with the window, as opposed to a rate or a ratio
	// Detail marks a metric that is one view of its counters among several, so that they are worth showing
	// beside it.
	Detail bool
	User   bool // defined by the user
	// Counters are those that the formula reads.
	Counters []string

	root *node
	// inputs are all the counters that were available. root refers to them by position.
	inputs []string
	uses   uses
}

// evalColumns sets dst to the metric in each window, or NaN where it has no value. w has a column
// for each of inputs, and 0 for cycles that are unknown. An input that is NaN makes the result NaN.
func (m *Metric) evalColumns(dst []float64, w *Counts[float64]) {
	for at := 0; at < len(dst); at += stride {
		out := dst[at:min(at+stride, len(dst))]
		m.root.evaluate(out, w, at)
		for i, v := range out {
			out[i] = finite(v)
		}
	}
}

func finite(v float64) float64 {
	if math.Abs(v) > math.MaxFloat64 {
		return math.NaN()
	}
	return v
}

// For returns the metrics that these counters allow on a device: the built-in ones, each by its
// best formula, and then the user's, given as name=expression. The counters must be whole, not
// some of their instances. A user's metric that lacks a counter is left out, as in one stream of
// several; Check tells that from a mistake.
func For(device capture.Device, counters, user []string) ([]Metric, error) {
	s := newScope(device, counters)
	if err := s.define(user, true); err != nil {
		return nil, err
	}
	return s.metrics, nil
}

// Builtin is For without metrics of the user's, and so cannot fail.
func Builtin(device capture.Device, counters []string) []Metric {
	return newScope(device, counters).metrics
}

// Check reports the first of the user's metrics that is malformed, or that these counters do not
// allow, with the position of the fault.
func Check(device capture.Device, counters, user []string) error {
	return newScope(device, counters).define(user, false)
}

// Find returns the metric of that name, in any letter case, or nil.
func Find(metrics []Metric, name string) *Metric {
	if i := slices.IndexFunc(metrics, func(m Metric) bool { return strings.EqualFold(m.Name, name) }); i >= 0 {
		return &metrics[i]
	}
	return nil
}

// scope is the names that a formula can use.
type scope struct {
	device   capture.Device
	counters []string
	metrics  []Metric
}

// errAbsent is wrapped by the error for a name that the scope lacks.
var errAbsent = errors.New("unknown name")

func newScope(device capture.Device, counters []string) *scope {
	s := &scope{device: device, counters: counters}
	for _, d := range builtins(device, counters) {
		for _, v := range d.variants {
			m := d.Metric
			m.Formula, m.Approximate = v.formula, v.approximate
			m.Peak = cmp.Or(v.peak, m.Peak)
			if err := s.compile(&m); err == nil {
				s.metrics = append(s.metrics, m)
				break
			}
		}
	}
	return s
}
