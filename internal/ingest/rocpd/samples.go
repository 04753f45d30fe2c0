package rocpd

import (
	"fmt"
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/spmvalues"
)

// samples is the state of reading the view spm_counters.
type samples struct {
	set       spmvalues.Set
	agents    map[int]uint32 // by node
	series    []spmvalues.Series
	seriesOf  map[spmvalues.Series]uint32
	order     map[string]uint64 // of counters
	processes map[int64]bool    // true for the one that is read
}

// Samples returns the SPM samples of the first process as a recording, which outlives the database.
func (d *Database) Samples() (capture.Source, error) {
	s := &samples{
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
		need("timestamp", &ticks), need("value", &v.Count), need("counter_name", &series.Name),
		need("xcc", &series.XCC), need("shader_engine", &series.SE), need("instance", &series.Instance),
		need("agent_abs_index", &node), may("dispatch_id", &dispatch), may("pid", &pid),
	}, func() error {
		if !s.reads(pid) {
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

func (d *Database) readAgents(s *samples) error {
	var a spmvalues.Agent
	var kind string
	return d.scan("rocpd_info_agent", fmt.Sprint("LIMIT ", spmvalues.MaxAgents), []field{
		need("absolute_index", &a.Node), need("type", &kind), need("type_index", &a.GPU), may("name", &a.Target),
		member("num_xcc", &a.XCCs), member("cu_count", &a.CUs), member("device_id", &a.DeviceID),
		member("max_engine_clk_fcompute", &a.MHz),
	}, func() error {
		if kind == "GPU" {
			*s.set.Agents[s.agent(a.Node)] = a
		}
		return nil
	})
}

// agent returns the position of a node's agent, which it adds if need be.
func (s *samples) agent(node int) uint32 {
	at, known := s.agents[node]
	if !known {
		at = uint32(len(s.set.Agents))
		s.agents[node] = at
		s.set.Agents = append(s.set.Agents, &spmvalues.Agent{Node: node, GPU: -1})
	}
	return at
}

func (s *samples) reads(pid int64) bool {
	const maxProcesses = 1 << 16
	if _, known := s.processes[pid]; !known && len(s.processes) < maxProcesses {
		s.processes[pid] = len(s.processes) == 0
	}
	return s.processes[pid]
}

func (s *samples) add(v spmvalues.Value, node int, series spmvalues.Series) error {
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
	case min(p.XCC, p.SE, p.Instance) < 0, p.XCC >= spmvalues.MaxXCCs, p.SE >= spmvalues.MaxSEs,
		p.Instance >= spmvalues.MaxInstances, len(series.Name) > longestName:
		return fmt.Errorf("no GPU has %.40q at XCC %d, shader engine %d, instance %d",
			series.Name, p.XCC, p.SE, p.Instance)
	case v.Count < 0 || math.IsNaN(v.Count):
		return fmt.Errorf("%q has a count of %v", series.Name, v.Count)
	}
	return s.set.Add(v)
}
