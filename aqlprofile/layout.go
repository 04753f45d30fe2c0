package aqlprofile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/counters"
)

// Options are the settings of a plan. The zero value has the defaults.
type Options struct {
	// Interval is the number of shader cycles between samples. It is rounded to a multiple of 32, and 0 means
	// DefaultInterval.
	Interval int
	// SQBits is 32, or 16 to stream only the low half of SQ counters, which then wrap. 0 means 32.
	SQBits int
}

// Layout says where each event lies in a sample. Only Plan makes a usable one: its fields report
// what was planned, and changing them changes no packet.
type Layout struct {
	Product counters.Product
	// Interval is the number of shader cycles between samples, after rounding.
	Interval int
	SQBits   int

	plan plan
}

// plan is a validated request, with a slot and a lane for every event.
type plan struct {
	product  counters.Product
	interval int
	// wideSQ is true if both halves of the 32-bit SQ counters are streamed.
	wideSQ bool
	// events is in the order of the request.
	events     []placedEvent
	global, se muxRAM
}

// placedEvent is an event with the hardware slot that counts it, and its place in a sample.
type placedEvent struct {
	counters.Event
	block counters.Block
	slot  int
	// lane is the index of its 16-bit word within the global part, or within each shader engine's part.
	lane int
	bits int
}

// Plan validates a request and lays it out. Events take their block's slots in the order given,
// and one that is repeated takes another.
func Plan(product counters.Product, events []counters.Event, o Options) (*Layout, error) {
	if err := product.Validate(); err != nil {
		return nil, err
	}
	interval, err := roundInterval(cmp.Or(o.Interval, DefaultInterval))
	if err != nil {
		return nil, err
	}
	bits := cmp.Or(o.SQBits, 32)
	if bits != 16 && bits != 32 {
		return nil, fmt.Errorf("SQ counters have 16 or 32 bits, not %d", bits)
	}
	if len(events) == 0 {
		return nil, errors.New("no counters were named")
	}
	p := plan{product: product, interval: interval, wideSQ: bits == 32}
	if err := p.assignSlots(events); err != nil {
		return nil, err
	}
	if err := p.assignLanes(); err != nil {
		return nil, err
	}
	return &Layout{product, interval, bits, p}, nil
}

// SegmentSize returns the bytes in one sample of one XCC. A sample opens with its little-endian
// 64-bit timestamp.
func (l *Layout) SegmentSize() int {
	return (l.plan.global.lines() + l.plan.product.SEs*l.plan.se.lines()) * lineBytes
}

// Descriptor is a layout in the terms of AMD's decoder.
type Descriptor struct {
	// GlobalLines and SELines are the sizes of the global part and of each shader engine's part, in lines of 32
	// bytes.
	GlobalLines, SELines int
	// CounterMap has a word for each event. It is the event's lane, plus 0x8000 if its block is global and
	// 0x1000 if it has 32 bits.
	CounterMap []uint16
}

// Descriptor returns the layout as AMD's decoder takes it.
func (l *Layout) Descriptor() Descriptor {
	d := Descriptor{GlobalLines: l.plan.global.lines(), SELines: l.plan.se.lines()}
	for _, e := range l.plan.events {
		word := uint16(e.lane)
		if !e.block.PerSE {
			word |= 0x8000
		}
		if e.bits == 32 {
			word |= 0x1000
		}
		d.CounterMap = append(d.CounterMap, word)
	}
	return d
}

// Column is one hardware instance of one counter, and its place in a sample.
type Column struct {
	// Name identifies the counter and the instance, as in "TA_TA_BUSY_se1_i4".
	Name    string
	Counter counters.Counter
	// SE is the shader engine, or -1 for a global block.
	SE       int
	Instance int
	// Offset is the position of the low 16 bits in a sample, in bytes. A high half lies 32 bytes further on.
	Offset int
	// Bits is 16 or 32.
	Bits int
}

// Columns returns the values of a sample: counters in request order, each by shader engine and
// then instance. An event that was repeated appears once.
func (l *Layout) Columns() []Column {
	var columns []Column
	first := map[string]int{}
	for i, e := range l.plan.events {
		if _, seen := first[e.Counter.Name]; !seen {
			first[e.Counter.Name] = i
		}
		if !e.block.PerSE {
			columns = append(columns, l.plan.column(e, -1))
			continue
		}
		for se := range l.plan.product.SEs {
			columns = append(columns, l.plan.column(e, se))
		}
	}
	slices.SortStableFunc(columns, func(a, b Column) int {
		return cmp.Or(first[a.Counter.Name]-first[b.Counter.Name], a.SE-b.SE, a.Instance-b.Instance)
	})
	return slices.CompactFunc(columns, func(a, b Column) bool { return a.Name == b.Name })
}

func (p *plan) column(e placedEvent, se int) Column {
	c := Column{e.Counter.Name, e.Counter, se, e.Instance, 2 * e.lane, e.bits}
	if se >= 0 {
		c.Name += fmt.Sprintf("_se%d", se)
		c.Offset += (p.global.lines() + se*p.se.lines()) * lineBytes
	}
	if e.block.Instances > 1 {
		c.Name += fmt.Sprintf("_i%d", e.Instance)
	}
	return c
}
