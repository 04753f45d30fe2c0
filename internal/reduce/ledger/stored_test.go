package ledger_test

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

func reduce(t testing.TB, r *kt.Rig) (records []*capture.Results) {
	kt.Check(t, credit.Reduce(t.Context(), r.ReducedHeader(), credit.Request{Reopen: r.Open}, kt.Keep(&records)))
	return records
}

func TestResultsWithManyNamesTakeSeveralRecordsAndAreJoined(t *testing.T) {
	const steps = 8000
	r := &kt.Rig{Rates: kt.Steady(kt.LayerRates)}
	for i := range steps {
		k := r.Run("gemv", 1000, 20_000)
		r.Trace.Markers = append(r.Trace.Markers, kt.RigRange(fmt.Sprint("step ", i), k.LaunchNs, k.BeginNs))
	}
	r.Record(1)
	all := r.Trace.Markers
	var records []*capture.Results
	for _, half := range [][]capture.Marker{all[:steps/2], all[steps/2:]} {
		r.Trace.Markers = half
		records = append(records, reduce(t, r)...)
	}
	got := r.Restore(t, credit.Request{}, records)
	if len(records) < 3 || len(got.Ranges) != 1 || got.Ranges[0].Calls != steps || got.Ranges[0].Kernels != steps {
		t.Fatalf("%d records give %d ranges, from %+v", len(records), len(got.Ranges), got.Ranges[0])
	}
	kt.WantRate(t, &got.Ranges[0], 0, kt.LayerRates["gemv"][0], 0.01)
}

func FuzzStored(f *testing.F) {
	r := kt.Layers(30, 1)
	r.Record(1)
	seed, _ := io.ReadAll(flate.NewReader(bytes.NewReader(reduce(f, r)[0].Data)))
	f.Add(seed)
	f.Add([]byte(`{"parts":[{"kind":"range","kernels":1,"credits":[{"stream":0,"sums":[1,0,0,0,0]}]}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var data bytes.Buffer
		w, _ := flate.NewWriter(&data, flate.NoCompression)
		_, _ = w.Write(text)
		kt.Check(t, w.Close())
		layout, err := ledger.NewLayout(r.ReducedHeader())
		kt.Check(t, err)
		restorer := ledger.NewRestorer(layout, capture.Window{}, ledger.Selection{})
		if restorer.Add(&capture.Results{Data: data.Bytes()}) == nil {
			twice := []*capture.Results{{Data: data.Bytes()}, {Data: data.Bytes()}}
			if got := r.Restore(t, credit.Request{Gaps: true}, twice); got.Kernels == nil {
				t.Error("no list of kernels")
			}
		}
	})
}

// The text has every key that a released capture can hold.
func TestTheStoredKeysStay(t *testing.T) {
	durations := `{"count":2,"sum_ns":256,"squares":0,"least_ns":128,"most_ns":128,"buckets":{"17152":2}}`
	want := `{"parts":[{"kind":"kernel","name":"k","gpu":2,"grid":[8,1,1],"workgroup":[4,1,1],` +
		`"resources":[1,2,3,4,5],"operator":"aten::mm","durations":` + durations +
		`,"busy_ns":250,"kernels":2,"overlapped":1,"short":1,"credits":[{"stream":1,"sums":[250,2.5,30,10],` +
		`"fitted_ns":200,"swings":[` + strings.Repeat("0,0.1,3,-7,", 7) + `0,0,0,1],"swings_ns":240,` +
		`"inseparable":["j"],"inseparable_ns":10}]},{"kind":"range","name":"r","durations":` + durations + `}],` +
		`"gaps":[{"after":"k","before":"j","durations":` + durations + `,"late":1,"cause_ns":[128,0,0,128]}],` +
		`"notes":["A note."],"unrecorded":3,"estimated":true}` + "\n"
	var data bytes.Buffer
	w, _ := flate.NewWriter(&data, flate.NoCompression)
	_, _ = w.Write([]byte(want))
	kt.Check(t, w.Close())
	h := kt.Header(2, 1, kt.L2)
	layout, err := ledger.NewLayout(h)
	kt.Check(t, err)
	restorer := ledger.NewRestorer(layout, capture.Window{}, ledger.Selection{Gaps: true})
	kt.Check(t, restorer.Add(&capture.Results{Data: data.Bytes()}))
	whole := capture.NewSummary(h)
	whole.Add(&capture.End{})
	records, err := restorer.Ledger(whole).Records(0, 1)
	kt.Check(t, err)
	got, err := io.ReadAll(flate.NewReader(bytes.NewReader(records[0].Data)))
	kt.Check(t, err)
	if string(got) != want || records[0].Kernels != 5 || records[0].Markers != 2 {
		t.Errorf("%d kernels and %d markers:\n got %s\nwant %s", records[0].Kernels, records[0].Markers, got, want)
	}
}
