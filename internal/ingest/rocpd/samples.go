package rocpd

import (
	"fmt"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/spmvalues"
)

// sampleReader is the state of reading the view spm_counters.
type sampleReader struct {
	set spmvalues.Set
	// agents maps a driver node to its position in set.Agents.
	agents   map[int]uint32
	series   []spmvalues.Series
	seriesOf map[spmvalues.Series]uint32
	// order numbers the counters by their first appearance.
	order map[string]uint64
	// processes has every pid that has been seen. The value is true for the first, whose samples are read.
	processes map[int64]bool
}

// Samples returns the SPM samples of the first process as a recording, which outlives the database.
func (d *Database) Samples() (capture.Source, error) {
	s := &sampleReader{
		agents: map[int]uint32{}, seriesOf: map[spmvalues.Series]uint32{},
		order: map[string]uint64{}, processes: map[int64]bool{},
	}
	defer s.set.Close()
	if err := d.readAgents(s); err != nil {
		return nil, err
	}
	var v spmvalues.Value
	var series spmvalues.Series
	var node int
	var pid, ticks, dispatch int64
	err := d.scan("spm_counters", "", []field{
		required("timestamp", &ticks), required("value", &v.Count), required("counter_name", &series.Name),
		required("xcc", &series.XCC), required("shader_engine", &series.SE), required("instance", &series.Instance),
		optional("shader_array", &series.Array), optional("wgp", &series.WGP),
		required("agent_abs_index", &node), optional("dispatch_id", &dispatch), optional("pid", &pid),
	}, func() error {
		if !s.isFirstProcess(pid) {
			return nil
		}
		v.Ticks, v.Dispatch = uint64(ticks), uint32(dispatch) // SQLite has no unsigned numbers
		if err := s.add(v, node, series); err != nil {
			return fmt.Errorf("%s: %w", d.name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.set.Processes = len(s.processes)
	return s.set.Source(d.name, func(_ *spmvalues.Agent, i uint32) (spmvalues.Series, error) {
		described := s.series[i]
		described.Order = s.order[described.Name]
		return described, nil
	})
}

func (d *Database) readAgents(s *sampleReader) error {
	var a spmvalues.Agent
	var kind string
	return d.scan("rocpd_info_agent", fmt.Sprint("LIMIT ", spmvalues.MaxAgents), []field{
		required("absolute_index", &a.Node), required("type", &kind), required("type_index", &a.GPU),
		optional("name", &a.Target),
		fromExtdata("num_xcc", &a.XCCs), fromExtdata("cu_count", &a.CUs), fromExtdata("device_id", &a.DeviceID),
		fromExtdata("max_engine_clk_fcompute", &a.MHz),
	}, func() error {
		if kind == "GPU" {
			*s.set.Agents[s.agent(a.Node)] = a
		}
		return nil
	})
}

// agent returns the position of a node's agent, and adds the agent if it is new.
func (s *sampleReader) agent(node int) uint32 {
	at, known := s.agents[node]
	if !known {
		at = uint32(len(s.set.Agents))
		s.agents[node] = at
		s.set.Agents = append(s.set.Agents, &spmvalues.Agent{Node: node, GPU: -1})
	}
	return at
}

func (s *sampleReader) isFirstProcess(pid int64) bool {
	const maxProcesses = 1 << 16
	if _, known := s.processes[pid]; !known && len(s.processes) < maxProcesses {
		s.processes[pid] = len(s.processes) == 0
	}
	return s.processes[pid]
}

func (s *sampleReader) add(v spmvalues.Value, node int, series spmvalues.Series) error {
	v.Agent = s.agent(node)
	var known bool
	v.Series, known = s.seriesOf[series]
	if !known {
		v.Series = uint32(len(s.series))
		s.seriesOf[series] = v.Series
		s.series = append(s.series, series)
		if _, ordered := s.order[series.Name]; !ordered {
			s.order[series.Name] = uint64(len(s.order))
		}
	}
	const longestName = 256
	switch p := series.Place; {
	case len(s.agents) > spmvalues.MaxAgents:
		return fmt.Errorf("more than %d agents", spmvalues.MaxAgents)
	case len(s.series) > spmvalues.MaxSeries:
		return fmt.Errorf("more than %d counter instances have values", spmvalues.MaxSeries)
	case min(p.XCC, p.SE, p.Array, p.WGP, p.Instance) < 0, p.XCC >= spmvalues.MaxXCCs, p.SE >= spmvalues.MaxSEs,
		max(p.Array, p.WGP) >= spmvalues.MaxWGPs, p.Instance >= spmvalues.MaxInstances,
		len(series.Name) > longestName:
		return fmt.Errorf("no GPU has %.40q at XCC %d, shader engine %d, instance %d",
			series.Name, p.XCC, p.SE, p.Instance)
	case v.Count < 0 || math.IsNaN(v.Count):
		return fmt.Errorf("%q has a count of %v", series.Name, v.Count)
	}
	return s.set.Add(v)
}
