// Package live follows a recording while it runs. It decodes the samples once, for the closing summary, the
// triggers and any number of viewers.
//
// A Monitor passes the records to an analysis.Analyser, and keeps running totals and the sums of the last
// second from that analyser's bins. Each Tick publishes them as a Snapshot, which is never changed afterwards.
// Viewers such as top and Prometheus only read the latest snapshot, so none can hold the recording up.
// Triggers have bins of their own, because the user chooses their width.
package live

import (
	"sync/atomic"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

const (
	// Present is the length of time that the figures in Now are of.
	Present = time.Second
	// PeakAge is how long a peak is remembered.
	PeakAge = time.Minute
)

// Monitor takes records through Write, and decoded samples through Add, as an analysis.Analyser does.
// Only Snapshot may be called while another method runs.
type Monitor struct {
	*analysis.Analyser
	header  *capture.Header
	summary *capture.Summary
	// trigger is nil if there are no conditions.
	trigger *trigger
	gpus    map[int]*gpuMonitor
	names   shortNames
	latest  atomic.Pointer[Snapshot]
}

// New returns a Monitor for a valid and final header.
func New(h *capture.Header, triggers Triggers) (*Monitor, error) {
	m := &Monitor{
		header: h, summary: capture.NewSummary(h), gpus: map[int]*gpuMonitor{}, names: shortNames{},
	}
	var err error
	for i := range h.Devices {
		if m.gpus[h.Devices[i].Index], err = newGPUMonitor(h, &h.Devices[i]); err != nil {
			return nil, err
		}
	}
	options := analysis.Options{
		Live: true, Blocks: func(b *bins.Block) { m.gpus[b.GPU].addBlock(b) },
	}
	if len(triggers.Conditions) > 0 {
		if m.trigger, err = newTrigger(h, triggers); err != nil {
			return nil, err
		}
	}
	if m.Analyser, err = analysis.New(h, options); err != nil {
		return nil, err
	}
	m.Tick(h.StartNs)
	return m, nil
}

// Write takes records that pass Header.Check.
func (m *Monitor) Write(records ...capture.Record) error {
	m.summary.Add(records...)
	for _, record := range records {
		if err := m.Analyser.Write(record); err != nil {
			return err
		}
		if trace, ok := record.(*capture.Trace); ok {
			m.addKernels(trace.Kernels)
		}
		if m.trigger != nil {
			if err := m.trigger.binner.Record(record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Monitor) addKernels(kernels []capture.Kernel) {
	for i := range kernels {
		if k := &kernels[i]; k.GPU >= 0 {
			name, call := m.names.of(k.Name), Usage{Calls: 1, Ns: k.EndNs - k.BeginNs}
			m.gpus[k.GPU].open.kernels.add(name, call)
		}
	}
}

// Add takes a batch and its piece, from a bins.Decoder without a window.
func (m *Monitor) Add(b *capture.Batch, piece *bins.Piece) error {
	if m.trigger != nil {
		if err := m.trigger.binner.Add(piece); err != nil {
			return err
		}
	}
	return m.Analyser.Add(b, piece)
}

// Tick makes a new Snapshot, as of a CLOCK_BOOTTIME. Call it several times a second.
func (m *Monitor) Tick(nowNs int64) {
	s := &Snapshot{AtNs: nowNs, Simulated: m.header.Simulated, Warnings: []string{}}
	for _, note := range m.summary.Notes {
		if note.Warning {
			s.Warnings = append(s.Warnings, analysis.OneLine(note.Text))
		}
	}
	for _, device := range m.header.Devices {
		soFar := progress{kindNs: m.KindTimes(device.Index)}
		for _, xcc := range m.summary.XCCs {
			if xcc.GPU == device.Index {
				soFar.samples += xcc.Samples
				soFar.lost += xcc.LostSamples
			}
		}
		s.GPUs = append(s.GPUs, m.gpus[device.Index].tick(nowNs, soFar))
		m.addSensed(&s.GPUs[len(s.GPUs)-1], nowNs)
		s.GPUs[len(s.GPUs)-1].Users = append([]capture.Process{}, m.Users(device.Index)...)
	}
	m.latest.Store(s)
}

// Snapshot returns the latest, which must not be changed. If Tick is overdue, as while the ring waits
// for a snapshot, nothing is known of the present.
func (m *Monitor) Snapshot(nowNs int64) *Snapshot {
	s := m.latest.Load()
	if nowNs-s.AtNs < int64(2*Present) {
		return s
	}
	stale := *s
	stale.GPUs = nil
	for _, g := range s.GPUs {
		g.Now = newNow()
		stale.GPUs = append(stale.GPUs, g)
	}
	return &stale
}
