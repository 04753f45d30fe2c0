package ingest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// Traces names the files of other tools that are to be joined to one capture.
type Traces struct {
	// Kernels and Markers are the paths given to --kernel-trace and --marker-trace.
	Kernels, Markers []string
	// Agents holds the user's --agent flags. Each value is a Device.Index, or -1 for a GPU that was not
	// recorded.
	Agents map[trace.Agent]int
}

// Empty reports whether there are no files.
func (t Traces) Empty() bool { return len(t.Kernels)+len(t.Markers) == 0 }

// Read passes the events of the files to yield in batches, and returns notes for the user. A batch is valid
// only during the call. whole is the summary of the capture. Each file is read once, so it may be a pipe. After
// an error, the events that were yielded must not be used.
//
// A kernel's PID is 0 unless one of the files gives it.
func (t Traces) Read(
	ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
) (notes []string, err error) {
	requests, err := t.requests(len(t.Markers) == 0 && whole.Markers == 0)
	if err != nil || t.Empty() {
		return nil, err
	}
	if slices.ContainsFunc(whole.Notes, func(n capture.Note) bool { return n.Code == capture.NoteGPUClockOnly }) {
		return nil, errors.New("a trace cannot be joined to rocprofv3's SPM results, " +
			"whose samples are not on the trace's clock: record the counters with 'rocspm record'")
	}
	join := trace.NewJoin(ctx, h, whole, t.Agents, yield)
	defer join.Close()
	for _, request := range requests {
		if err := join.Read(request, func(f *trace.File) error { return readTrace(ctx, f) }); err != nil {
			return nil, err
		}
	}
	notes, err = join.Finish()
	if len(t.Kernels) > 0 && whole.Kernels > 0 || len(t.Markers) > 0 && whole.Markers > 0 {
		notes = append(notes,
			"The capture has events of its own. Where a trace file was given, its events are used in their place.")
	}
	return notes, err
}

// requests lists each file once, with the kernel traces first. rangeless says that neither the capture nor a
// marker trace has ranges, in which case the ranges in the kernel traces are used.
func (t Traces) requests(rangeless bool) ([]trace.Request, error) {
	var requests []trace.Request
	var infos []os.FileInfo
	for i, path := range slices.Concat(t.Kernels, t.Markers) {
		kernels := i < len(t.Kernels)
		info, _ := os.Stat(path) // reading it will say why it failed
		switch at := slices.IndexFunc(infos, func(other os.FileInfo) bool { return os.SameFile(info, other) }); {
		case at < 0:
			requests = append(requests, trace.Request{Path: path, Kernels: kernels, Markers: !kernels || rangeless})
			infos = append(infos, info)
		case kernels || requests[at].Markers:
			return nil, fmt.Errorf("%s is given twice, so its events would be counted twice: give it once", path)
		default:
			requests[at].Markers = true
		}
	}
	return requests, nil
}

func readTrace(ctx context.Context, f *trace.File) error {
	in, err := openInput(ctx, f.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	format := formatOf(in, csvFormat)
	switch {
	case in.isFolder():
		return fmt.Errorf("%s is a folder: name the traces in it", f.Path)
	case format.events == nil:
		return format.refuse(in)
	case format == csvFormat && !isTraceCSV(in) && isBinary(in):
		return fmt.Errorf("%s is a binary file, in no format that rocspm reads: "+
			"give PyTorch's JSON, or rocprofv3's database, JSON or CSV", f.Path)
	}
	return format.events(ctx, in, f)
}
