package trace

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// A trace without HIP calls does not say when kernels were launched, so that time is estimated. A process
// assigns correlation ids in order, to markers and launches alike, so the markers with the nearest ids on
// either side bound the launch. A kernel with a marker's own id was launched inside that marker. Within the
// bounds, a kernel is taken to have been launched launchLatencyNs before its queue's busy period began.
// Kernels that are at most backToBackNs apart belong to one busy period.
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

// correlationTime is the time at which a correlation id was assigned.
type correlationTime struct {
	ns int64
	// call is true if the id belongs to an API call, which may have launched kernels, and false for a marker.
	call bool
}

// addCorrelation records when a correlation id was assigned, and which process a thread belongs to.
func (j *Join) addCorrelation(m *capture.Marker, correlation int64, call bool) {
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
		j.correlations.Add(sortKey(process, correlation), correlationTime{m.BeginNs, call})
		j.hasCorrelations = true
	}
}

// launchKey sorts the kernels of each process into the order of their launches.
func (j *Join) launchKey(d *storedDispatch) int64 {
	process, known := j.processes[j.pids[d.source]]
	if !known {
		process = maxProcesses + int64(d.source)
	}
	return sortKey(process, d.correlation)
}

// launchEstimator estimates the launch times of kernels, which must come in the order of launchKey.
type launchEstimator struct {
	correlations *spill.Merger[correlationTime]
	// before is the last correlation at or below the current kernel's key, and after is the next one, or nil.
	before spill.Item[correlationTime]
	after  *spill.Item[correlationTime]
	queues spill.Cache[queueKey, *busyPeriod]
}

type queueKey struct {
	source, agent int32
	queue         uint64
}

// busyPeriod is a time in which a queue ran kernels back to back.
type busyPeriod struct{ begin, end int64 }

// launch returns a kernel's launch time. It is exact only if the trace has the launching call.
func (e *launchEstimator) launch(key int64, d *storedDispatch) (ns int64, estimated bool) {
	for e.after != nil && e.after.Key <= key {
		e.before = *e.after
		e.after = e.correlations.Next()
	}
	launch := e.busyPeriod(d).begin - launchLatencyNs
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

// busyPeriod adds a kernel to its queue's busy period, or starts a new one, and returns it.
func (e *launchEstimator) busyPeriod(d *storedDispatch) *busyPeriod {
	key := queueKey{d.source, d.agent, d.queue}
	s, known := e.queues.Get(key)
	if !known {
		s = &busyPeriod{}
		e.queues.Set(key, s, 0)
	}
	if !known || d.begin < s.begin || d.begin-s.end > backToBackNs {
		*s = busyPeriod{d.begin, d.end}
	}
	s.end = max(s.end, d.end)
	return s
}
