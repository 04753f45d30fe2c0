package rocpd

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// Read passes the kernels, calls, markers and copies to f.
func (d *Database) Read(f *trace.File) error {
	for _, read := range [...]func(*trace.File) error{
		d.readHost, d.readKernels, d.readRegions, d.readMarks, d.readCopies,
	} {
		if err := read(f); err != nil {
			return err
		}
	}
	return nil
}

// readHost names the host, unless the database was merged from those of several.
func (d *Database) readHost(f *trace.File) error {
	var host string
	hosts := map[string]bool{}
	err := d.scan("rocpd_info_node", "LIMIT 4096", []field{optional("hostname", &host)}, func() error {
		hosts[host] = true
		return nil
	})
	if len(hosts) == 1 {
		f.SetHost(host)
	}
	return err
}

// readKernels reads the view kernels. What the CSV and JSON formats call the correlation id is called stack_id
// here.
func (d *Database) readKernels(f *trace.File) error {
	if !f.Kernels {
		return nil
	}
	var k trace.Dispatch
	r := &k.Resources
	return d.scan("kernels", "", []field{
		required("name", &k.Name), required("start", &k.BeginNs), required("end", &k.EndNs),
		required("agent_abs_index", &k.Agent.Number), optional("queue_id", &k.Queue),
		optional("pid", &k.PID), optional("tid", &k.TID), optional("stack_id", &k.Correlation),
		optional("grid_x", &k.Grid[0]), optional("grid_y", &k.Grid[1]), optional("grid_z", &k.Grid[2]),
		optional("workgroup_x", &k.Workgroup[0]), optional("workgroup_y", &k.Workgroup[1]),
		optional("workgroup_z", &k.Workgroup[2]),
		optional("vgpr_count", &r.VGPRs), optional("accum_vgpr_count", &r.AGPRs), optional("sgpr_count", &r.SGPRs),
		optional("lds_size", &r.LDSBytes), optional("scratch_size", &r.ScratchBytes),
	}, func() error {
		f.AddKernel(&k)
		return f.Err()
	})
}

func regionFields(r *trace.Region, times ...field) []field {
	return append(times, required("category", &r.Domain), optional("name", &r.Call), fromExtdata("message", &r.Name),
		optional("pid", &r.PID), optional("tid", &r.TID), optional("stack_id", &r.Correlation))
}

func (d *Database) readRegions(f *trace.File) error {
	var r trace.Region
	fields := regionFields(&r, required("start", &r.BeginNs), required("end", &r.EndNs))
	return d.scan("regions", "", fields, func() error {
		f.AddRegion(&r)
		return f.Err()
	})
}

// readMarks reads the ROCTx marks. They share their view with the SPM samples, which it skips.
func (d *Database) readMarks(f *trace.File) error {
	var r trace.Region
	fields := regionFields(&r, required("timestamp", &r.BeginNs))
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
		required("name", &c.Name), required("start", &c.BeginNs), required("end", &c.EndNs), optional("size", &c.Bytes),
		required("src_agent_abs_index", &from.Number), required("dst_agent_abs_index", &to.Number),
	}, func() error {
		f.AddTransfer(c, from, to)
		return f.Err()
	})
}
