package spmvalues

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// batchSize is about how many bytes of one GPU's samples are passed on together.
const batchSize = 1 << 20

// sampleBuilder rebuilds the samples of one GPU from its values, which come in time order.
type sampleBuilder struct {
	source *source
	// index is the position of stream in the header.
	index  int
	stream capture.Stream
	survey *gpuSurvey
	values *spill.Reader[Value]
	// period is the usual number of ticks between samples.
	period uint64
	// origin is the tick that corresponds to time 0.
	origin uint64
	xccs   []xccTimeline

	// sampling is true within a span, which is a period of continuous sampling.
	sampling bool
	dispatch uint32
	// began and ended are the ticks that the current span covers so far.
	began, ended uint64
	// batchBytes is the total size of the XCCs' batches.
	batchBytes int
	// incomplete counts the samples that were dropped because they lacked a value.
	incomplete int64
}

// xccTimeline is the state of one XCC's timeline.
type xccTimeline struct {
	// valuesPerSample is the number of values in a complete sample.
	valuesPerSample int
	batch           *capture.Samples
	// last is the tick at which the latest sample of this span ended. It is valid if started is true.
	last    uint64
	started bool
	// dropped counts the incomplete samples since that one.
	dropped int64

	// segment is the sample that is being assembled.
	segment []byte
	// set marks the columns of segment that have a value, and values counts them.
	set    []bool
	values int
	// cycles is the sum of the sample's SQ_CYCLES values, and clocks is their number.
	cycles, clocks float64
}

func (g *sampleBuilder) ns(ticks uint64) int64 { return int64(ticks-g.origin) * (1e9 / tickHz) }

// addTimestamp takes all the values of the next timestamp.
func (g *sampleBuilder) addTimestamp() error {
	first := *g.values.Peek()
	for v := &first; v != nil && v.Ticks == first.Ticks; v = g.values.Peek() {
		if l := g.survey.series[v.Series]; l.column >= 0 {
			if err := g.put(&g.xccs[l.XCC], l, v); err != nil {
				return err
			}
		}
		g.values.Skip()
		g.source.taken++
	}
	// rocprofv3 samples only during dispatches. The time between two is not loss.
	if g.sampling && first.Dispatch != g.dispatch && first.Ticks-g.ended > g.period {
		g.endSpan()
	}
	g.dispatch = first.Dispatch
	for i := range g.xccs {
		if x := &g.xccs[i]; x.values > 0 {
			g.addSample(i, first.Ticks)
			clear(x.set)
			x.values, x.cycles, x.clocks = 0, 0, 0
		}
	}
	if g.batchBytes >= batchSize {
		g.flush()
	}
	return nil
}

// put stores one value in the sample that an XCC is assembling.
func (g *sampleBuilder) put(x *xccTimeline, l *seriesStats, v *Value) error {
	if x.segment == nil {
		x.segment = make([]byte, g.stream.SegmentSize)
		x.set = make([]bool, len(g.stream.Columns))
	}
	column := &g.stream.Columns[l.column]
	count := uint32(min(v.Count, math.MaxUint32))
	low, high := x.segment[column.Offset:], x.segment[column.Offset+capture.HighHalf:]
	if x.set[l.column] {
		if uint32(binary.LittleEndian.Uint16(high))<<16|uint32(binary.LittleEndian.Uint16(low)) == count {
			return nil
		}
		cause := "a program may have rounded the instance ids, so use the file as rocprofv3 wrote it"
		if target := g.survey.agent.Target; strings.HasPrefix(target, "gfx1") {
			cause = fmt.Sprintf("the file does not tell apart the shader arrays and WGPs of a %.20q, "+
				"so run rocprofv3 with --output-format json, and give that file as it is", target)
		}
		return fmt.Errorf("%s of XCC %d has two different values at timestamp %d: %s",
			column.Name, l.XCC, v.Ticks, cause)
	}
	binary.LittleEndian.PutUint16(low, uint16(count))
	binary.LittleEndian.PutUint16(high, uint16(count>>16))
	x.set[l.column] = true
	x.values++
	if l.Name == metrics.ClockCounter && count < math.MaxUint32 {
		x.cycles += v.Count
		x.clocks++
	}
	return nil
}

// addSample appends an XCC's assembled sample to its batch, with a gap before it if samples were lost.
func (g *sampleBuilder) addSample(index int, ticks uint64) {
	x := &g.xccs[index]
	// The hardware may add a window that it skipped to the next. SQ_CYCLES tells that from loss.
	windows := 1.0
	if x.clocks > 0 && g.stream.Interval > 0 {
		windows = max(1, math.Round(x.cycles/x.clocks/float64(g.stream.Interval)))
	}
	start := ticks - uint64(min(windows*float64(g.period), float64(ticks-g.origin)))
	if !g.sampling {
		g.sampling = true
		g.began = max(start, g.ended)
		g.source.ready = append(g.source.ready, &capture.Span{Stream: g.index, Begin: true, Ns: g.ns(g.began)})
	}
	g.ended = ticks
	if x.values < x.valuesPerSample {
		x.dropped++
		g.incomplete++
		return
	}
	missing := x.dropped
	if x.started {
		// The shader clock varies, so a little less than a whole interval is no proof of loss.
		missing = max(missing, int64(min(float64(ticks-x.last)/float64(g.period)-windows+0.25, 1<<40)))
		if missing == 0 || start < x.last {
			start = x.last
		}
	}
	start = max(start, g.began)
	if x.batch == nil {
		x.batch = &capture.Samples{Stream: g.index, XCC: index, StartTicks: start, Data: g.source.buffer()}
		x.batch.Earlier = capture.ClockPair{Ticks: g.origin}
		x.batch.Later = x.batch.Earlier // equal pairs mean the nominal rate
	}
	if missing > 0 {
		x.batch.Gaps = append(x.batch.Gaps, capture.Gap{Sample: x.batch.Count, Missing: missing, StartTicks: start})
	}
	binary.LittleEndian.PutUint64(x.segment, ticks)
	x.batch.Data = append(x.batch.Data, x.segment...)
	x.batch.Count++
	x.last = ticks
	x.started = true
	x.dropped = 0
	g.batchBytes += len(x.segment)
}

func (g *sampleBuilder) flush() {
	for i := range g.xccs {
		if x := &g.xccs[i]; x.batch != nil {
			g.source.ready = append(g.source.ready, x.batch)
			x.batch = nil
		}
	}
	g.batchBytes = 0
}

func (g *sampleBuilder) endSpan() {
	g.flush()
	end := &capture.Span{Stream: g.index, Ns: g.ns(g.ended), Missing: make([]int64, len(g.xccs))}
	for i := range g.xccs {
		x := &g.xccs[i]
		end.Missing[i] = x.dropped
		x.dropped = 0
		x.started = false
	}
	g.sampling = false
	g.source.ready = append(g.source.ready, end)
	g.source.endNs = max(g.source.endNs, end.Ns)
}

func (g *sampleBuilder) finish() {
	if g.sampling {
		g.endSpan()
	}
	if g.incomplete > 0 {
		g.source.note(g.stream.GPU, capture.NoteRaggedSamples, true,
			"%d samples lack a value for some counter instance, and count as lost.", g.incomplete)
	}
}
