package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

func TestKernelsMoveLittleAtTheirEnds(t *testing.T) {
	product, _ := counters.Lookup("mi300x")
	c := Config{Product: product, Workload: "copy"}
	const end = 1_990_000
	rate := c.Truth(10_000, 11_000).ReadBytes / 1000
	head, tail := 10_000-c.Truth(0, 10_000).ReadBytes/rate, 10_000-c.Truth(end-10_000, end).ReadBytes/rate
	if head < 500 || head > 1000 || tail < 1490 || tail > 3010 {
		t.Errorf("a kernel loses %.0f ns at its beginning and %.0f ns at its end", head, tail)
	}
}

// collectives returns those of the first 400 ms of a GPU that is started at some time.
func collectives(gpu int, originNs int64, faults []Fault) []Dispatch {
	product, _ := counters.Lookup("mi300x")
	d := New(Config{
		Product: product, Index: gpu, Workload: "train", Faults: faults, OriginNs: originNs,
		Now: func() int64 { return originNs + 400*ms },
	})
	d.origin, d.sampler = originNs, &sampler{}
	return slices.DeleteFunc(d.Trace().Dispatches, func(k Dispatch) bool { return k.Stream == 0 })
}

func TestCollectivesEndTogetherAndWaitForTheLatestGPU(t *testing.T) {
	for _, c := range []struct {
		faults      []Fault
		least, most int64 // by which GPU 1 arrives later
	}{
		{nil, -20_000, 20_000},
		{[]Fault{{"late", 1, 0}}, 880_000, 920_000},
		{[]Fault{{"late", 1, 30 * time.Millisecond}}, 880_000, 920_000},
		{[]Fault{{"slow", 1, 0}}, 1_300_000, 1_600_000},
	} {
		early, late := collectives(0, 7e9+123, c.faults), collectives(1, 7e9+11*ms, c.faults)
		for _, a := range early[len(early)-20:] {
			at := slices.IndexFunc(late, func(b Dispatch) bool { return b.EndNs == a.EndNs })
			if at < 0 {
				t.Fatalf("%v: no collective of GPU 1 ends at %d", c.faults, a.EndNs)
			}
			if by := late[at].BeginNs - a.BeginNs; by < c.least || by > c.most {
				t.Fatalf("%v: GPU 1 arrives %d ns later", c.faults, by)
			}
		}
	}
}

func TestTrainingSamplesAddUpToTheTruth(t *testing.T) {
	layout := plan(t, "mi300x-qpx", "TCC_EA0_RDREQ", aqlprofile.Options{Interval: 8192})
	config := Config{Product: layout.Product, Workload: "train", Faults: []Fault{{"late", 1, 0}}, OriginNs: 1e9}
	_, xccs := play(t, config, layout, 12*ms)
	sums := sumColumns(layout, slices.Concat(xccs...))
	near(t, "bytes read", 128*sums["all TCC_EA0_RDREQ"], config.Truth(0, 12*ms).ReadBytes)
}
