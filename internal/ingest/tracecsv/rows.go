package tracecsv

import (
	"math"
	"strings"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// column is something that a trace may tell.
type column int

const (
	colName column = iota
	colBegin
	colEnd
	colAgent
	colQueue
	colProcess
	colThread
	colCorrelation
	colDomain
	colGUID
	colGrid      // and the next two
	colWorkgroup = colGrid + 3
	columnCount  = colWorkgroup + 3
)

// columns is the headings of one kind of trace.
type columns struct {
	events, flag, file string
	names              [columnCount]string
	required           []column
}

var (
	kernelColumns = &columns{
		events: "kernels", flag: "--kernel-trace", file: "kernel_trace.csv",
		names: [...]string{
			colName: "Kernel_Name", "Start_Timestamp", "End_Timestamp",
			"Agent_Id", "Queue_Id", "Process_Id", "Thread_Id", "Correlation_Id",
			colGUID: "Guid", "Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z",
			"Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z",
		},
		required: []column{colName, colBegin, colEnd},
	}
	markerColumns = &columns{
		events: "marks or ranges", flag: "--marker-trace", file: "marker_api_trace.csv",
		names: [columnCount]string{
			colName: "Function", "Start_Timestamp", "End_Timestamp",
			colProcess: "Process_Id", "Thread_Id", "Correlation_Id", "Domain",
		},
		required: []column{colName, colBegin, colEnd, colThread},
	}
)

// Limits on what is remembered of a trace. Threads beyond theirs only stop telling their process.
const (
	maxAgents    = 1024
	maxProcesses = 1 << 16
	maxThreads   = 1 << 16
)

// dispatch is a row of a kernel trace.
type dispatch struct {
	name                    spill.Text
	begin, end, correlation int64
	queue                   uint64
	grid, workgroup         [3]uint32
	agent, source, tid      int32
}

// sourceKey is one process's share of a kernel trace, which is usually the whole file.
type sourceKey struct {
	file *sheet
	guid string
	pid  int32
}

func (r *reader) addKernel(s *sheet) {
	d := dispatch{
		correlation: s.number(colCorrelation, math.MaxInt64),
		queue:       uint64(s.number(colQueue, math.MaxInt64)),
		tid:         int32(s.number(colThread, math.MaxInt32)),
		agent:       r.agent(s),
		source:      r.source(s),
		name:        r.names.Put(strings.TrimSuffix(strings.TrimSpace(s.text(colName)), ".kd")),
	}
	d.begin, d.end = s.times()
	for i := range column(3) {
		d.grid[i] = uint32(s.number(colGrid+i, math.MaxUint32))
		d.workgroup[i] = uint32(s.number(colWorkgroup+i, math.MaxUint32))
	}
	if _, known := r.threads[d.tid]; !known && len(r.threads) < maxThreads {
		r.threads[d.tid] = d.source
	}
	r.unthreaded = r.unthreaded || d.tid == 0
	r.inFile.add(d.begin, d.end)
	r.dispatches.Append(d)
}

func (r *reader) agent(s *sheet) int32 {
	agent, ok := Agent{Number: unnamed}, true
	if s.has(colAgent) {
		agent, ok = ParseAgent(s.text(colAgent))
	}
	id, known := r.agents[agent]
	switch {
	case !ok:
		s.refuse(colAgent, `is not a GPU, such as "Agent 2" or "GPU 0"`)
	case !known && len(r.agents) == maxAgents:
		s.refuse(colAgent, "is one agent more than the limit of 1,024")
	case !known:
		id = int32(len(r.agents))
		r.agents[agent] = id
	}
	return id
}

func (r *reader) source(s *sheet) int32 {
	const maxGUID = 128
	guid := s.text(colGUID)
	key := sourceKey{s, guid[:min(len(guid), maxGUID)], int32(s.number(colProcess, math.MaxInt32))}
	id, known := r.sources[key]
	switch {
	case !known && len(r.sources) == maxProcesses:
		s.fail("there are more processes than the limit of 65,536")
	case !known:
		id = int32(len(r.pids))
		key.guid = strings.Clone(key.guid)
		r.sources[key] = id
		r.pids = append(r.pids, key.pid)
	}
	return id
}

func (r *reader) addMarker(s *sheet) {
	m := capture.Marker{
		Name: s.text(colName),
		PID:  int(s.number(colProcess, math.MaxInt32)),
		TID:  int(s.number(colThread, math.MaxInt32)),
	}
	m.BeginNs, m.EndNs = s.times()
	r.addAnchor(s, &m)
	if s.err != nil {
		return
	}
	domain := strings.ToUpper(strings.TrimSpace(s.text(colDomain)))
	switch {
	case domain != "" && !strings.HasPrefix(domain, "MARKER_CORE"):
		return // a call to another API, which only helps to date launches
	case m.EndNs == m.BeginNs:
		m.Kind = capture.Mark
	case r.unthreaded || m.Name == "roctxProcessRangeA": // rocpd may give the call in place of its message
		m.Kind = capture.ProcessRange
	default: // a message does not tell push and pop from start and stop
		m.Kind = capture.ThreadRange
	}
	m.Name = strings.Clone(m.Name) // or else it would keep its whole row alive
	r.inFile.add(m.BeginNs, m.EndNs)
	r.trace.Markers = append(r.trace.Markers, m)
}
