package tracecsv

import (
	"cmp"
	"math"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// A trace does not say when a kernel was launched. But a process hands out correlation ids in order,
// to markers and launches alike, so the markers with the ids on either side bound the launch. A kernel
// with a marker's own id was launched inside that marker. Between the bounds, a kernel that found its
// queue idle was launched just before it ran, and one that followed another at once had been waiting.
const (
	launchLatencyNs = 5_000
	backToBackNs    = 10_000
)

// Sort keys hold the number of a process above a correlation id.
const (
	correlationBits = 44
	maxCorrelation  = 1<<correlationBits - 1
)

func sortKey(process, correlation int64) int64 {
	return process<<correlationBits | min(correlation, maxCorrelation)
}

// addAnchor notes when a correlation id was handed out, and which process a thread belongs to.
func (r *reader) addAnchor(s *sheet, m *capture.Marker) {
	pid := int32(m.PID)
	for _, tid := range [...]int32{int32(m.TID), pid} { // the main thread has the id of its process
		if source, known := r.threads[tid]; known && r.pids[source] == 0 {
			r.pids[source] = pid
		}
	}
	process, known := r.processes[pid]
	if !known && len(r.processes) == maxProcesses {
		s.fail("there are more processes than the limit of 65,536")
	} else if !known {
		process = int64(len(r.processes))
		r.processes[pid] = process
	}
	correlation := s.number(colCorrelation, math.MaxInt64)
	if correlation > 0 && correlation < maxCorrelation && len(r.pids) > 0 {
		r.anchors.Add(sortKey(process, correlation), m.BeginNs)
	}
}

// byCorrelation sorts the kernels of each process into the order of their launches.
func (r *reader) byCorrelation(sorter *spill.Sorter[dispatch]) {
	if len(r.pids) == 1 && r.pids[0] == 0 && len(r.processes) == 1 && r.unthreaded {
		for pid := range r.processes {
			r.pids[0] = pid
		}
	}
	sorter.Tie = func(a, b *dispatch) int { return cmp.Compare(a.begin, b.begin) }
	rows := r.dispatches.Read()
	for d := rows.Peek(); d != nil; d = rows.Peek() {
		process, known := r.processes[r.pids[d.source]]
		if !known {
			process = maxProcesses + int64(d.source)
		}
		sorter.Add(sortKey(process, d.correlation), *d)
		rows.Skip()
	}
	r.dispatches.Close()
}

// yieldKernels passes on the kernels, given the GPU of each agent.
func (r *reader) yieldKernels(gpus []int) error {
	var sorter spill.Sorter[dispatch]
	defer sorter.Close()
	r.byCorrelation(&sorter)
	e := estimator{anchors: r.anchors.Sorted(), before: spill.Item[int64]{Key: -1}}
	e.after = e.anchors.Next()
	sorted := sorter.Sorted()
	for item := sorted.Next(); item != nil; item = sorted.Next() {
		d := &item.Value
		r.trace.Kernels = append(r.trace.Kernels, capture.Kernel{
			Name: r.names.Get(d.name), GPU: gpus[d.agent], PID: int(r.pids[d.source]), TID: int(d.tid),
			Queue: d.queue, Grid: d.grid, Workgroup: d.workgroup,
			LaunchNs: e.launch(item.Key, d), BeginNs: d.begin, EndNs: d.end,
		})
		if err := r.added(); err != nil {
			return err
		}
	}
	return cmp.Or(sorter.Err(), r.spillErr())
}

// estimator dates the launches of kernels that come in the order of their keys.
type estimator struct {
	anchors *spill.Merger[int64]
	before  spill.Item[int64]
	after   *spill.Item[int64]
	queues  spill.Cache[queueKey, *spell]
}

type queueKey struct {
	source, agent int32
	queue         uint64
}

// spell is a stretch of time in which a queue ran kernels back to back.
type spell struct{ begin, end int64 }

func (e *estimator) launch(key int64, d *dispatch) int64 {
	for e.after != nil && e.after.Key <= key {
		e.before = *e.after
		e.after = e.anchors.Next()
	}
	launch := e.spell(d).begin - launchLatencyNs
	process := key >> correlationBits
	bounded := d.correlation > 0 && e.before.Key>>correlationBits == process
	switch {
	case e.before.Key == key && e.before.Value <= d.begin:
		return e.before.Value
	case bounded && e.before.Value <= d.begin:
		launch = max(launch, e.before.Value)
	default: // nothing says how long it waited
		launch = d.begin
	}
	if d.correlation > 0 && e.after != nil && e.after.Key>>correlationBits == process {
		launch = min(launch, e.after.Value-1)
	}
	return launch
}

func (e *estimator) spell(d *dispatch) *spell {
	key := queueKey{d.source, d.agent, d.queue}
	s, known := e.queues.Get(key)
	if !known {
		s = &spell{}
		e.queues.Set(key, s, 0)
	}
	if !known || d.begin < s.begin || d.begin-s.end > backToBackNs {
		*s = spell{d.begin, d.end}
	}
	s.end = max(s.end, d.end)
	return s
}
