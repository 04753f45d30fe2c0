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
	// first and last are the earliest and the latest time of any sample.
	first, last int64
	// backwards counts the samples whose timestamp is before the one that they follow.
	backwards int64
	// latest is the last time that the host has noted, or 0 if it has noted none.
	latest int64
	// ended is set once the recording is over, so that no sample can be later than latest.
	ended bool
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
	// The host notes the time only about once a second.
	unseen := float64(10 * time.Second)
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
