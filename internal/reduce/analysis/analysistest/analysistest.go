// Package analysistest makes up recordings of an MI300X whose right answers are known.
package analysistest

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/report"
)

// The made-up GPU samples every 8400 cycles of 2.1 GHz.
const (
	Period    = 4 * time.Microsecond
	StartNs   = 1<<53 + 1
	Bandwidth = 5.3e12
	cycles    = 8400
	channels  = 16
	engines   = 4
	cusEach   = 9.5 // of a shader engine
	perRecord = 500
)

// Overview is enough counters to judge any moment.
var Overview = strings.Fields(`SQ_CYCLES CPF_CPF_STAT_BUSY SQ_WAVE_CYCLES SQ_ACTIVE_INST_VALU SQ_VALU_MFMA_BUSY_CYCLES
	SQ_INSTS_VALU_MFMA_MOPS_F16 TCC_EA0_RDREQ TCC_BUBBLE TCC_EA0_WRREQ TCC_EA0_WRREQ_64B`)

// Load is what a GPU does, as shares of its peaks. The zero Load is idle.
type Load struct{ Read, Write, MFMA, VALU, L2Hit float64 }

// Place is a hardware instance at the beginning of a sample.
type Place struct {
	GPU, XCC, Instance int
	At                 time.Duration
}

// Recording describes one. Zero counts stand for one GPU, eight XCCs and Overview.
type Recording struct {
	GPUs, XCCs int
	Counters   []string
	Length     time.Duration
	Load       func(Place) Load
	Trace      capture.Trace
}

// Steady returns a Load function that never changes.
func Steady(l Load) func(Place) Load { return func(Place) Load { return l } }

// count is what one instance of a counter counts in a sample.
func (l Load) count(counter string) float64 {
	const channelBytes = Bandwidth * 4e-6 / (8 * channels)
	busy := 0.0
	if l != (Load{}) {
		busy = cycles
	}
	switch counter {
	case "SQ_CYCLES":
		return cycles
	case "CPF_CPF_STAT_BUSY":
		return busy
	case "SQ_WAVE_CYCLES": // half of 32 waves, in units of four cycles
		return busy * cusEach * 4
	case "SQ_ACTIVE_INST_VALU":
		return l.VALU * cycles * cusEach
	case "SQ_VALU_MFMA_BUSY_CYCLES", "SQ_INSTS_VALU_MFMA_MOPS_F16":
		return l.MFMA * cycles * cusEach * 4
	case "TCC_EA0_RDREQ", "TCC_BUBBLE", "TCC_MISS":
		return l.Read * channelBytes / 128
	case "TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B":
		return l.Write * channelBytes / 64
	case "TCC_HIT":
		return l.Read * channelBytes / 128 * l.L2Hit / (1 - l.L2Hit)
	}
	return 0
}

func (r *Recording) header() *capture.Header {
	r.GPUs = max(r.GPUs, 1)
	if r.XCCs == 0 {
		r.XCCs = 8
	}
	if r.Counters == nil {
		r.Counters = Overview
	}
	stream := capture.Stream{Interval: cycles, SegmentSize: 64}
	for _, name := range r.Counters {
		block, _, _ := strings.Cut(name, "_")
		for i := range max(map[string]int{"SQ": engines, "TCC": channels}[block], 1) {
			c := capture.Column{
				Name: fmt.Sprint(name, "_i", i), Counter: name, Block: block, SE: -1, Instance: i, Bits: 16,
				Offset: stream.SegmentSize + 2*i,
			}
			if block == "SQ" {
				c.Bits, c.MaxPerCycle = 32, 100
			}
			stream.Columns = append(stream.Columns, c)
		}
		stream.SegmentSize += 64
	}
	h := &capture.Header{Version: "test", Host: "node", Simulated: true, StartNs: StartNs}
	for gpu := range r.GPUs {
		h.Devices = append(h.Devices, capture.Device{
			Index: gpu, Product: "mi300x", Target: "gfx942", XCCs: r.XCCs, SEs: engines, CUs: 38 * r.XCCs,
			ClockHz: 2.1e9, Bandwidth: Bandwidth * float64(r.XCCs) / 8, TickHz: 1e8,
		})
		stream.GPU = gpu
		h.Streams = append(h.Streams, stream)
	}
	return h
}

// Ticks returns the timestamp of a time since the start.
func Ticks(at time.Duration) uint64 { return 1<<40 + uint64(at/10) }

