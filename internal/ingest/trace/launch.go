package trace

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// Without HIP calls, a trace does not date launches. But a process hands out correlation ids in order,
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

// anchor is when a correlation id was handed out.
type anchor struct {
	ns   int64
	call bool // to a call that may have launched kernels, and not to a marker
}

// addAnchor notes when a correlation id was handed out, and which process a thread belongs to.
func (j *Join) addAnchor(m *capture.Marker, correlation int64, call bool) {
	pid := int32(m.PID)
	for _, tid := range [...]int32{int32(m.TID), pid} { // the main thread has the id of its process
		if source, known := j.threads[tid]; known && j.pids[source] == 0 {
			j.pids[source] = pid
		}
	}
	process, known := j.processes[pid]
	if !known && len(j.processes) == maxProcesses {
		j.fail(errProcesses)
	} else if !known {
		process = int64(len(j.processes))
		j.processes[pid] = process
	}
	if correlation > 0 && correlation < maxCorrelation && len(j.pids) > 0 {
		j.anchors.Add(sortKey(process, correlation), anchor{m.BeginNs, call})
		j.anchored = true
	}
}

// launchKey sorts the kernels of each process into the order of their launches.
func (j *Join) launchKey(d *dispatch) int64 {
	process, known := j.processes[j.pids[d.source]]
	if !known {
		process = maxProcesses + int64(d.source)
	}
	return sortKey(process, d.correlation)
}

// estimator dates the launches of kernels that come in the order of their keys.
type estimator struct {
	anchors *spill.Merger[anchor]
	before  spill.Item[anchor]
	after   *spill.Item[anchor]
	queues  spill.Cache[queueKey, *spell]
}

type queueKey struct {
	source, agent int32
	queue         uint64
}

// spell is a stretch of time in which a queue ran kernels back to back.
type spell struct{ begin, end int64 }

func (e *estimator) launch(key int64, d *dispatch) (ns int64, estimated bool) {
	for e.after != nil && e.after.Key <= key {
		e.before = *e.after
		e.after = e.anchors.Next()
	}
	launch := e.spell(d).begin - launchLatencyNs
	process := key >> correlationBits
	bounded := d.correlation > 0 && e.before.Key>>correlationBits == process
	switch {
	case e.before.Key == key && e.before.Value.call:
		return e.before.Value.ns, false
	case e.before.Key == key && e.before.Value.ns <= d.begin:
		return e.before.Value.ns, true
	case bounded && e.before.Value.ns <= d.begin:
		launch = max(launch, e.before.Value.ns)
	default: // nothing says how long it waited
		launch = d.begin
	}
	if d.correlation > 0 && e.after != nil && e.after.Key>>correlationBits == process {
		launch = min(launch, e.after.Value.ns-1)
	}
	return launch, true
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
