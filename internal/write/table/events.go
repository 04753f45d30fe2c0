package table

import (
	"context"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// EventKind is one of the tables of events.
type EventKind string

// The tables of events, as their files are named.
const (
	Kernels EventKind = "kernels"
	Ranges  EventKind = "ranges"
	Steps   EventKind = "steps"
)

// EventKinds lists the tables of events.
var EventKinds = []EventKind{Kernels, Ranges, Steps}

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
	{Name: "range", Type: columnar.String, Nullable: true},
	{Name: "operator", Type: columnar.String, Nullable: true},
	{Name: "vgprs", Type: columnar.Int32, Nullable: true},
	{Name: "agprs", Type: columnar.Int32, Nullable: true},
	{Name: "sgprs", Type: columnar.Int32, Nullable: true},
	{Name: "lds_bytes", Type: columnar.Int32, Nullable: true},
	{Name: "scratch_bytes", Type: columnar.Int32, Nullable: true},
}

// resourceColumns are those of kernelFields that say what a kernel holds while it runs.
var resourceColumns = []string{"vgprs", "agprs", "sgprs", "lds_bytes", "scratch_bytes"}

// measuredFields follow kernelFields, and a column for each metric follows them, if the samples can be read twice.
var measuredFields = []columnar.Field{
	{Name: "sampled_ns", Type: columnar.Int64, Nullable: true},
	{Name: "method", Type: columnar.String, Nullable: true},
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

// WriteEvents writes a table of kernels, ranges or steps, which joins the table of counters by gpu and time_ns.
// out.Whole must be set.
func WriteEvents(ctx context.Context, out Output, kind EventKind, listing *Events) (rows int64, err error) {
	fields, metadata := rangeFields, out.Whole.Describe()
	switch kind {
	case Steps:
		fields = stepFields()
	case Kernels:
		if _, err := listing.Measure(ctx); err != nil {
			return 0, err
		}
		fields = withWidth(fieldsOfKernels(listing.Listing), out.Int64)
		if metadata.Table, err = describeKernels(listing.Listing); err != nil {
			return 0, err
		}
	}
	file, err := out.Format(out.To, fields, metadata)
	if err != nil {
		return 0, err
	}
	b := newBuilder(ctx, file, fields)
	switch kind {
	case Kernels:
		err = listing.Kernels(ctx, b.addKernel)
	case Ranges:
		err = listing.Ranges(ctx, b.addRange)
	case Steps:
		err = b.addSteps(ctx, listing, out.Whole)
	}
	err = b.finish(file, metadata, err)
	return b.rows, err
}

func fieldsOfKernels(listing *credit.Listing) []columnar.Field {
	names, measured := listing.Metrics()
	if !measured {
		return kernelFields
	}
	fields := slices.Concat(kernelFields, measuredFields)
	for _, name := range names {
		for slices.ContainsFunc(fields, func(f columnar.Field) bool { return strings.EqualFold(f.Name, name) }) {
			name += "_metric" // a user's, named like another column
		}
		fields = append(fields, columnar.Field{Name: name, Type: columnar.Float64, Nullable: true})
	}
	return fields
}

// describeKernels returns the formulas of the table's metrics, which say what is approximate, or nil if it has none.
func describeKernels(listing *credit.Listing) (any, error) {
	if _, measured := listing.Metrics(); !measured {
		return nil, nil
	}
	h, formulas := listing.Header(), []formula{}
	for _, device := range h.Devices {
		set, err := metrics.NewSet(h, device, h.Metrics)
		if err != nil {
			return nil, err
		}
		formulas = addFormulas(formulas, &device, metrics.NewPool[float64](set).List)
	}
	return map[string][]formula{"metrics": formulas}, nil
}

func (b *builder) addKernel(k *credit.KernelRow) error {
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
	b.nullable(k.Range != "").text(k.Range)
	b.nullable(k.Operator != "").text(k.Operator)
	r := &k.Resources
	for _, size := range [...]uint32{r.VGPRs, r.AGPRs, r.SGPRs, r.LDSBytes, r.ScratchBytes} {
		b.nullable(r.VGPRs > 0 || size > 0).int32(int(size))
	}
	if b.column < len(b.frame.Columns) {
		b.addMeasures(k)
	}
	return b.endRow()
}

func (b *builder) addMeasures(k *credit.KernelRow) {
	b.nullable(k.GPU >= 0).int64(k.SampledNs)
	var method ledger.Method
	if k.SampledNs > 0 {
		method = k.Method
	}
	b.nullable(method != "").text(string(method))
	for _, value := range k.Metrics {
		b.float64(value)
	}
}

func (b *builder) addRange(r *events.RangeRow) error {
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
