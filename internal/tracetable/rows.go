package tracetable

import (
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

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

var kinds = [...]string{capture.Mark: "mark", capture.ThreadRange: "thread_range", capture.ProcessRange: "process_range"}

// kernelName is a kernel's name in both forms, and whether it passes the filter.
type kernelName struct {
	plain, mangled string
	wanted         bool
}

func (e *Events) kernelName(known *spill.Cache[spill.Text, kernelName], text spill.Text) kernelName {
	name, ok := known.Get(text)
	if !ok {
		name.mangled = e.names.Get(text)
		name.plain = kernels.Demangle(name.mangled)
		name.wanted = e.options.Filter == nil || e.options.Filter.MatchString(name.plain)
		known.Set(text, name, len(name.plain)+len(name.mangled))
	}
	return name
}

// flagger yields the flags of one GPU's kernels, in order.
type flagger struct {
	overlapped *spill.Reader[flag]
	intervalNs float64
}

func (f *flagger) next(length int64) (overlapped, short bool) {
	if length > 0 && f.overlapped != nil {
		if next := f.overlapped.Peek(); next != nil {
			overlapped = next.set
			f.overlapped.Skip()
		}
	}
	return overlapped, float64(length) < f.intervalNs
}

func (e *Events) flaggers() map[int32]*flagger {
	all := map[int32]*flagger{-1: {}}
	for _, d := range e.header.Devices {
		f := &flagger{intervalNs: kernels.IntervalNs(e.header, d.Index)}
		if list := e.overlapped[int32(d.Index)]; list != nil {
			f.overlapped = list.Read()
		}
		all[int32(d.Index)] = f
	}
	return all
}

func (e *Events) kernelRows(b *builder) {
	var names spill.Cache[spill.Text, kernelName]
	from, to := e.window()
	flaggers, estimated := e.flaggers(), len(e.options.Traces.Kernels) > 0
	kernels := e.kernels.Sorted()
	for item := kernels.Next(); item != nil && item.Key <= to && b.err == nil; item = kernels.Next() {
		k, begin := &item.Value, item.Key
		overlapped, short := flaggers[k.gpu].next(k.end - begin)
		name := e.kernelName(&names, k.name)
		if !name.wanted || k.end < from {
			continue
		}
		b.nullable(k.gpu >= 0).int32(k.gpu).int64(begin).text(name.plain).text(name.mangled)
		b.int64(begin).int64(k.end).int64(k.end - begin).nullable(k.launch != 0 && !estimated).int64(k.launch).uint64(k.queue)
		for _, size := range [...]*[3]uint32{&k.grid, &k.workgroup} {
			b.uint32(size[0]).uint32(size[1]).uint32(size[2])
		}
		b.nullable(k.pid != 0).int32(k.pid).nullable(k.tid != 0).int32(k.tid)
		b.nullable(k.gpu >= 0).flag(overlapped).nullable(k.gpu >= 0).flag(short).endRow()
	}
}

func (e *Events) rangeRows(b *builder) {
	from, to := e.window()
	rows := e.ranges.Sorted()
	for item := rows.Next(); item != nil && b.err == nil; item = rows.Next() {
		r, ran := &item.Value, item.Value.count > 0
		if r.begin > to || r.end < from && (!ran || r.last < from) {
			continue
		}
		b.nullable(ran).int32(r.gpu).int64(item.Key).text(e.names.Get(r.name)).text(kinds[r.kind])
		b.int64(r.begin).int64(r.end).int64(r.end - r.begin).nullable(r.count >= 0).int64(r.count)
		b.nullable(ran).int64(r.first).nullable(ran).int64(r.last)
		b.nullable(r.pid != 0).int32(r.pid).nullable(r.tid != 0).int32(r.tid).endRow()
	}
}
