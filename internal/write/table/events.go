package table

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// EventKind is one of the two tables of events.
type EventKind string

// The tables of events, as their files are named.
const (
	Kernels EventKind = "kernels"
	Ranges  EventKind = "ranges"
)

// EventKinds lists the tables of events.
var EventKinds = []EventKind{Kernels, Ranges}

var kernelFields = []columnar.Field{
	{Name: "gpu", Type: columnar.Int32, Nullable: true},
	{Name: "time_ns", Type: columnar.Int64},
	{Name: "name", Type: columnar.String},
	{Name: "mangled_name", Type: columnar.String},
	{Name: "begin_ns", Type: columnar.Int64},
	{Name: "end_ns", Type: columnar.Int64},
	{Name: "duration_ns", Type: columnar.Int64},
	{Name: "launch_ns", Type: columnar.Int64, Nullable: true},
	{Name: "queue", Type: columnar.Uint64},
	{Name: "grid_x", Type: columnar.Uint32},
	{Name: "grid_y", Type: columnar.Uint32},
	{Name: "grid_z", Type: columnar.Uint32},
	{Name: "workgroup_x", Type: columnar.Uint32},
	{Name: "workgroup_y", Type: columnar.Uint32},
	{Name: "workgroup_z", Type: columnar.Uint32},
	{Name: "pid", Type: columnar.Int32, Nullable: true},
	{Name: "tid", Type: columnar.Int32, Nullable: true},
	{Name: "overlapped", Type: columnar.Uint8, Nullable: true},
	{Name: "short", Type: columnar.Uint8, Nullable: true},
}

var rangeFields = []columnar.Field{
	{Name: "gpu", Type: columnar.Int32, Nullable: true},
	{Name: "time_ns", Type: columnar.Int64},
	{Name: "name", Type: columnar.String},
	{Name: "kind", Type: columnar.String},
	{Name: "begin_ns", Type: columnar.Int64},
	{Name: "end_ns", Type: columnar.Int64},
	{Name: "duration_ns", Type: columnar.Int64},
	{Name: "kernels", Type: columnar.Int64, Nullable: true},
	{Name: "gpu_begin_ns", Type: columnar.Int64, Nullable: true},
	{Name: "gpu_end_ns", Type: columnar.Int64, Nullable: true},
	{Name: "pid", Type: columnar.Int32, Nullable: true},
	{Name: "tid", Type: columnar.Int32, Nullable: true},
}

var markerKinds = [...]string{
	capture.Mark:         "mark",
	capture.ThreadRange:  "thread_range",
	capture.ProcessRange: "process_range",
}

// WriteEvents writes a table of kernels or ranges, which joins the table of counters by gpu and time_ns.
// out.Whole must be set.
func WriteEvents(ctx context.Context, out Output, kind EventKind, events *kernels.Events) (rows int64, err error) {
	fields := kernelFields
	if kind == Ranges {
		fields = rangeFields
	}
	metadata := out.Whole.Describe()
	file, err := out.Format(out.To, fields, metadata)
	if err != nil {
		return 0, err
	}
	b := newBuilder(ctx, file, fields)
	if kind == Ranges {
		err = events.Ranges(b.addRange)
	} else {
		err = events.Kernels(b.addKernel)
	}
	flushErr := b.close()
	metadata.Truncated = err != nil || flushErr != nil
	fileErr := file.Close(metadata) // says what became of the file
	return b.rows, cmp.Or(fileErr, err, flushErr)
}

func (b *builder) addKernel(k *kernels.KernelRow) error {
	recorded := k.GPU >= 0
	b.nullable(recorded).int32(k.GPU)
	b.int64(k.BeginNs)
	b.text(k.Demangled)
	b.text(k.Name)
	b.addTimes(k.BeginNs, k.EndNs)
	b.nullable(k.LaunchNs != 0).int64(k.LaunchNs)
	b.uint64(k.Queue)
	for _, size := range k.Grid {
		b.uint32(size)
	}
	for _, size := range k.Workgroup {
		b.uint32(size)
	}
	b.addThread(k.PID, k.TID)
	b.nullable(recorded).flag(k.Overlapped)
	b.nullable(recorded).flag(k.Short)
	return b.endRow()
}

func (b *builder) addRange(r *kernels.RangeRow) error {
	ran := r.Kernels > 0
	b.nullable(ran).int32(r.GPU)
	b.int64(r.TimeNs)
	b.text(r.Name)
	b.text(markerKinds[r.Kind])
	b.addTimes(r.BeginNs, r.EndNs)
	b.nullable(r.Kernels >= 0).int64(r.Kernels)
	b.nullable(ran).int64(r.GPUBeginNs)
	b.nullable(ran).int64(r.GPUEndNs)
	b.addThread(r.PID, r.TID)
	return b.endRow()
}

func (b *builder) addTimes(begin, end int64) {
	b.int64(begin)
	b.int64(end)
	b.int64(end - begin)
}

func (b *builder) addThread(pid, tid int) {
	b.nullable(pid != 0).int32(pid)
	b.nullable(tid != 0).int32(tid)
}
