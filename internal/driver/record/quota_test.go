package record

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/write"
)

func TestMaxSizeHoldsAgainstAFloodOfMarkers(t *testing.T) {
	const limit = 1 << 20
	h, path := capturetest.Header(1, 1, 16, 4), filepath.Join(t.TempDir(), "run.spm")
	all, err := write.CreateAll([]string{path}, h, write.Options{})
	if err != nil {
		t.Fatal(err)
	}
	q := newQuota(limit, nil, h, &destination{named: all, recovery: &write.Files{}})
	for batch := 0; q.why == nil; batch++ {
		trace := &capture.Trace{}
		for i := range 4000 {
			name := fmt.Sprintf("request %d %0100d", batch, i)
			trace.Markers = append(trace.Markers, capture.Marker{Name: name, BeginNs: h.StartNs, EndNs: h.StartNs})
		}
		q.pass([]capture.Record{trace}, func(records ...capture.Record) { _ = all.Write(records...) })
	}
	if err := all.Close(); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() > limit || info.Size() < limit/4 {
		t.Errorf("%d bytes, %v", info.Size(), err)
	}
}

func TestPackedSamplesFillAQuotaInWholePieces(t *testing.T) {
	const limit = 4 << 20
	h, path := capturetest.Header(1, 4, 16, 4), filepath.Join(t.TempDir(), "run.spm")
	all, err := write.CreateAll([]string{path}, h, write.Options{})
	if err != nil {
		t.Fatal(err)
	}
	records, sent := capturetest.Packed(capture.NewPacker(h), capturetest.Records(h, 40, 2000)), 0
	want := slices.Clone(records)
	q := newQuota(limit, nil, h, &destination{named: all, recovery: &write.Files{}})
	q.pass(records[:len(records)-1], func(step ...capture.Record) {
		if !slices.Equal(step, want[sent:sent+len(step)]) {
			t.Fatalf("record %d was cut or passed over", sent)
		}
		sent += len(step)
		_ = all.Write(step...)
	})
	if err := all.Close(); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() > limit || info.Size() < limit/2 {
		t.Errorf("%d bytes, %v", info.Size(), err)
	}
}
