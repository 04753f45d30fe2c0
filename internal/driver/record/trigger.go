package record

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Condition compares a metric with a number.
type Condition struct {
	Text      string
	Metric    string
	Operator  string
	Threshold float64
}

var conditionForm = regexp.MustCompile(`^\s*(\w+)\s*(<=|>=|<|>)\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)` +
	`\s*(%|[kKMGTP]?)(?:B/s|B|Hz|FLOP/s|/s)?\s*$`)

// ParseCondition reads a condition such as "read_bandwidth>3TB/s" or "gpu_busy < 10%".
func ParseCondition(s string) (Condition, error) {
	if parts := conditionForm.FindStringSubmatch(s); parts != nil {
		scale, _, _ := humanize.ParseSI("1" + strings.Replace(parts[4], "K", "k", 1)) // the form allows only prefixes
		if parts[4] == "%" {
			scale = 0.01
		}
		if n, err := strconv.ParseFloat(parts[3], 64); err == nil {
			return Condition{strings.TrimSpace(s), parts[1], parts[2], n * scale}, nil
		}
	}
	return Condition{}, fmt.Errorf("%q is not a trigger: "+
		"write a metric, < or >, and a number, as in 'read_bandwidth>3TB/s' or 'gpu_busy<10%%'", s)
}

func (c Condition) holds(v float64) bool {
	return strings.HasPrefix(c.Operator, "<") && v < c.Threshold ||
		strings.HasPrefix(c.Operator, ">") && v > c.Threshold ||
		strings.HasSuffix(c.Operator, "=") && v == c.Threshold
}

// trigger is a capture.Sink that fires when a condition comes to hold on any GPU.
type trigger struct {
	decoder *capture.Decoder
	binner  *bins.Binner
	gpus    map[int]*watched
	rest    time.Duration
	fire    func(capture.Note)
	quiet   int64 // until when it does not fire
}

type watched struct {
	metrics *bins.Metrics
	tests   []test
}

type test struct {
	Condition
	metric int
	held   bool
}

// newTrigger watches the means over windows of time. After firing, it rests for a while.
func newTrigger(
	h *capture.Header, conditions []Condition, window, rest time.Duration, fire func(capture.Note),
) (*trigger, error) {
	t := &trigger{decoder: capture.NewDecoder(h), gpus: map[int]*watched{}, rest: rest, fire: fire}
	for _, device := range h.Devices {
		metrics, err := bins.NewMetrics(h, device.Index, bins.GPU, h.Metrics)
		if err != nil {
			return nil, err
		}
		var names []string
		for _, m := range metrics.List {
			names = append(names, m.Name)
		}
		w := &watched{metrics: metrics}
		for _, c := range conditions {
			i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, c.Metric) })
			if i < 0 {
				return nil, fmt.Errorf("the trigger %q needs the metric %s, which is not being recorded: "+
					"add it with -e, define it with --metric, or use one of %s",
					c.Text, c.Metric, strings.Join(names, ", "))
			}
			w.tests = append(w.tests, test{Condition: c, metric: i})
		}
		t.gpus[device.Index] = w
	}
	options := bins.Options{Every: window, Detail: bins.GPU, Patience: 100 * time.Millisecond}
	t.binner = bins.New(h, options, t.look)
	return t, nil
}

// Write may fire, on the caller's goroutine.
func (t *trigger) Write(records ...capture.Record) (err error) {
	for i := 0; err == nil && i < len(records); i++ {
		if samples, ok := records[i].(*capture.Samples); ok {
			err = t.decoder.Decode(samples, t.binner.Batch)
		} else {
			err = t.binner.Record(records[i])
		}
	}
	return err
}

// Close does nothing: the last window is in the recording's own output.
func (t *trigger) Close() error { return nil }

func (t *trigger) look(block *bins.Block) error {
	w := t.gpus[block.GPU]
	values := w.metrics.Eval(block)
	for row := range block.Rows {
		for i := range w.tests {
			test := &w.tests[i]
			// A sliver of a window, at a start or a stop, is no mean over it. The turns of other
			// groups count as sampled, or a window longer than a turn would never be full enough.
			v := values[test.metric][row]
			if math.IsNaN(v) || block.Coverage(row) < 0.5 {
				continue
			}
			before := test.held
			test.held = test.holds(v)
			if test.held && !before && block.Time[row] >= t.quiet {
				t.quiet = block.Time[row] + int64(t.rest)
				t.fire(capture.Note{GPU: block.GPU, Code: capture.NoteTrigger, Text: fmt.Sprintf(
					"the trigger %s fired on GPU %d: the value was %.4g at time_ns %d",
					test.Text, block.GPU, v, block.Time[row])})
			}
		}
	}
	return nil
}
