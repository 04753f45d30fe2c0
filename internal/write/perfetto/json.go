// Package perfetto writes traces that Perfetto opens: a Stream of records in its own format, or a whole
// report in the trace-event JSON format.
//
// Each GPU is a process with a counter track for each series, and tracks for its kernels. Ranges and marks
// lie in a process for the host. Times are CLOCK_BOOTTIME. Both formats take their verdicts and caveats from
// the finished report.
//
// Perfetto draws a counter's value until the next one, and neither format can say that there is no value.
// A track therefore drops to zero wherever it has none, so that nothing is drawn there. The track "sampled"
// tells that from a true zero, as does a track for each turn when counters are multiplexed.
package perfetto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/grid"
	"github.com/rocspm/rocspm/internal/write/report"
)

// The bounds of a trace in JSON.
const (
	// MaxSpans is the most kernels, ranges and marks.
	MaxSpans = 100_000
	// maxPoints is the most points of all counter tracks together.
	maxPoints = 200_000
	maxName   = 300
)

// apart is the nanoseconds between slices that touch. A reader takes times as floats, and rounding
// could make them cross.
const apart = 1

// event is one of the format's. Its times are microseconds.
type event struct {
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	Type     string         `json:"ph"`
	Scope    string         `json:"s,omitempty"`
	Time     json.Number    `json:"ts"`
	Length   json.Number    `json:"dur,omitempty"`
	PID      int            `json:"pid"`
	TID      int            `json:"tid"`
	Args     map[string]any `json:"args,omitempty"`
}

// micros writes nanoseconds as microseconds, without the rounding of a float.
func micros(ns int64) json.Number {
	// The format has no time before boot, which only a wrong clock gives.
	ns = max(ns, 0)
	return json.Number(fmt.Sprintf("%d.%03d", ns/1000, ns%1000))
}

type jsonWriter struct {
	out       bytes.Buffer
	separator string
	err       error
	// ids counts those that have been given to processes and threads.
	ids       int
	simulated bool
	// coarse is the factor by which the points and slices are thinned.
	coarse  int
	kernels map[string]judgement
}

// WriteJSON writes the trace, which it makes coarser until it fits in limit bytes, unless that is 0.
func WriteJSON(w io.Writer, r *report.Report, limit int64) error {
	for coarse := 1; ; coarse *= 2 {
		t := &jsonWriter{simulated: r.Simulated, coarse: coarse, kernels: judgements(r)}
		t.report(r)
		if t.err != nil {
			return t.err
		}
		if limit == 0 || int64(t.out.Len()) <= limit || coarse > maxPoints {
			_, err := t.out.WriteTo(w)
			return err
		}
	}
}

func (t *jsonWriter) report(r *report.Report) {
	fmt.Fprintln(&t.out, `{"traceEvents":[`)
	series := 0
	for _, g := range r.GPUs {
		series += len(g.Statistics)
	}
	for _, c := range r.Captures {
		// One boot's clock says nothing of another's, so wall time lines the captures up with the first.
		shift := c.WallOffsetNs - r.Captures[0].WallOffsetNs
		for _, g := range c.GPUs {
			t.gpu(g, max(maxPoints/max(2*series, 1)/t.coarse, 2), shift)
		}
		t.host(c, shift)
	}
	t.caveats(r)
	about := map[string]any{
		"simulated": r.Simulated, "complete": r.Complete, "lost_samples": r.LostSamples, "quality": r.Quality,
		"caveats": r.Caveats,
	}
	t.value("\n"+`],"displayTimeUnit":"ns","otherData":`, about)
	fmt.Fprintln(&t.out, "}")
}

func (t *jsonWriter) caveats(r *report.Report) {
	pid, tid, room := 0, 0, len(r.Caveats)+MaxSpans/t.coarse
	for n := range notices(r) {
		if room--; room < 0 {
			break
		}
		if pid == 0 {
			pid = t.process("Caveats")
			tid = t.thread(pid, "Caveats")
		}
		t.event(event{
			Name: term.Shorten(n.title, maxName), Category: n.category(), Type: "i", Scope: "t", PID: pid, TID: tid,
			Time: micros(n.ns), Args: map[string]any{"code": n.Code, "text": n.Text},
		})
	}
}

// value writes some text, and then v.
func (t *jsonWriter) value(before string, v any) {
	encoded, err := json.Marshal(v)
	if err != nil {
		t.err = err
	}
	fmt.Fprintf(&t.out, "%s%s", before, encoded)
}

func (t *jsonWriter) event(e event) {
	t.value(t.separator, e)
	t.separator = ",\n"
}

func (t *jsonWriter) process(name string) (pid int) {
	t.ids++
	if t.simulated {
		name = "SIMULATED " + name
	}
	name = term.Shorten(name, maxName)
	t.event(event{Name: "process_name", Type: "M", PID: t.ids, Args: map[string]any{"name": name}})
	return t.ids
}

func (t *jsonWriter) thread(pid int, name string) (tid int) {
	t.ids++
	t.event(event{Name: "thread_name", Type: "M", PID: pid, TID: t.ids, Args: map[string]any{"name": name}})
	return t.ids
}

func (t *jsonWriter) slice(pid, tid int, category, name string, beginNs, endNs int64, args map[string]any) {
	t.event(event{
		Name: term.Shorten(name, maxName), Category: category, Type: "X", PID: pid, TID: tid, Args: args,
		Time: micros(beginNs), Length: micros(max(endNs, 0) - max(beginNs, 0)),
	})
}

