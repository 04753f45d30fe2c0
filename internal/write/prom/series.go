package prom

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// family is the series of one name, less "rocspm_". Those that end in _total are counters.
type family struct{ name, help string }

var (
	sampled      = family{"sampled_seconds_total", "Time that was sampled. Pauses and losses are not in it."}
	samples      = family{"samples_total", "Samples taken, over all XCCs."}
	lost         = family{"lost_samples_total", "Samples lost, over all XCCs, as estimated from timestamps."}
	limit        = family{"limit_seconds_total", "Sampled time, by what held the GPU back in each 256 us."}
	present      = family{"metric", "A metric's value over the last second, in the unit that list-counters gives."}
	metricTime   = family{"metric_sampled_seconds_total", "Time in which a metric had a value."}
	approximate  = family{"metric_approximation_info", "How a metric departs from the exact value."}
	events       = family{"events_total", "A hardware counter, summed over the instances that were recorded."}
	eventTime    = family{"events_sampled_seconds_total", "Time in which a hardware counter was sampled."}
	kernelTime   = family{"kernel_seconds_total", "Time in which the busiest kernels ran. The rest are (other)."}
	kernelCalls  = family{"kernel_calls_total", "Dispatches of the busiest kernels. The rest are (other)."}
	matrixOps    = family{"matrix_operations_total", "Floating-point operations of the matrix units."}
	vectorOps    = family{"vector_operations_total", "Floating-point operations of the vector units."}
	user         = family{"process_info", "A process that has a queue on the GPU, with its Slurm job and its pod."}
	hardwarePeak = family{"hardware_bandwidth_bytes_per_second", "The product's nominal memory bandwidth."}
	powerCap     = family{"power_cap_watts", "The board's power cap, when the recording began."}

	healthy = family{"gpu_healthy", "1 unless the GPU has failed, or its figures are in doubt."}
	health  = family{"gpu_health", "1 for the GPU's state of health, and 0 for the others."}
	finding = family{"finding", "A reason for doubt: a fault that holds now, or a warning once given. See /healthz."}
	running = family{"kernel_running_seconds", "How long the oldest unfinished kernel has been running, at least."}
)

// totals are the metrics whose integrals over time mean something.
var totals = map[string]family{
	"read_bytes":   {"read_bytes_total", "Bytes read from memory by the L2 cache."},
	"write_bytes":  {"write_bytes_total", "Bytes written to memory by the L2 cache."},
	"gpu_busy":     {"busy_seconds_total", "Time in which the command processor had work."},
	"mfma_util":    {"matrix_busy_seconds_total", "Time in which the matrix units worked, as a mean over them."},
	"valu_util":    {"vector_busy_seconds_total", "Time in which the vector units worked, as a mean over them."},
	"occupancy":    {"occupied_seconds_total", "Time in which a wave slot was taken, as a mean over the slots."},
	"shader_clock": {"shader_cycles_total", "Cycles of the shader clock."},

	"energy":               {"energy_joules_total", "Energy of the board. A partition has an even part."},
	"power_throttled":      {"power_throttled_seconds_total", "Time in which the power cap held the clock down."},
	"thermal_throttled":    {"thermal_throttled_seconds_total", "Time in which heat held the clock down."},
	"xgmi_read_bandwidth":  {"xgmi_read_bytes_total", "Bytes read over xGMI. A partition has an even part."},
	"xgmi_write_bandwidth": {"xgmi_write_bytes_total", "Bytes written over xGMI. A partition has an even part."},
}

const inABurst = ", in the busiest 256 us of the last minute."

var peaks = map[string]family{
	"read_bandwidth":   {"peak_read_bytes_per_second", "Reads from memory" + inABurst},
	"write_bandwidth":  {"peak_write_bytes_per_second", "Writes to memory" + inABurst},
	"memory_bandwidth": {"peak_memory_bytes_per_second", "Reads and writes together" + inABurst},
	"mfma_util":        {"peak_matrix_busy_ratio", "Use of the matrix units" + inABurst},
	"valu_util":        {"peak_vector_busy_ratio", "Use of the vector units" + inABurst},
}

type collector Source

