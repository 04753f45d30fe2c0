package rocpd

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// Read passes the kernels, calls, markers and copies to f.
func (d *Database) Read(f *trace.File) error {
	for _, read := range [...]func(*trace.File) error{d.readKernels, d.readRegions, d.readMarks, d.readCopies} {
		if err := read(f); err != nil {
			return err
		}
	}
	return nil
}

// The correlation id of CSV and JSON is called stack_id here.
func (d *Database) readKernels(f *trace.File) error {
	if !f.Kernels {
		return nil
	}
	var k trace.Dispatch
	r := &k.Resources
	return d.scan("kernels", "", []field{
		need("name", &k.Name), need("start", &k.BeginNs), need("end", &k.EndNs),
		need("agent_abs_index", &k.Agent.Number), may("queue_id", &k.Queue),
		may("pid", &k.PID), may("tid", &k.TID), may("stack_id", &k.Correlation),
		may("grid_x", &k.Grid[0]), may("grid_y", &k.Grid[1]), may("grid_z", &k.Grid[2]),
		may("workgroup_x", &k.Workgroup[0]), may("workgroup_y", &k.Workgroup[1]), may("workgroup_z", &k.Workgroup[2]),
		may("vgpr_count", &r.VGPRs), may("accum_vgpr_count", &r.AGPRs), may("sgpr_count", &r.SGPRs),
		may("lds_size", &r.LDSBytes), may("scratch_size", &r.ScratchBytes),
	}, func() error {
		f.AddKernel(&k)
		return f.Err()
	})
}

func regionFields(r *trace.Region, times ...field) []field {
	return append(times, need("category", &r.Domain), may("name", &r.Call), member("message", &r.Name),
		may("pid", &r.PID), may("tid", &r.TID), may("stack_id", &r.Correlation))
}

func (d *Database) readRegions(f *trace.File) error {
	var r trace.Region
	return d.scan("regions", "", regionFields(&r, need("start", &r.BeginNs), need("end", &r.EndNs)), func() error {
		f.AddRegion(&r)
		return f.Err()
	})
}

// readMarks leaves out the SPM samples, which are in the same view.
func (d *Database) readMarks(f *trace.File) error {
	var r trace.Region
	fields := regionFields(&r, need("timestamp", &r.BeginNs))
	return d.scan("samples", "WHERE category LIKE 'MARKER_CORE%'", fields, func() error {
		r.EndNs = r.BeginNs
		f.AddRegion(&r)
		return f.Err()
	})
}

func (d *Database) readCopies(f *trace.File) error {
	var c capture.MemoryCopy
	var from, to trace.Agent
	return d.scan("memory_copies", "", []field{
		need("name", &c.Name), need("start", &c.BeginNs), need("end", &c.EndNs), may("size", &c.Bytes),
		need("src_agent_abs_index", &from.Number), need("dst_agent_abs_index", &to.Number),
	}, func() error {
		f.AddTransfer(c, from, to)
		return f.Err()
	})
}
