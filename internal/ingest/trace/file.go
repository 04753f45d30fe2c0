package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Request says which events to take from a file. Copies, and PyTorch's operators and annotations, are always
// taken.
type Request struct {
	Path    string
	Kernels bool
	// Markers asks for ROCTx marks and ranges.
	Markers bool
}

// File receives the events of one file from the reader of its format, which must add the kernels first. Times
// are CLOCK_BOOTTIME. Unless a method says otherwise, it copies the names that it keeps, so the reader may
// reuse their memory.
type File struct {
	Request
	join *Join
	// host and rank are those that the file names, if any.
	host string
	rank *int

	// kernels is the time that the file's kernels cover, and others the time that its other events do.
	kernels, others timeRange
	// skipped counts the events with impossible times.
	skipped int
	// nameless counts the markers that have the name of their ROCTx call in place of their own text.
	nameless  int
	hasCopies bool
	// oversized counts the kernels with an impossible launch size.
	oversized int
	// foreign is true while the events are another host's.
	foreign bool
	// usesWallClock is true if the file's times were converted from Unix time.
	usesWallClock bool
}

// Dispatch is a kernel as a trace describes it. The Join finds its GPU from Agent, and estimates its launch
// time if LaunchNs is 0.
type Dispatch struct {
	capture.Kernel
	Agent Agent
	// GUID tells processes apart in a trace that has no PID for them.
	GUID        string
	Correlation int64
	// QueueUnknown is true if the trace does not tell its queues apart.
	QueueUnknown bool
}

// sourceKey identifies a source, which is one process's part of a kernel trace. Most files have only one.
type sourceKey struct {
	file *File
	guid string
	pid  int32
}

// Read calls read to add the events of one file, and then checks the file as a whole.
func (j *Join) Read(r Request, read func(*File) error) error {
	f := &File{Request: r, join: j}
	if err := read(f); err != nil {
		return err
	}
	if err := f.Err(); err != nil {
		return err
	}
	f.noteFlaws()
	f.findOversized()
	switch {
	case f.kernels.valid:
		j.known.add(f.kernels.first, f.kernels.last)
		return f.checkTime(f.kernels, j.recorded)
	case f.others.valid: // ranges may end before sampling begins, and still have launched kernels that were sampled
		if f.Kernels && !f.hasCopies {
			f.Notef("%s holds no kernels.", f.Path)
		}
		return f.checkTime(f.others, j.known)
	case f.skipped > 0:
		return fmt.Errorf("%s has no event with a beginning and a later end. rocprofv3 leaves out the times of "+
			"dispatches under --spm alone: give its database to convert or report in place of a capture", f.Path)
	case f.Kernels:
		f.Notef("%s holds no kernels.", f.Path)
	default:
		f.Notef("%s holds no marks or ranges.", f.Path)
	}
	return nil
}

func (f *File) noteFlaws() {
	if f.skipped > 0 {
		f.Notef("%s: skipped %s that ended before beginning, or had no time. ROCm 7.2.3 writes such rows.",
			f.Path, text.Plural(f.skipped, "event"))
	}
	if f.nameless > 0 {
		f.Notef("%s names %s only by the ROCTx call, such as roctxThreadRangeA, so they cannot be told apart. "+
			"An older 'rocpd convert' drops their text: give the *_results.db itself.",
			f.Path, text.Plural(f.nameless, "range"))
	}
}

