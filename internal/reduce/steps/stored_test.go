package steps

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

var allTime = capture.Bounds{FromNs: math.MinInt64, ToNs: math.MaxInt64}

// followed gives the kernels of a run to a Follower a few at a time, and returns the log that its records restore.
func followed(t *testing.T, kernels []capture.Kernel) (restored *Log, size int) {
	t.Helper()
	f := NewFollower(twoGPUs)
	defer f.Close()
	if err := f.Log().Store(); err != nil {
		t.Fatal(err)
	}
	restored = &Log{}
	t.Cleanup(restored.Close)
	store := func() {
		records, err := f.Log().Records()
		must(t, err)
		for _, r := range records {
			must(t, restored.Restore(r, allTime))
			size += len(r.Data)
		}
	}
	for batch := range slices.Chunk(kernels, 1000) {
		batch = slices.Clone(batch)
		slices.Reverse(batch)
		must(t, f.Trace(&capture.Trace{Kernels: batch}))
		store()
	}
	must(t, f.Finish())
	store()
	return restored, size
}

func TestALiveRecordingStoresTheStepsOfAReport(t *testing.T) {
	for _, trace := range []*capture.Trace{&longRun().Trace, &loadTimeline(t, "decode_troubled").Trace} {
		restored, _ := followed(t, trace.Kernels)
		if got, want := summarize(t, restored, Judging{}), patternsOf(t, trace); !reflect.DeepEqual(got, want) {
			t.Errorf("%d steps of %v, want %d of %v", got[0].Count, got[0].Mean, want[0].Count, want[0].Mean)
		}
	}
}

func TestTinyStepsAreStoredAsSums(t *testing.T) {
	p := newProgram(6)
	p.run(slices.Repeat(p.block(1, 1), 20_000))
	restored, size := followed(t, p.Kernels)
	all, err := restored.Patterns(Judging{}, Limits{})
	must(t, err)
	if got := all[0]; got.Count != 20_000 || got.MeanNs != (p.nowNs-p.Kernels[0].BeginNs)/20_000 || !got.Joined ||
		size > 10_000 {
		t.Errorf("%d steps of %d ns, in %d bytes", got.Count, got.MeanNs, size)
	}
}

func FuzzRestore(f *testing.F) {
	var s store
	s.add(&header{BeginNs: 5, EndNs: 12, Steps: 1, Kernels: 1}, []item{{slotOf(computing, 1), 7}})
	s.add(&header{BeginNs: 20, EndNs: 29, Steps: 2, Kernels: 2}, []item{{slotOf(waiting, 0), 9}})
	s.encodeOpen()
	f.Add(s.chunks[0], int32(1))
	f.Add(s.chunks[0][:5], int32(2))
	f.Fuzz(func(t *testing.T, data []byte, name int32) {
		var log Log
		defer log.Close()
		stored := storedLog{Names: []string{"a", "b"}, Patterns: []loggedPattern{{Order: []int32{name}}, {}},
			Steps: data}
		if log.restore(&stored, allTime) == nil {
			_, err := log.Patterns(Judging{}, Limits{Series: 4, Spans: 4})
			must(t, err)
		}
		err := log.Restore(&capture.Results{FromNs: maxStoredNs, ToNs: -maxStoredNs, Data: data}, allTime)
		if err != nil && !errors.Is(err, capture.ErrDamaged) {
			t.Error(err)
		}
	})
}
