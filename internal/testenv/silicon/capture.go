package silicon

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// The H100's size and peaks.
const (
	CUs                = 132
	PeakHz             = 1.98e9
	PeakBytesPerSecond = 3.352e12
)

// counters says which of Recording.Counts each counter is a multiple of.
var counters = []struct {
	name, from string
	factor     float64
}{
	{"SQ_CYCLES", "cycles", 1}, {"CPF_CPF_STAT_BUSY", "busy", 1}, {"SQ_BUSY_CU_CYCLES", "active", CUs},
	{"SQ_WAVE_CYCLES", "occupied", 8 * CUs}, {"SQ_ACTIVE_INST_VALU", "issue", CUs},
	{"SQ_VALU_MFMA_BUSY_CYCLES", "tensor", 4 * CUs}, {"TCC_EA0_RDREQ", "read", 1.0 / 64}, {"TCC_BUBBLE", "read", 0},
	{"TCC_EA0_WRREQ", "write", 1.0 / 64}, {"TCC_EA0_WRREQ_64B", "write", 1.0 / 64}, {"SQ_WAIT_ANY", "cycles", 0},
	{"SQ_LDS_IDX_ACTIVE", "cycles", 0}, {"SQ_LDS_BANK_CONFLICT", "cycles", 0}, {"TA_TA_BUSY", "cycles", 0},
}

// Header describes one XCC with a 32-bit column for each counter, so that nothing saturates. A tick is a nanosecond.
func (r *Recording) Header() *capture.Header {
	stream := capture.Stream{Interval: int(math.Round(r.sampleNs() * PeakHz / 1e9)), SegmentSize: 128}
	for i, c := range counters {
		block, _, _ := strings.Cut(c.name, "_")
		stream.Columns = append(stream.Columns, capture.Column{
			Name: c.name + "_i0", Counter: c.name, Block: block, SE: -1, Offset: 64 + 2*i, Bits: 32,
		})
	}
	return &capture.Header{
		Version: "test", Host: "h100", StartNs: r.Edges[0], Streams: []capture.Stream{stream},
		Devices: []capture.Device{{
			Product: "h100", Target: "gfx942", Node: 1, XCCs: 1, SEs: 1, CUs: CUs, ClockHz: PeakHz,
			Bandwidth: PeakBytesPerSecond, TickHz: 1e9,
		}},
	}
}

// Samples returns the records of the samples, which Header describes.
func (r *Recording) Samples() (records []capture.Record) {
	const recordRows = 256
	stream, rows := &r.Header().Streams[0], len(r.Edges)-1
	for first := 0; first < rows; first += recordRows {
		edges := r.Edges[first : min(first+recordRows, rows)+1]
		begin, end := edges[0], edges[len(edges)-1]
		s := &capture.Samples{
			Count: len(edges) - 1, StartTicks: uint64(begin), Data: make([]byte, (len(edges)-1)*stream.SegmentSize),
			Earlier: capture.ClockPair{Ticks: uint64(begin), Ns: begin},
			Later:   capture.ClockPair{Ticks: uint64(end), Ns: end},
		}
		for row, ns := range edges[1:] {
			le.PutUint64(s.Data[row*stream.SegmentSize:], uint64(ns))
		}
		for i, c := range counters {
			for row, count := range r.Counts[c.from][first:][:s.Count] {
				capturetest.Set(s, row, &stream.Columns[i], uint32(math.Round(c.factor*count)))
			}
		}
		records = append(records, s)
	}
	return records
}

// WriteCapture writes the samples, with a trace as the capture's own events, and returns the path of the file.
func (r *Recording) WriteCapture(t testing.TB, trace *capture.Trace) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "h100.spm")
	if err := r.Save(path, trace); err != nil {
		t.Fatal(err)
	}
	return path
}

// Save is WriteCapture for a path of the caller's.
func (r *Recording) Save(path string, trace *capture.Trace) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w, err := capture.NewWriter(file, r.Header(), capture.WriterOptions{})
	if err == nil {
		records := append(r.Samples(), trace, &capture.End{Ns: r.Edges[len(r.Edges)-1], Complete: true})
		err = errors.Join(w.Write(records...), w.Close())
	}
	return errors.Join(err, file.Close())
}