// Err returns the error that should stop the reading, or nil.
func (f *File) Err() error {
	if err := f.join.check(); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// Notef adds a note for the user.
func (f *File) Notef(format string, args ...any) { f.join.notef(format, args...) }

// Warnf reports that the file was wrong, and what was done about it. code is one of those of a capture.Note.
func (f *File) Warnf(code, format string, args ...any) { f.join.find(code, true, format, args...) }

// WallOffset returns what to subtract from a Unix time to get CLOCK_BOOTTIME. Calling it marks the file as one
// that uses the wall clock.
func (f *File) WallOffset() int64 {
	f.usesWallClock = true
	return f.join.header.WallOffsetNs
}

// accept reports whether an event's times are possible, and if so extends a range to cover them. A time before
// boot is accepted, so that checkTime can say how far off it is.
func (f *File) accept(to *timeRange, name string, begin, end int64) bool {
	if len(name) > MaxName {
		f.join.fail(errName)
		return false
	}
	if begin == 0 || end < begin || begin < -MaxTime || end > MaxTime {
		f.skipped++
		return false
	}
	to.add(begin, end)
	return true
}

// AddKernel adds a kernel, if the request asks for kernels.
func (f *File) AddKernel(k *Dispatch) {
	if !f.Kernels || !f.accept(&f.kernels, k.Name, k.BeginNs, k.EndNs) {
		return
	}
	j := f.join
	d := storedDispatch{
		name: j.names.Put(capture.TrimSymbol(strings.TrimSpace(k.Name))), operator: j.names.Put(k.Operator),
		begin: k.BeginNs, end: k.EndNs, launch: k.LaunchNs, estimated: k.LaunchEstimated, correlation: k.Correlation,
		queue: k.Queue, grid: k.Grid, workgroup: k.Workgroup, resources: k.Resources,
		agent: foreignAgent, source: f.source(k), tid: int32(k.TID), queueUnknown: k.QueueUnknown,
	}
	if !f.foreign {
		d.agent = j.agent(k.Agent)
	}
	f.checkSize(&d)
	if _, known := j.threads[d.tid]; !known && len(j.threads) < maxThreads {
		j.threads[d.tid] = d.source
	}
	j.lacksThreadIDs = j.lacksThreadIDs || d.tid == 0 && !f.usesWallClock
	j.dispatches.Add(d.begin, d)
}

func (j *Join) agent(a Agent) int32 {
	id, known := j.agents[a]
	switch {
	case !known && len(j.agents) == maxAgents:
		j.fail(errAgents)
	case !known:
		id = int32(len(j.agents))
		j.agents[a] = id
	}
	return id
}

func (f *File) source(k *Dispatch) int32 {
	const maxGUID = 128
	j := f.join
	key := sourceKey{f, k.GUID[:min(len(k.GUID), maxGUID)], int32(k.PID)}
	id, known := j.sources[key]
	switch {
	case !known && len(j.sources) == maxProcesses:
		j.fail(errProcesses)
	case !known:
		id = int32(len(j.pids))
		key.guid = strings.Clone(key.guid)
		j.sources[key] = id
		j.pids = append(j.pids, key.pid)
	}
	return id
}

// Region is an API call that rocprofv3 traced. The Marker's Name is the text of a ROCTx call, if the file has
// it. AddRegion works out the Marker's Kind.
type Region struct {
	capture.Marker
	// Domain is the API, such as "HIP_RUNTIME_API" or "MARKER_CORE_API". An empty one means ROCTx.
	Domain string
	// Call is the name of the function, such as "roctxThreadRangeA".
	Call        string
	Correlation int64
}

// The names of the ROCTx calls that make markers.
var (
	processCalls = []string{"roctxProcessRangeA", "roctxRangeStartA"}
	threadCalls  = []string{"roctxThreadRangeA", "roctxRangePushA", "roctxMarkA"}
)

// AddRegion adds a mark or a range. A call to any other API is used only to find launch times.
func (f *File) AddRegion(r *Region) {
	m, j := r.Marker, f.join
	m.Name = cmp.Or(m.Name, r.Call)
	if !f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) || f.foreign {
		return
	}
	call := r.Domain != "" && !strings.HasPrefix(r.Domain, "MARKER_CORE")
	j.addCorrelation(&m, r.Correlation, call)
	if call || !f.Markers {
		return
	}
	switch {
	case m.EndNs == m.BeginNs:
		m.Kind = capture.Mark
	case j.lacksThreadIDs || m.TID == 0 || slices.Contains(processCalls, r.Call):
		m.Kind = capture.ProcessRange
	default: // a range's text does not show whether it was pushed or started
		m.Kind = capture.ThreadRange
	}
	if slices.Contains(processCalls, m.Name) || slices.Contains(threadCalls, m.Name) {
		f.nameless++
	}
	m.Name = strings.Clone(m.Name)
	j.trace.Markers = append(j.trace.Markers, m)
	j.flushIfFull()
}

// AddAnnotation adds one of PyTorch's ranges. It keeps the name without copying it.
func (f *File) AddAnnotation(m capture.Marker) {
	if j := f.join; f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) && !f.foreign {
		j.trace.Markers = append(j.trace.Markers, m)
		j.flushIfFull()
	}
}

// AddOperator adds one of PyTorch's operators. It keeps the name without copying it.
func (f *File) AddOperator(m capture.Marker) {
	if j := f.join; f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) && !f.foreign {
		j.trace.Operators = append(j.trace.Operators, m)
		j.flushIfFull()
	}
}

// AddCopy adds a memory copy to, from or within a GPU.
func (f *File) AddCopy(c capture.MemoryCopy, gpu Agent) {
	if j := f.join; f.accept(&f.others, c.Name, c.BeginNs, c.EndNs) && !f.foreign {
		f.hasCopies = true
		j.copies.Append(storedCopy{j.names.Put(c.Name), c.Bytes, c.BeginNs, c.EndNs, gpu})
	}
}

// AddTransfer adds a copy as rocprofv3 records it, whose name is its direction. The copy belongs to its
// destination, unless that is the host.
func (f *File) AddTransfer(c capture.MemoryCopy, from, to Agent) {
	switch {
	case strings.HasSuffix(c.Name, "HOST_TO_HOST"):
	case strings.HasSuffix(c.Name, "TO_HOST"):
		f.AddCopy(c, from)
	default:
		f.AddCopy(c, to)
	}
}
