package sim

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
)

const ms = int64(time.Millisecond)

// play runs a GPU for some time without a swap, and returns the samples of each XCC.
func play(t testing.TB, c Config, layout *aqlprofile.Layout, ns int64) (*Device, [][]byte) {
	t.Helper()
	now := int64(1e9)
	c.Product, c.Now = layout.Product, func() int64 { return now }
	d := New(c)
	const slice = 2 << 20
	buffer := make([]byte, layout.Product.XCCs*slice)
	_, _ = d.Acquire(), d.Swap(buffer)
	if err := submit(t, d, layout.Start()); err != nil {
		t.Fatal(err)
	}
	now += ns
	_ = d.Swap(make([]byte, len(buffer)))
	var xccs [][]byte
	for part := range slices.Chunk(buffer, slice) {
		xccs = append(xccs, part[headerSize:][:binary.LittleEndian.Uint32(part[4:])])
	}
	return d, xccs
}

// What a fault does to samples begins at their own time, however late the driver is asked for them.
func TestFaultsBeginOnTime(t *testing.T) {
	layout := plan(t, "mi300x-qpx", "SQ_CYCLES SQ_WAVE_CYCLES TA_TA_BUSY[9]", aqlprofile.Options{Interval: 2048})
	_, clean := play(t, Config{Workload: "copy"}, layout, 4*ms)
	size := layout.SegmentSize()
	for _, name := range strings.Fields("imbalance ghost-cu high-half wrong-clock wrong-cycles silent-xcc merge drop") {
		config := Config{Workload: "copy", Faults: []Fault{{Name: name, GPU: -1, After: 2 * time.Millisecond}}}
		_, got := play(t, config, layout, 4*ms)
		// The noise differs once a new kind of sample has been prepared, so values need only be alike.
		same := 0
		for same*size < len(got[1]) && alike(layout, got[1][same*size:], clean[1][same*size:]) {
			same++
		}
		late := map[string]int{"merge": 50, "drop": 1900}[name] // samples until they next strike
		if half := len(clean[1]) / size / 2; same < half-3 || same > half+3+late {
			t.Errorf("%s@2ms shows at sample %d of %d", name, same, 2*half)
		}
	}
}

func alike(layout *aqlprofile.Layout, a, b []byte) bool {
	differs := func(c aqlprofile.Column) bool { return value(a, c) > 1.4*value(b, c) || value(b, c) > 1.4*value(a, c) }
	return slices.Equal(a[:8], b[:8]) && !slices.ContainsFunc(layout.Columns(), differs)
}

func TestSlowLengthensTheKernelsThatBeginAfterItsTime(t *testing.T) {
	layout := plan(t, "mi300x-cpx", "SQ_CYCLES", aqlprofile.Options{Interval: 32768})
	usual, _ := play(t, Config{Workload: "decode"}, layout, 100*ms)
	faults := []Fault{{"slow", -1, 20 * time.Millisecond}}
	slowed, _ := play(t, Config{Workload: "decode", Faults: faults}, layout, 100*ms)
	want, got := usual.Trace(), slowed.Trace()
	if len(got.Dispatches) < 3000 || len(got.Ranges) < 40 {
		t.Fatalf("%d dispatches and %d ranges", len(got.Dispatches), len(got.Ranges))
	}
	for i, k := range got.Dispatches {
		length := want.Dispatches[i].EndNs - want.Dispatches[i].BeginNs
		if length < 3000 || length > 50_000 {
			t.Fatalf("%s takes %d ns", k.Name, length)
		}
		if k.BeginNs >= 1e9+20*ms {
			length += length / 2
		}
		if k.EndNs-k.BeginNs != length || k.LaunchNs >= k.BeginNs || k.Resources.VGPRs == 0 {
			t.Fatalf("dispatch %d is %+v, want it %d ns long", i, k, length)
		}
	}
}

func TestSamplesAddUpToTheTruth(t *testing.T) {
	layout := plan(t, "mi300x-qpx", "TCC_EA0_RDREQ SQ_CYCLES", aqlprofile.Options{Interval: 32768})
	timed := []Fault{{"imbalance", -1, 5 * time.Millisecond}, {"slow", -1, 9 * time.Millisecond}}
	for _, faults := range [][]Fault{nil, timed} {
		config := Config{Product: layout.Product, Workload: "decode", Faults: faults}
		_, xccs := play(t, config, layout, 20*ms)
		sums := sumColumns(layout, slices.Concat(xccs...))
		truth := config.Truth(0, 20*ms)
		near(t, "bytes read", 128*sums["all TCC_EA0_RDREQ"], truth.ReadBytes)
		near(t, "cycles", sums["all SQ_CYCLES"]/8, truth.Cycles)
	}
}

func TestALateTraceCoversTheSampledTimeAndNoMore(t *testing.T) {
	layout := plan(t, "mi300x-cpx", "SQ_CYCLES", aqlprofile.Options{Interval: 32768})
	d, _ := play(t, Config{Workload: "copy"}, layout, 9*ms)
	if err := submit(t, d, layout.Stop()); err != nil {
		t.Fatal(err)
	}
	d.now = func() int64 { return 60e9 }
	if got := d.Trace().Dispatches; len(got) != 5 || got[0].BeginNs != 1e9 {
		t.Errorf("%d kernels of 2 ms began in 9 ms", len(got))
	}
	if got := d.Trace().Dispatches; len(got) != 0 {
		t.Errorf("%d kernels come after the stop", len(got))
	}
}
