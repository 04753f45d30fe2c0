package perfetto

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
)

// otherEvents is the events that are not kernels.
type otherEvents struct {
	// spans is sorted by their beginnings.
	spans spill.Sorter[span]
	names spill.Texts
}

type span struct {
	name       spill.Text
	end, bytes int64
	lane       laneKey
	category   uint8
}

// The categories of a span.
const (
	rangeSpan = iota
	operatorSpan
	markSpan
	copySpan
)

var categories = [...]string{rangeSpan: "range", operatorSpan: "operator", markSpan: "mark", copySpan: "copy"}

func outerFirst(a, b *span) int {
	return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(a.category, b.category))
}

func (o *otherEvents) close() {
	o.spans.Close()
	o.names.Close()
}

func (k *sink) addOthers(t *capture.Trace, markers bool) {
	window := k.options.Events.Window.Bounds(k.header)
	add := func(name string, begin, end int64, s span) {
		if window.Touches(begin, end) {
			s.name, s.end = k.others.names.Put(name), max(begin, end)
			k.others.spans.Add(begin, s)
		}
	}
	for i := 0; markers && i < len(t.Markers); i++ {
		m := &t.Markers[i]
		s := span{lane: threadKey(m.PID, m.TID), category: rangeSpan}
		if m.Kind == capture.Mark {
			s.category = markSpan
		}
		add(m.Name, m.BeginNs, m.EndNs, s)
	}
	for _, m := range t.Operators {
		add(m.Name, m.BeginNs, m.EndNs, span{lane: threadKey(m.PID, m.TID), category: operatorSpan})
	}
	for _, c := range t.Copies {
		if c.GPU >= 0 {
			lane := laneKey{gpu: int32(c.GPU), kind: copyLane}
			add(c.Name, c.BeginNs, c.EndNs, span{lane: lane, category: copySpan, bytes: c.Bytes})
		}
	}
}

func (k *sink) writeEvents(ctx context.Context) error {
	// The caller has read the imported events too, and has told the user their notes.
	if imported := &k.options.Events.Imported; !imported.Empty() {
		_, err := imported.Read(ctx, k.header, k.summary, func(t *capture.Trace) error {
			k.addOthers(t, true)
			return nil
		})
		if err != nil {
			return err
		}
	}
	all := k.others.spans.Sorted()
	for item := all.Next(); item != nil && k.err == nil; item = all.Next() {
		k.writeSpan(item.Key, &item.Value)
	}
	kernels, window := k.options.Capture.Listing, k.options.Events.Window.Bounds(k.header)
	if err := errors.Join(k.others.spans.Err(), k.others.names.Err()); err != nil || kernels == nil {
		return err
	}
	metrics, _ := kernels.Metrics()
	return kernels.Kernels(ctx, func(row *credit.KernelRow) error {
		if row.GPU >= 0 && window.Touches(row.BeginNs, row.EndNs) {
			k.writeKernel(row, metrics)
		}
		if k.err != nil {
			return k.err
		}
		return context.Cause(ctx)
	})
}

// writeSteps takes them from the report, so a reduced capture has them too.
func (k *sink) writeSteps() {
	for i, lane := range k.options.Capture.StepLanes(math.MaxInt) {
		for _, s := range lane.Spans {
			track, end := k.place(laneKey{gpu: int32(lane.GPU), kind: stepLane, id: uint64(i)}, s.BeginNs, s.EndNs)
			k.label("step", s.Name)
			if s.Count > 1 {
				k.argument("steps", s.Count)
			}
			k.slice(track, s.BeginNs+k.shift, end+k.shift)
		}
	}
}

func (k *sink) writeSpan(begin int64, s *span) {
	track, end := k.place(s.lane, begin, s.end)
	k.label(categories[s.category], k.others.names.Get(s.name))
	if s.bytes > 0 {
		k.argument("bytes", s.bytes)
	}
	if s.category == markSpan {
		k.event(instant, track, begin+k.shift)
	} else {
		k.slice(track, begin+k.shift, end+k.shift)
	}
}

func (k *sink) writeKernel(row *credit.KernelRow, metrics []string) {
	key := laneKey{gpu: int32(row.GPU), kind: queueLane, pid: int32(row.PID), id: row.Queue}
	track, end := k.place(key, row.BeginNs, row.EndNs)
	// A flow cannot run backwards.
	if row.LaunchNs != 0 && row.LaunchNs <= row.BeginNs {
		flow := k.newID()
		thread := k.lane(threadKey(row.PID, row.TID)).rows[0].track
		k.label("launch", "launch")
		k.fields = k.fields.fixed(eventFlow, flow)
		k.event(instant, thread, row.LaunchNs+k.shift)
		k.fields = k.fields.fixed(eventFlowEnd, flow)
	}
	k.label("kernel", row.Demangled)
	k.argument("grid", size(row.Grid))
	k.argument("workgroup", size(row.Workgroup))
	k.argument("operator", row.Operator)
	k.argument("range", row.Range)
	if r := row.Resources; r.VGPRs > 0 {
		k.argument("vgprs", int64(r.VGPRs))
		k.argument("agprs", int64(r.AGPRs))
		k.argument("lds_bytes", int64(r.LDSBytes))
	}
	if row.Entry != nil {
		judged := k.judgements[row.Entry.Name]
		k.argument("verdict", judged.verdict)
		k.argument("caveats", judged.caveats)
		k.argument("method", string(row.Method))
	}
	if row.Overlapped {
		k.argument("overlapped", "it has no metrics, since other kernels ran with it")
	}
	for i := 0; i < len(metrics) && !k.gpus[row.GPU].neverCounted; i++ {
		k.argument(metrics[i], row.Metrics[i])
	}
	k.slice(track, row.BeginNs+k.shift, end+k.shift)
}

func size(s [3]uint32) string {
	if s[0] == 0 {
		return ""
	}
	return strconv.Itoa(int(s[0])) + "x" + strconv.Itoa(int(s[1])) + "x" + strconv.Itoa(int(s[2]))
}
