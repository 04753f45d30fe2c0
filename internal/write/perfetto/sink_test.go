package perfetto

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// Events that nest, touch, cross and take no time must all keep their times.
func TestPerfettoFindsEverySliceWhereItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var trace capture.Trace
	var want []string
	for i := range 600 {
		name := fmt.Sprintf("e%03d", i)
		begin := made.StartNs + 100*random.Int64N(200)
		end := begin + 100*random.Int64N(8)
		if i%2 == 0 {
			trace.Kernels = append(trace.Kernels, capture.Kernel{Name: name, BeginNs: begin, EndNs: end})
		} else {
			trace.Markers = append(trace.Markers,
				capture.Marker{Name: name, Kind: capture.ThreadRange, BeginNs: begin, EndNs: end})
		}
		want = append(want, fmt.Sprintf("%s:%d-%d", name, begin, end))
	}
	h, records := made.Recording{XCCs: 1, Length: time.Millisecond, Trace: trace, Load: func(made.Place) made.Load {
		return made.Load{Read: 0.5}
	}}.Make()
	_, paths := bothTraces(t, h, records)
	got := testenv.Perfetto(t, paths[0],
		"SELECT name || ':' || ts || '-' || (ts + dur) AS answer FROM slice WHERE name GLOB 'e*' ORDER BY name")
	if !slices.Equal(strings.Fields(got[0]), want) {
		t.Errorf("got %.500s\nwant %.500s", got[0], strings.Join(want, " "))
	}
}
