package plan

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/pm4"
)

// Packets is how a GPU would be programmed for exactly some events, repeats included.
type Packets struct {
	layout *aqlprofile.Layout
	events []counters.Event
}

// NewPackets takes a model, counters and an interval as users write them.
func NewPackets(model string, names []string, interval string, sqBits int) (*Packets, error) {
	product, err := counters.Lookup(model)
	if err != nil {
		return nil, err
	}
	events, err := product.Events(names...)
	if err != nil {
		return nil, err
	}
	cycles, err := aqlprofile.ParseInterval(interval, product)
	if err != nil {
		return nil, err
	}
	layout, err := aqlprofile.Plan(product, events, aqlprofile.Options{Interval: cycles, SQBits: sqBits})
	return &Packets{layout, events}, err
}

// MarshalJSON has the form of the vectors from AMD's builder.
func (packets *Packets) MarshalJSON() ([]byte, error) {
	type object = map[string]any
	l, events := packets.layout, packets.events
	p, d := l.Product, l.Descriptor()
	list := make([]object, len(events))
	for i, e := range events {
		depth := 16
		if e.Counter.Block == "SQ" {
			depth = l.SQBits
		}
		list[i] = object{
			"name":     e.Counter.Name,
			"block":    e.Counter.Block,
			"instance": e.Instance,
			"event":    e.Counter.ID,
			"depth":    depth,
		}
	}
	out := object{
		"gfx":                 p.Target,
		"topology":            object{"xcc": p.XCCs, "se_per_xcc": p.SEs, "cu": p.CUs},
		"interval_programmed": l.Interval,
		"events":              list,
		"segment_size":        l.SegmentSize(),
		"descriptor": object{
			"global_lines": d.GlobalLines, "se_lines": d.SELines, "num_se": p.SEs, "num_xcc": p.XCCs,
			"counter_map": hexWords("%04x", d.CounterMap),
		},
	}
	for name, stream := range map[string]pm4.Stream{"start": l.Start(), "stop": l.Stop()} {
		dwords, err := stream.Encode()
		if err != nil {
			return nil, err
		}
		out[name] = hexWords("%08x", dwords)
	}
	return json.Marshal(out)
}

// hexWords prints words with spaces between them.
func hexWords[T uint16 | uint32](format string, words []T) string {
	return strings.Trim(fmt.Sprintf(format, words), "[]")
}

// Print shows where each value lies in a sample, and the commands.
func (packets *Packets) Print(out io.Writer) error {
	l := packets.layout
	w := bufio.NewWriter(out)
	p, d := l.Product, l.Descriptor()
	fmt.Fprintf(w, "%s (%s): each XCC is sampled every %d cycles\n", p.Name, p.Target, l.Interval)
	fmt.Fprintf(w, "segment: %d bytes, in %d global lines and %d for each of %d SEs\n",
		l.SegmentSize(), d.GlobalLines, d.SELines, p.SEs)
	fmt.Fprintf(w, "\n  byte  bits  column\n%6d  %4d  gpu_ticks\n", 0, 64)
	for _, c := range l.Columns() {
		fmt.Fprintf(w, "%6d  %4d  %s\n", c.Offset, c.Bits, c.Name)
	}
	start, stop := l.Comments()
	if err := disassemble(w, "start", l.Start(), start); err != nil {
		return err
	}
	if err := disassemble(w, "stop", l.Stop(), stop); err != nil {
		return err
	}
	return w.Flush()
}

// disassemble prints each packet's position, dwords, meaning and purpose.
func disassemble(w io.Writer, title string, stream pm4.Stream, comments []string) error {
	const (
		perLine   = 8 // of data: one line of a muxsel RAM
		writeHead = 4 // dwords of a WRITE_DATA before its data
	)
	fmt.Fprintf(w, "\n%s: %d packets\n", title, len(stream))
	at := 0
	for i, packet := range stream {
		dwords, err := pm4.Stream{packet}.Encode()
		if err != nil {
			return err
		}
		head := min(len(dwords), writeHead)
		fmt.Fprintf(w, "%6d  %-35s  %-32v  ; %s\n", at, hexWords("%08x", dwords[:head]), packet, comments[i])
		for line := range slices.Chunk(dwords[head:], perLine) {
			fmt.Fprintf(w, "%10s%s\n", "", hexWords("%08x", line))
		}
		at += len(dwords)
	}
	return nil
}
