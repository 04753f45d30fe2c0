// Package live follows a recording while it runs. It decodes the samples once, for the closing summary, the
// triggers and any number of viewers.
//
// A Monitor passes the records to an analysis.Analyser, and keeps running totals and the sums of the last
// second from that analyser's bins. Each Tick publishes them as a Snapshot, which is never changed afterwards.
// Viewers such as top and Prometheus only read the latest snapshot, so none can hold the recording up.
// The samples are checked as they come, and those that would give false figures are left out (health.go).
// Triggers have bins of their own, because the user chooses their width.
package live

import (
	"cmp"
	"slices"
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
	// Status, if it is set before the first record, is called at each Tick.
	Status func() Status
	// Endless says that nobody will ask for the Result, so the readings of the past need not be kept.
	Endless bool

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
		switch r := record.(type) {
		case *capture.Trace:
			m.addKernels(r.Kernels)
		case *capture.Clock:
			m.gpus[r.GPU].check.addClock(r.Ns)
		case *capture.Span:
			m.addSpan(r)
		}
		if m.trigger != nil {
			if err := m.trigger.binner.Record(record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Monitor) addSpan(s *capture.Span) {
	gpu := m.header.Streams[s.Stream].GPU
	check := &m.gpus[gpu].check
	// A GPU that has just been taken up again may have lost its profiler lock. Its samples come before the next tick.
	if check.addSpan(s); s.Begin && check.status.Health != "" {
		check.status.CountingOff = m.Status().GPUs[gpu].CountingOff
	}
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
	// Bins are given out in order, so one sample from the future would leave no place for those that follow it.
	if gpu := m.header.Streams[b.Stream].GPU; m.gpus[gpu].check.addBatch(b) {
		return m.Analyser.Write(&capture.Note{GPU: gpu, Code: flaws[flawTimes].code, Warning: true,
			Text: "Some samples are left out, because their timestamps lie in the future. " + selfTest})
	}
	if m.trigger != nil {
		if err := m.trigger.binner.Add(piece); err != nil {
			return err
		}
	}
	return m.Analyser.Add(b, piece)
}

// Tick makes a new Snapshot, as of a CLOCK_BOOTTIME. Call it several times a second.
func (m *Monitor) Tick(nowNs int64) {
	var status Status
	if m.Status != nil {
		status = m.Status()
	}
	s := &Snapshot{AtNs: nowNs, Simulated: m.header.Simulated, Running: m.running(status.Running, nowNs)}
	findings := m.recorderFindings(status)
	for _, device := range m.header.Devices {
		soFar := progress{kindNs: m.KindTimes(device.Index)}
		for _, xcc := range m.summary.XCCs {
			if xcc.GPU == device.Index {
				soFar.samples += xcc.Samples
				soFar.lost += xcc.LostSamples
			}
		}
		gpu, own := m.gpus[device.Index].tick(nowNs, soFar, status.GPUs[device.Index])
		m.addSensed(&gpu, nowNs)
		s.GPUs, findings = append(s.GPUs, gpu), append(findings, own...)
	}
	s.setFindings(findings)
	m.latest.Store(s)
}

// recorderFindings returns the faults of the outputs, and the warnings that the recorder has given.
func (m *Monitor) recorderFindings(status Status) (findings []Finding) {
	for _, fault := range status.Faults {
		findings = append(findings, Finding{Code: fault.Code, Text: fault.Text, Fault: true, Told: true})
	}
	for _, note := range m.summary.Notes {
		// A GPU's status says whether these still hold.
		passing := m.Status != nil && (note.Code == capture.NoteDeviceFailed || note.Code == capture.NoteCountingOff)
		if !note.Warning || passing {
			continue
		}
		f := Finding{Code: note.Code, Text: analysis.OneLine(note.Text), Told: true}
		if note.GPU >= 0 {
			f.GPUs = []int{note.GPU}
		}
		findings = append(findings, f)
	}
	return findings
}

func (m *Monitor) running(dispatches []Dispatch, nowNs int64) []Running {
	all := []Running{}
	for _, d := range dispatches {
		r := Running{PID: d.PID, Name: m.names.of(d.Name), Ns: max(nowNs-d.SinceNs, 0)}
		if d.GPU >= 0 {
			r.GPU = &d.GPU
		}
		all = append(all, r)
	}
	slices.SortStableFunc(all, func(a, b Running) int { return cmp.Compare(b.Ns, a.Ns) })
	return all
}

// Snapshot returns the latest, which must not be changed. If Tick is overdue, as while the ring waits
// for a snapshot, nothing is known of the present.
func (m *Monitor) Snapshot(nowNs int64) *Snapshot {
	s := m.latest.Load()
	if nowNs-s.AtNs < int64(2*Present) {
		return s
	}
	stale := *s
	stale.GPUs, stale.Running = nil, []Running{}
	for _, g := range s.GPUs {
		if g.Now, g.Users = NewNow(), []capture.Process{}; g.Health == OK || g.Health == Degraded {
			g.Health = Untrusted
		}
		stale.GPUs = append(stale.GPUs, g)
	}
	stale.setFindings(append(slices.Clone(s.Findings), Finding{Code: "stale", Fault: true,
		Text: "The live figures are not being renewed: the recorder is short of CPU time, or an output holds it up."}))
	return &stale
}
