package write

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
)

// The kernels are credited in the order of the records, so all later ones would wait in temporary files until the end.
func TestTheLastSampleOfAGPUThatHasFailedIsNotHeldUntilTheEnd(t *testing.T) {
	const records = 60_000
	h, path := capturetest.Header(2, 1, 1, 0), filepath.Join(t.TempDir(), "run.csv")
	f, err := Create(path, h, Options{})
	if err != nil {
		t.Fatal(err)
	}
	f.relay = credit.NewRelay(h)
	defer f.relay.Close()
	all, working := []capture.Record{capturetest.NewSeries(h, 0, 0).Next(1, nil)}, capturetest.NewSeries(h, 1, 0)
	for range records {
		all = append(all, working.Next(1, nil))
	}
	_ = f.Write(all...) // Close repeats its error.
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	rows := strings.Split(string(text), "\n")
	at := slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, "0,") })
	if err != nil || len(rows) < records || at < 0 || at > records*2/3 {
		t.Errorf("the sample is row %d of %d (%v)", at, len(rows), err)
	}
}
