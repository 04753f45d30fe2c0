package capture_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// flight is a made-up flight recording of two GPUs: a list of deliveries, with a pause among them.
type flight struct {
	header *capture.Header
	steps  [][]capture.Record
	ends   []int64 // of each step's samples
}

const flightSteps, pausedStep = 12, 6

func newFlight() *flight {
	f := &flight{header: capturetest.Header(2, 2, 1, 0)}
	f.header.CommandLine = []string{"rocspm", "record", "--ring=1s"}
	var series []*capturetest.Series
	for lane := range 4 {
		series = append(series, capturetest.NewSeries(f.header, lane/2, lane%2))
	}
	begin := f.header.StartNs
	for step := range flightSteps {
		var records []capture.Record
		var end int64
		for _, s := range series {
			samples := s.Next(50, nil)
			records, end = append(records, samples), max(end, capturetest.Ns(samples.LastTicks()))
		}
		records = append(records, &capture.Trace{
			Kernels: []capture.Kernel{{Name: "k", BeginNs: begin, EndNs: end}},
			Markers: []capture.Marker{{Name: "step", Kind: capture.ThreadRange, BeginNs: begin, EndNs: end}},
		})
		switch step {
		case pausedStep:
			records = nil
		case pausedStep - 1:
			records = append(records, spans(false, end)...)
		case pausedStep + 1:
			records = append(spans(true, begin), records...)
		case flightSteps - 1:
			records = append(records, f.longRange(end))
		}
		f.steps, f.ends, begin = append(f.steps, records), append(f.ends, end), end
	}
	return f
}

func spans(begin bool, ns int64) []capture.Record {
	return []capture.Record{&capture.Span{Begin: begin, Ns: ns}, &capture.Span{Stream: 1, Begin: begin, Ns: ns}}
}

// longRange is open from the start until the last step.
func (f *flight) longRange(end int64) *capture.Trace {
	return &capture.Trace{
		Markers: []capture.Marker{{Name: "long", Kind: capture.ProcessRange, BeginNs: f.header.StartNs, EndNs: end}},
	}
}

// snapshot frames some steps, as the recorder does. Neither end may touch the pause.
func (f *flight) snapshot(t *testing.T, from, to int) []byte {
	h, end := *f.header, f.ends[to-1]
	if from > 0 {
		h.StartNs = f.ends[from-1] - 500 // where the slowest XCC had come to
	}
	records := slices.Concat(spans(true, h.StartNs), slices.Concat(f.steps[from:to]...))
	if to < flightSteps {
		records = append(records, f.longRange(end))
	}
	records = append(append(records, spans(false, end)...), &capture.End{Ns: end, Complete: true})
	var file bytes.Buffer
	w, err := capture.NewWriter(&file, &h, capture.WriterOptions{Workers: 1})
	if err == nil {
		err = errors.Join(w.Write(records...), w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// tally is what a recording holds.
type tally struct {
	samples, kernels, steps int
	longEnds                []int64
	complete                bool
}

// readJoined also checks that samples lie inside spans, and that those of each XCC are in order.
func readJoined(t *testing.T, files ...[]byte) (got tally, err error) {
	var parts []capture.Source
	for _, file := range files {
		r, err := capture.NewReader(bytes.NewReader(file), "part")
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, r)
	}
	var open [2]bool
	var ticks [2][2]uint64
	summary, err := capture.Copy(t.Context(), capture.Visitor(func(record capture.Record) error {
		switch r := record.(type) {
		case *capture.Span:
			if open[r.Stream] == r.Begin {
				t.Errorf("the span %+v repeats", r)
			}
			open[r.Stream] = r.Begin
		case *capture.Samples:
			if !open[r.Stream] || r.StartTicks < ticks[r.Stream][r.XCC] {
				t.Errorf("samples at %d are outside a span, or out of order", r.StartTicks)
			}
			ticks[r.Stream][r.XCC] = r.LastTicks()
		case *capture.Trace:
			for _, m := range r.Markers {
				if m.Name == "long" {
					got.longEnds = append(got.longEnds, m.EndNs)
				} else {
					got.steps++
				}
			}
		}
		return nil
	}), capture.Join(parts...), nil)
	got.samples, got.kernels, got.complete = int(summary.Samples), int(summary.Kernels), summary.Complete()
	return got, err
}

func TestJoinedSnapshotsHoldEverythingOnce(t *testing.T) {
	f := newFlight()
	edges := []int{0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		// A later snapshot neither begins nor ends before an earlier one.
		var files [][]byte
		held := map[int]bool{}
		from, to := 0, 0
		for range 2 + random.IntN(3) {
			from = min(from+random.IntN(4), len(edges)-2)
			to = min(max(to, from+1)+random.IntN(3), len(edges)-1)
			files = append(files, f.snapshot(t, edges[from], edges[to]))
			for step := edges[from]; step < edges[to]; step++ {
				held[step] = true
			}
		}
		again := files[random.IntN(len(files))]
		files = append(files, again[:len(again)-random.IntN(2)*random.IntN(len(again)/3)]) // a copy, maybe cut
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		delete(held, pausedStep)

		want := tally{200 * len(held), len(held), len(held), []int64{f.ends[edges[to]-1]}, true}
		if got, err := readJoined(t, files...); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, %v; want %+v", seed, got, err, want)
		}
	}
}

func TestJoinGoesOnAfterADamagedPart(t *testing.T) {
	f := newFlight()
	first := f.snapshot(t, 0, 4)
	first[len(first)-30] ^= 1
	got, err := readJoined(t, first, f.snapshot(t, 2, 5))
	if !errors.Is(err, capture.ErrDamaged) || got.samples != 1000 {
		t.Errorf("%d samples, %v", got.samples, err)
	}
}

func TestOnlyAFlightRecordingHasSeveralStarts(t *testing.T) {
	// stored returns two captures that differ in their start, as a reader finds them.
	stored := func(flight bool, commandLine, application string) (headers [2]*capture.Header) {
		for i := range headers {
			h := capturetest.Header(1, 1, 1, 0)
			h.Flight, h.StartNs = flight, h.StartNs+int64(i)
			h.CommandLine, h.Application = strings.Fields(commandLine), strings.Fields(application)
			var file bytes.Buffer
			w, err := capture.NewWriter(&file, h, capture.WriterOptions{})
			if err != nil || w.Close() != nil {
				t.Fatal(err)
			}
			r, err := capture.NewReader(&file, "")
			if err != nil {
				t.Fatal(err)
			}
			headers[i] = r.Header()
		}
		return headers
	}
	for _, c := range []struct {
		flight                   bool
		commandLine, application string
		same                     bool
	}{
		{false, "rocspm record", "", false},
		{true, "python notebook.py", "", true},
		{false, "rocspm record --ring=1s", "", true}, // as earlier releases wrote it
		{false, "rocspm record --ring 1s -- app", "app", true},
		{false, "rocspm record -- allreduce --ring", "allreduce --ring", false},
	} {
		h := stored(c.flight, c.commandLine, c.application)
		if capture.SameRecording(h[0], h[1]) != c.same {
			t.Errorf("%+v: the opposite", c)
		}
		if h[1].Host = "other"; capture.SameRecording(h[0], h[1]) {
			t.Errorf("%+v: the hosts are not told apart", c)
		}
	}
}
