package ledger

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// Layout says what the sums of one recording mean. It is safe for concurrent use.
type Layout struct {
	Header *capture.Header
	// GPUs and Streams are in the order of the header.
	GPUs    []*GPU
	Streams []Stream

	classes classCache
	// sensed has the readings of the accounts that have their own. It is set once the recording has been read.
	sensed map[events.Key][]Sensed
}

// GPU is the rows and the metrics of one device.
type GPU struct {
	Device *capture.Device
	*metrics.Layout
	Metrics *metrics.Set

	// family is the same for GPUs whose sums can simply be added: the same streams on the same product.
	family string
	// throttling is nil if it is unknown. It is set once the recording has been read.
	throttling *Throttling
}

// Stream is one of a GPU's streams.
type Stream struct {
	*metrics.StreamLayout
	// Device is the position of the GPU in the header, and Slot is that of the stream among the GPU's.
	Device, Slot int

	// keys has the name of each counter in Entry.Counters.
	keys []string
}

// partialSuffix ends the key of a counter that lacks some instances.
const partialSuffix = " (some instances)"

// NewLayout describes a recording with a valid header. It fails if a metric of the header is malformed.
func NewLayout(h *capture.Header) (*Layout, error) {
	l := &Layout{Header: h, Streams: make([]Stream, len(h.Streams))}
	for at := range h.Devices {
		d := &h.Devices[at]
		set, err := metrics.NewSet(h, *d, h.Metrics)
		if err != nil {
			return nil, err
		}
		g := &GPU{Device: d, Layout: metrics.NewLayout(h, *d), Metrics: set}
		g.family = fmt.Sprintf("%q %d %d %d %q", d.Target, d.XCCs, d.SEs, d.CUs, h.Metrics)
		for slot := range g.Streams {
			s := Stream{StreamLayout: &g.Streams[slot], Device: at, Slot: slot}
			for _, counter := range s.Counters {
				if h.Streams[s.Index].Columns[counter.From].Partial {
					counter.Name += partialSuffix
				}
				s.keys = append(s.keys, counter.Name)
			}
			l.Streams[s.Index] = s
			g.family += fmt.Sprint(s.Counters, s.keys, s.Clock)
		}
		l.GPUs = append(l.GPUs, g)
	}
	return l, nil
}

// gpus returns those whose samples an account can be credited with: a kernel's own, or all for a range.
func (a *Account) gpus() []*GPU {
	all := a.layout.GPUs
	if a.Kind != events.Kernel {
		return all
	}
	at := slices.IndexFunc(all, func(g *GPU) bool { return g.Device.Index == a.GPU })
	return all[at : at+1]
}