// Make returns the recording: raw samples, 2 ms of each XCC in turn, then its trace and its end.
func (r Recording) Make() (*capture.Header, []capture.Record) {
	h := r.header()
	var records []capture.Record
	columns := len(h.Streams[0].Columns)
	carried := make([]float64, r.GPUs*r.XCCs*columns) // fractions of counts
	for from := time.Duration(0); from < r.Length; from += perRecord * Period {
		for lane := range r.GPUs * r.XCCs {
			records = append(records, r.samples(h, Place{GPU: lane / r.XCCs, XCC: lane % r.XCCs, At: from},
				carried[lane*columns:]))
		}
	}
	return h, append(records, &r.Trace, &capture.End{Ns: StartNs + int64(r.Length), Complete: true})
}

func (r *Recording) samples(h *capture.Header, p Place, carried []float64) *capture.Samples {
	stream := &h.Streams[p.GPU]
	s := &capture.Samples{
		Stream: p.GPU, XCC: p.XCC, Count: min(perRecord, int((r.Length-p.At)/Period)), StartTicks: Ticks(p.At),
		Earlier: capture.ClockPair{Ticks: Ticks(0), Ns: StartNs},
		Later:   capture.ClockPair{Ticks: Ticks(time.Second), Ns: StartNs + 1e9},
	}
	s.Data = make([]byte, s.Count*stream.SegmentSize)
	var loads [channels]Load
	for row := range s.Count {
		for p.Instance = 0; p.Instance < channels; p.Instance++ {
			loads[p.Instance] = r.Load(p)
		}
		for i := range stream.Columns {
			c := &stream.Columns[i]
			carried[i] += loads[c.Instance].count(c.Counter)
			whole := uint32(carried[i])
			carried[i] -= float64(whole)
			capturetest.Set(s, row, c, whole)
		}
		p.At += Period
		binary.LittleEndian.PutUint64(s.Data[row*stream.SegmentSize:], Ticks(p.At))
	}
	return s
}

// Lose removes the samples of an XCC of the first GPU between two multiples of 2 ms, and marks the gap.
func Lose(records []capture.Record, xcc int, from, to time.Duration) (kept []capture.Record) {
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok && s.Stream == 0 && s.XCC == xcc && s.StartTicks >= Ticks(from) {
			if s.StartTicks < Ticks(to) {
				continue
			} else if s.StartTicks == Ticks(to) {
				s.Gaps = []capture.Gap{{Missing: int64((to - from) / Period), StartTicks: s.StartTicks}}
			}
		}
		kept = append(kept, record)
	}
	return kept
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Analyse reads records as report reads a capture, with their kernels and ranges.
func Analyse(t testing.TB, h *capture.Header, records []capture.Record, o analysis.Options) *analysis.Capture {
	t.Helper()
	open := func() (capture.Source, error) { return &source{h, records}, nil }
	o.Overview, o.Events.MaxSpans = true, 40_000
	in := analysis.Input{Name: "made-up.spm", Source: &source{h, records}, Reopen: open}
	c, err := analysis.Read(t.Context(), in, o)
	must(t, err)
	return c
}

// Live is what follows a recording as it runs: an analysis.Analyser or a live.Monitor.
type Live interface {
	Write(records ...capture.Record) error
	Add(*capture.Batch, *bins.Piece) error
}

// Feed gives records to what follows a recording, and decodes the samples for it, as a recorder does.
func Feed(t testing.TB, to Live, h *capture.Header, records ...capture.Record) {
	t.Helper()
	decoder := bins.NewDecoder(h, capture.Window{})
	for _, record := range records {
		must(t, to.Write(record))
		if s, ok := record.(*capture.Samples); ok {
			must(t, decoder.Decode(s, to.Add))
		}
	}
}

// source is records that can be read again, as those of a file can.
type source struct {
	header  *capture.Header
	records []capture.Record
}

func (s *source) Header() *capture.Header { return s.header }
func (s *source) Defer() bool             { return true }
func (s *source) Close() error            { return nil }

func (s *source) Next() (capture.Record, error) {
	if len(s.records) == 0 {
		return nil, io.EOF
	}
	next := s.records[0]
	s.records = s.records[1:]
	return next, nil
}

// Report makes a recording and reports on it.
func (r Recording) Report(t testing.TB) *report.Report {
	t.Helper()
	h, records := r.Make()
	return report.New(Analyse(t, h, records, analysis.Options{}))
}

// Save writes records to a capture file in a temporary folder.
func Save(t testing.TB, name string, h *capture.Header, records []capture.Record) string {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	must(t, err)
	defer file.Close()
	w, err := capture.NewWriter(file, h, capture.WriterOptions{})
	must(t, err)
	must(t, w.Write(records...))
	must(t, w.Close())
	return file.Name()
}
