package sim

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/pm4"
)

func submit(t testing.TB, d *Device, stream pm4.Stream) error {
	t.Helper()
	dwords, err := stream.Encode()
	if err != nil {
		t.Fatal(err)
	}
	memory, address, _ := d.Alloc(4 * len(dwords))
	_, _ = binary.Encode(memory, binary.LittleEndian, dwords)
	return d.Submit(aqlprofile.Packet(address, len(dwords)), time.Second)
}

func plan(t testing.TB, model, names string, o aqlprofile.Options) *aqlprofile.Layout {
	t.Helper()
	product, _ := counters.Lookup(model)
	events, err := product.Events(names)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := aqlprofile.Plan(product, events, o)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

// totals runs a workload for 4 ms, and returns the sum of each column and counter in the first XCC.
func totals(t *testing.T, layout *aqlprofile.Layout, workload string) map[string]float64 {
	t.Helper()
	_, xccs := play(t, Config{Workload: workload}, layout, 4*ms)
	// The first sample is a mixture, as the kernel ramps up, so each of its counts is rounded by itself.
	return sumColumns(layout, xccs[0][layout.SegmentSize():])
}

func value(segment []byte, c aqlprofile.Column) float64 {
	v := float64(binary.LittleEndian.Uint16(segment[c.Offset:]))
	if c.Bits == 32 {
		v += 65536 * float64(binary.LittleEndian.Uint16(segment[c.Offset+32:]))
	}
	return v
}

func sumColumns(layout *aqlprofile.Layout, samples []byte) map[string]float64 {
	sums := map[string]float64{}
	for segment := range slices.Chunk(samples, layout.SegmentSize()) {
		for _, c := range layout.Columns() {
			sums[c.Name] += value(segment, c)
			sums["all "+c.Counter.Name] += value(segment, c)
		}
	}
	return sums
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got/want-1) < 0.03) {
		t.Errorf("%s is %.4g, want %.4g", what, got, want)
	}
}

// The read formulas are AMD's, and differ by target.
func TestCopyMovesItsShareOfThePeak(t *testing.T) {
	for model, read := range map[string]map[string]float64{
		"mi210":  {"TCC_EA_RDREQ": 64, "TCC_EA_RDREQ_32B": -32},
		"mi300x": {"TCC_EA0_RDREQ": 64, "TCC_BUBBLE": 64, "TCC_EA0_RDREQ_32B": -32},
		"mi308x": {"TCC_EA0_RDREQ": 64, "TCC_BUBBLE": 64, "TCC_EA0_RDREQ_32B": -32},
		"mi350p": {"TCC_EA0_RDREQ_32B": 32, "TCC_EA0_RDREQ_64B": 64, "TCC_EA0_RDREQ_128B": 128},
		"mi355x": {"TCC_EA0_RDREQ_32B": 32, "TCC_EA0_RDREQ_64B": 64, "TCC_EA0_RDREQ_128B": 128},
	} {
		layout := plan(t, model, strings.Join(slices.Collect(maps.Keys(read)), " "), aqlprofile.Options{})
		sums, bytes := totals(t, layout, "copy"), 0.0
		for name, weight := range read {
			bytes += weight * sums["all "+name] * float64(layout.Product.XCCs)
		}
		near(t, model, bytes/4e-3, 0.38*layout.Product.Bandwidth)
	}
}

func TestGemmCountersAgree(t *testing.T) {
	const names = "SQ_CYCLES SQ_VALU_MFMA_BUSY_CYCLES TCC_HIT TCC_MISS TCC_REQ TA_TA_BUSY CPF_CPF_STAT_BUSY"
	sums := totals(t, plan(t, "mi300x", names, aqlprofile.Options{}), "gemm")
	cycles := sums["SQ_CYCLES_se0"]
	near(t, "the clock", cycles/4e-3, 0.86*2.1e9)
	near(t, "busy cycles", sums["CPF_CPF_STAT_BUSY"], cycles)
	near(t, "MFMA utilisation", sums["all SQ_VALU_MFMA_BUSY_CYCLES"]/(4*cycles*38), 0.72)
	near(t, "the hit rate", sums["all TCC_HIT"]/sums["all TCC_REQ"], 0.82)
	if sums["all TCC_HIT"]+sums["all TCC_MISS"] != sums["all TCC_REQ"] ||
		sums["TA_TA_BUSY_se1_i9"] == 0 || sums["TA_TA_BUSY_se2_i9"] != 0 {
		t.Errorf("hits and misses are not the requests, or the wrong CUs are harvested: %v", sums)
	}
}

func TestWhatWouldHangAGPUIsAnError(t *testing.T) {
	layout := plan(t, "mi300x", "TCC_HIT", aqlprofile.Options{})
	without := func(reg pm4.Register) pm4.Stream {
		return slices.DeleteFunc(layout.Start(), func(p pm4.Packet) bool {
			set, ok := p.(pm4.SetRegister)
			return ok && set.Register == reg
		})
	}
	for want, stream := range map[string]pm4.Stream{
		"a reset":       {pm4.SetRegister{Register: 0xD808}},
		"counter clock": without(0xDCBF),
		"interval":      without(0xDC80),
		"timestamp":     without(0xDC84),
		"page fault":    {pm4.CopyClock{Address: 8}},
	} {
		d := New(Config{Product: layout.Product})
		_, _ = d.Acquire(), d.Swap(make([]byte, 1<<16))
		if err := submit(t, d, stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
	if err := submit(t, New(Config{Product: layout.Product}), layout.Start()); err == nil {
		t.Error("started before the driver had a buffer")
	}
}

func TestASecondStartNeedsAReset(t *testing.T) {
	layout := plan(t, "mi300x", "TCC_HIT", aqlprofile.Options{})
	d := New(Config{Product: layout.Product})
	for range 2 {
		_, _ = d.Acquire(), d.Swap(make([]byte, 1<<16))
		if err := submit(t, d, slices.Concat(layout.Start(), layout.Stop())); err != nil {
			t.Fatal(err)
		}
	}
	if err := submit(t, d, layout.Start()); err == nil || !strings.Contains(err.Error(), "no reset") {
		t.Errorf("got %v", err)
	}
}
