package tracejson

import (
	"fmt"
	"testing"

	"github.com/rocspm/rocspm/internal/ingest/trace"
)

func FuzzMicros(f *testing.F) {
	f.Add(uint64(1735632360000000001), "1e-999999999")
	f.Add(uint64(7), "-.")
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		want := int64(seed % (trace.MaxTime / 10 * 9))
		for _, spelt := range []string{
			fmt.Sprintf("%d.%03d", want/1000, want%1000),
			fmt.Sprintf("%d.%03d4", want/1000, want%1000),
			fmt.Sprintf("%de-3", want),
		} {
			if ns, ok := parseMicros([]byte(spelt)); ns != want || !ok {
				t.Errorf("%s us is %d ns", spelt, ns)
			}
		}
		if ns, ok := parseMicros([]byte(text)); ok && (ns > trace.MaxTime || ns < -trace.MaxTime) {
			t.Errorf("%q is %d ns", text, ns)
		}
	})
}