func (t *jsonWriter) gpu(g *analysis.GPU, points int, shift int64) {
	pid := t.process(fmt.Sprintf("%s (%s)", g.Label, g.Product))
	tid := t.thread(pid, "Phases")
	end := g.BeginNs
	for _, p := range g.Phases {
		if p.BeginNs > end {
			t.slice(pid, tid, "phase", "not sampled", end+shift, p.BeginNs-apart+shift, nil)
		}
		var args map[string]any
		if why := report.Reason(g, p.Kind, &p.Evidence); why != "" {
			args = map[string]any{"evidence": why}
		}
		t.slice(pid, tid, "phase", p.Kind.String(), p.BeginNs+shift, p.EndNs-apart+shift, args)
		end = p.EndNs
	}
	for _, lane := range g.Capture.Events.Lanes {
		if lane.GPU == g.Index {
			t.lane(pid, &lane, shift)
		}
	}
	timeline := g.Timeline(points)
	timeline.BeginNs += g.Capture.StartNs + shift
	// The last step can reach past the samples, and the tracks must end with those.
	axis := countersAxis{timeline.Axis, max(g.EndNs+shift, timeline.EndNs()-timeline.StepNs+apart)}
	for _, line := range timeline.Lines {
		if !line.Unused(g.Statistic(line.Name).Mean) {
			t.counter(pid, axis, &line.Description, "", line.Mean)
			if timeline.StepNs > g.BinNs && !line.Sensor { // The mean would hide spikes.
				t.counter(pid, axis, &line.Description, "peak", line.Max)
			}
		}
	}
	t.counter(pid, axis, &analysis.Description{Name: "sampled", Ratio: true}, "", timeline.Coverage)
	for slot, name := range turnTracks(g.Capture.Header, g.Index) {
		t.counter(pid, axis, &analysis.Description{Name: name, Ratio: true}, "", timeline.StreamCoverage[slot])
	}
}

// countersAxis is the steps of a GPU's counter tracks, and the time at which they all drop to zero.
type countersAxis struct {
	grid.Axis
	endNs int64
}

// counter writes a track, which begins with its first value.
func (t *jsonWriter) counter(pid int, axis countersAxis, d *analysis.Description, variant string, values []float64) {
	name := strings.TrimSpace(term.Shorten(d.Name, 64) + " " + variant)
	if d.Approximate != "" {
		name += " ~"
	}
	unit, scale := d.Unit, 1.0
	if d.Ratio {
		unit, scale = "%", 100
	}
	// Perfetto calls a track by its name and this key.
	key := "value"
	if unit != "" {
		key = "(" + unit + ")"
	}
	last := ""
	point := func(ns int64, v float64) {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			if last == "" {
				return
			}
			v = 0
		}
		if number := strconv.FormatFloat(v, 'g', 5, 64); number != last {
			last = number
			t.event(event{
				Name: name, Type: "C", PID: pid, Time: micros(ns), Args: map[string]any{key: json.Number(number)},
			})
		}
	}
	for at, v := range values {
		point(axis.BeginNs+int64(at)*axis.StepNs, v*scale)
	}
	point(axis.endNs, math.NaN())
}

func (t *jsonWriter) host(c *analysis.Capture, shift int64) {
	pid := 0
	for _, lane := range c.Events.Lanes {
		if lane.GPU >= 0 {
			continue
		}
		if pid == 0 {
			pid = t.process(strings.TrimSpace("Host " + c.Host))
		}
		t.lane(pid, &lane, shift)
	}
}

func (t *jsonWriter) lane(pid int, lane *events.Lane, shift int64) {
	tid := t.thread(pid, lane.Title)
	category := [...]string{"kernel", "range", "mark"}[lane.Kind]
	if lane.Kind == events.RangeLane && lane.GPU >= 0 {
		category = "step"
	}
	for i := 0; i < len(lane.Spans); i += t.coarse {
		s := events.JoinSpans(lane.Spans[i:min(i+t.coarse, len(lane.Spans))])
		if next := i + t.coarse; next < len(lane.Spans) {
			s.EndNs = max(min(s.EndNs, lane.Spans[next].BeginNs-apart), s.BeginNs)
		}
		switch {
		case s.Count > 1:
			name := s.Name + " (merged)"
			if s.Mixed {
				name = s.Name + " and others (merged)"
			}
			t.slice(pid, tid, category, name, s.BeginNs+shift, s.EndNs+shift, map[string]any{"events": s.Count})
		case lane.Kind == events.MarkLane:
			t.event(event{
				Name: term.Shorten(s.Name, maxName), Category: category, Type: "i", Scope: "t",
				PID: pid, TID: tid, Time: micros(s.BeginNs + shift),
			})
		default:
			var args map[string]any
			if lane.Kind == events.KernelLane {
				args = t.kernels[s.Name].arguments()
			}
			t.slice(pid, tid, category, s.Name, s.BeginNs+shift, s.EndNs+shift, args)
		}
	}
}

func (j judgement) arguments() map[string]any {
	args := map[string]any{}
	if j.verdict != "" {
		args["verdict"] = j.verdict
	}
	if j.caveats != "" {
		args["caveats"] = j.caveats
	}
	return args
}