// Describe names nothing, because the series depend on the counters and the kernels.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := c.Snapshot()
	labelled := func(labels prometheus.Labels) emitter {
		labels["hostname"], labels["job_id"] = text.Line(c.Host), text.Line(c.Job)
		if s.Simulated {
			labels["simulated"] = "true"
		}
		maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
		return emitter{out, labels}
	}
	whole := labelled(prometheus.Labels{})
	whole.findings(s, func(f live.Finding) bool { return len(f.GPUs) == 0 })
	whole.running(s, func(r live.Running) bool { return r.GPU == nil })
	for i := range s.GPUs {
		g := &s.GPUs[i]
		e := labelled(prometheus.Labels{
			"gpu": strconv.Itoa(g.Index), "gpu_uuid": g.Device.UUID, "pci_bus_id": g.Device.PCI, "card_model": g.Model,
		})
		e.gpu(g)
		e.health(g.Health)
		e.findings(s, func(f live.Finding) bool { return slices.Contains(f.GPUs, g.Index) })
		e.running(s, func(r live.Running) bool { return r.On(g.Index) })
	}
}

func (e emitter) health(is live.Health) {
	number := map[bool]float64{true: 1}
	e.emit(healthy, number[is.Sound()])
	for _, state := range live.Healths {
		e.emit(health, number[state == is], "state", string(state))
	}
}

// findings sends one series for each code among the findings that are chosen.
func (e emitter) findings(s *live.Snapshot, chosen func(live.Finding) bool) {
	sent := map[string]bool{}
	for _, f := range s.Findings {
		if !chosen(f) || sent[f.Code] {
			continue
		}
		sent[f.Code] = true
		kind := "warning"
		if f.Fault {
			kind = "fault"
		}
		e.emit(finding, 1, "code", f.Code, "kind", kind)
	}
}

// running sends the oldest of the running kernels that are chosen.
func (e emitter) running(s *live.Snapshot, chosen func(live.Running) bool) {
	if i := slices.IndexFunc(s.Running, chosen); i >= 0 {
		e.emit(running, float64(s.Running[i].Ns)/1e9, "kernel", s.Running[i].Name)
	}
}

// emitter sends the series of one GPU.
type emitter struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

// emit takes further labels as names and values by turns.
func (e emitter) emit(f family, value float64, more ...string) {
	labels := maps.Clone(e.labels)
	for i := 0; i < len(more); i += 2 {
		labels[more[i]] = more[i+1]
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(f.name, "_total") {
		kind = prometheus.CounterValue
	}
	desc := prometheus.NewDesc("rocspm_"+f.name, f.help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	e.out <- metric
}

func (e emitter) gpu(g *live.GPU) {
	t := &g.Totals
	e.emit(sampled, t.Seconds)
	e.emit(samples, float64(t.Samples))
	e.emit(lost, float64(t.LostSamples))
	if g.PeakBandwidth > 0 {
		e.emit(hardwarePeak, g.PeakBandwidth)
	}
	if g.PowerCap > 0 {
		e.emit(powerCap, g.PowerCap)
	}
	for kind, seconds := range t.KindSeconds {
		e.emit(limit, seconds, "limit", kind)
	}
	for name, amount := range t.Metrics {
		e.total(name, amount)
	}
	for name, amount := range t.Counters {
		e.emit(events, amount.Sum, "counter", name)
		e.emit(eventTime, amount.Seconds, "counter", name)
	}
	for name, usage := range t.Kernels {
		e.emit(kernelTime, float64(usage.Ns)/1e9, "kernel", name)
		e.emit(kernelCalls, float64(usage.Calls), "kernel", name)
	}
	for name, v := range g.Metrics {
		e.emit(present, v, "metric", name)
	}
	for _, p := range g.Users {
		e.emit(user, 1, "pid", strconv.Itoa(p.PID), "process", text.Line(p.Name), "user", text.Line(p.User),
			"slurm_job_id", p.SlurmJob, "pod_uid", p.Pod)
	}
	for name, how := range g.Approximate {
		e.emit(approximate, 1, "metric", name, "how", how)
	}
	for name, f := range peaks {
		if v, ok := g.Peaks[name]; ok {
			e.emit(f, v)
		}
	}
}

func (e emitter) total(name string, amount live.Amount) {
	f, plain := totals[name]
	unit, precision, _ := strings.Cut(name, "_flops_")
	switch {
	case plain:
		e.emit(f, amount.Sum)
	case unit == "matrix" && precision != "":
		e.emit(matrixOps, amount.Sum, "precision", precision)
	case unit == "vector" && precision != "":
		e.emit(vectorOps, amount.Sum, "precision", precision)
	default:
		return
	}
	e.emit(metricTime, amount.Seconds, "metric", name)
}
