package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Request says what is wanted of a file. Copies, operators and PyTorch's annotations always are.
type Request struct {
	Path    string
	Kernels bool
	Markers bool // ROCTx marks and ranges
}

// File takes the events of one file from the reader of its format, kernels first. Their times are
// CLOCK_BOOTTIME, and their names are only lent.
type File struct {
	Request
	join *Join

	kernels, others extent
	skipped         int  // events with impossible times
	nameless        int  // markers that bear the name of their call
	copies          bool // it has some
	wall            bool // its times came from the wall clock
}

// Dispatch is a kernel whose GPU is yet to be found, and its launch too if LaunchNs is 0.
type Dispatch struct {
	capture.Kernel
	Agent       Agent
	GUID        string // tells processes apart where PID does not
	Correlation int64
}

// sourceKey is one process's share of a kernel trace, which is usually the whole file.
type sourceKey struct {
	file *File
	guid string
	pid  int32
}

// Read has a format's reader fill a File, and then judges the whole of it.
func (j *Join) Read(r Request, read func(*File) error) error {
	f := &File{Request: r, join: j}
	if err := read(f); err != nil {
		return err
	}
	if err := f.Err(); err != nil {
		return err
	}
	f.noteFlaws()
	switch {
	case f.kernels.any:
		j.known.add(f.kernels.first, f.kernels.last)
		return f.checkTime(f.kernels, j.recorded)
	case f.others.any: // ranges may end before sampling begins, and still have launched kernels that were sampled
		if f.Kernels && !f.copies {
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

// Err returns why reading should stop, if it should.
func (f *File) Err() error {
	if err := f.join.check(); err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// Notef tells the user something.
func (f *File) Notef(format string, args ...any) { f.join.notef(format, args...) }

// WallOffset returns what to take from a Unix time, for a file that has those.
func (f *File) WallOffset() int64 {
	f.wall = true
	return f.join.header.WallOffsetNs
}

// accept reports whether an event is possible, and if so adds it to an extent. A time before boot is
// left for checkTime, which says how far off it is.
func (f *File) accept(to *extent, name string, begin, end int64) bool {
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

// AddKernel takes a kernel, if those are wanted.
func (f *File) AddKernel(k *Dispatch) {
	if !f.Kernels || !f.accept(&f.kernels, k.Name, k.BeginNs, k.EndNs) {
		return
	}
	j := f.join
	d := dispatch{
		name: j.names.Put(capture.TrimSymbol(strings.TrimSpace(k.Name))), operator: j.names.Put(k.Operator),
		begin: k.BeginNs, end: k.EndNs, launch: k.LaunchNs, estimated: k.LaunchEstimated, correlation: k.Correlation,
		queue: k.Queue, grid: k.Grid, workgroup: k.Workgroup, resources: k.Resources,
		agent: j.agent(k.Agent), source: f.source(k), tid: int32(k.TID),
	}
	if _, known := j.threads[d.tid]; !known && len(j.threads) < maxThreads {
		j.threads[d.tid] = d.source
	}
	j.unthreaded = j.unthreaded || d.tid == 0 && !f.wall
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

// Region is a call that rocprofv3 traced. The Marker's Kind is yet to be found, and its Name is the
// text of a ROCTx call, if the file has it.
type Region struct {
	capture.Marker
	Domain      string // "HIP_RUNTIME_API", "MARKER_CORE_API"; empty for ROCTx
	Call        string // "roctxThreadRangeA"
	Correlation int64
}

// The names of the ROCTx calls that make markers.
var (
	processCalls = []string{"roctxProcessRangeA", "roctxRangeStartA"}
	threadCalls  = []string{"roctxThreadRangeA", "roctxRangePushA", "roctxMarkA"}
)

// AddRegion takes a mark, a range, or a call to another API, which only helps to date launches.
func (f *File) AddRegion(r *Region) {
	m, j := r.Marker, f.join
	m.Name = cmp.Or(m.Name, r.Call)
	if !f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) {
		return
	}
	call := r.Domain != "" && !strings.HasPrefix(r.Domain, "MARKER_CORE")
	j.addAnchor(&m, r.Correlation, call)
	if call || !f.Markers {
		return
	}
	switch {
	case m.EndNs == m.BeginNs:
		m.Kind = capture.Mark
	case j.unthreaded || m.TID == 0 || slices.Contains(processCalls, r.Call):
		m.Kind = capture.ProcessRange
	default: // a text does not tell push and pop from start and stop
		m.Kind = capture.ThreadRange
	}
	if slices.Contains(processCalls, m.Name) || slices.Contains(threadCalls, m.Name) {
		f.nameless++
	}
	m.Name = strings.Clone(m.Name)
	j.trace.Markers = append(j.trace.Markers, m)
	j.added()
}

// AddAnnotation takes one of PyTorch's ranges, whose name is not lent.
func (f *File) AddAnnotation(m capture.Marker) {
	if j := f.join; f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) {
		j.trace.Markers = append(j.trace.Markers, m)
		j.added()
	}
}

// AddOperator takes one of PyTorch's operators, whose name is not lent.
func (f *File) AddOperator(m capture.Marker) {
	if j := f.join; f.accept(&f.others, m.Name, m.BeginNs, m.EndNs) {
		j.trace.Operators = append(j.trace.Operators, m)
		j.added()
	}
}

// AddCopy takes a transfer that a GPU has a part in.
func (f *File) AddCopy(c capture.MemoryCopy, gpu Agent) {
	if j := f.join; f.accept(&f.others, c.Name, c.BeginNs, c.EndNs) {
		f.copies = true
		j.copies.Append(transfer{j.names.Put(c.Name), c.Bytes, c.BeginNs, c.EndNs, gpu})
	}
}

// AddTransfer takes a copy as rocprofv3 has it, with its direction for a name.
func (f *File) AddTransfer(c capture.MemoryCopy, from, to Agent) {
	switch {
	case strings.HasSuffix(c.Name, "HOST_TO_HOST"):
	case strings.HasSuffix(c.Name, "TO_HOST"):
		f.AddCopy(c, from)
	default:
		f.AddCopy(c, to)
	}
}
