package analysis

import (
	"math"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// timeCheck compares the samples' times with the host's.
type timeCheck struct {
	first, last int64 // of the samples
	backwards   int64 // samples
	latest      int64 // that the host has noted; 0 if none
	ended       bool  // no sample can be later than that
}

func newTimeCheck() timeCheck { return timeCheck{first: math.MaxInt64, last: math.MinInt64} }

func (t *timeCheck) cover(first, last int64) {
	t.first, t.last = min(t.first, first), max(t.last, last)
}

func (t *timeCheck) addBatch(b *capture.Batch) {
	t.cover(b.Time[0], b.Time[b.Rows-1])
	for i, ticks := range b.Ticks[1:] {
		if ticks < b.Ticks[i] {
			t.backwards++
		}
	}
}

func (t *timeCheck) addRecord(record capture.Record) {
	switch r := record.(type) {
	case *capture.Clock:
		t.latest = max(t.latest, r.Ns)
	case *capture.Span:
		t.latest = max(t.latest, r.Ns)
	case *capture.End:
		t.latest, t.ended = max(t.latest, r.Ns), r.Ns != 0
	}
}

// outside says how the samples overstep a recording that began at startNs, or returns "".
func (t *timeCheck) outside(startNs int64) string {
	const slack = float64(5 * time.Millisecond)
	var ways []string
	if early := float64(startNs) - float64(t.first); startNs != 0 && early > slack {
		ways = append(ways, text.Duration(int64(min(early, 1<<62)))+" before it began")
	}
	unseen := float64(10 * time.Second) // clock pairs come about once a second
	if t.ended {
		unseen = slack
	}
	if late := float64(t.last) - float64(t.latest); t.latest != 0 && late > unseen {
		ways = append(ways, text.Duration(int64(min(late, 1<<62)))+" after it ended")
	}
	return strings.Join(ways, " and ")
}

// useless reports whether a GPU's samples took much longer than the recording, or came after it.
func (t *timeCheck) useless(startNs int64, g *GPU) bool {
	return t.ended && t.outside(startNs) != "" && (g.SampledNs/5 > (t.latest-startNs)/4 || g.BeginNs > t.latest)
}
