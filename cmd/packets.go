package cmd

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/pm4"
)

type packetsFlags struct {
	gpu, interval, sqBits, format string
	events                        []string
}

func newPackets() *cobra.Command {
	var f packetsFlags
	c := &cobra.Command{
		Use:   "packets --gpu MODEL -e COUNTERS",
		Short: "Show the commands that would start and stop sampling",
		Long: `Print the PM4 streams that program a GPU for exactly the counters named, repeats
included, and where each value lies in a sample. No GPU is needed or touched.`,
		Example: `  rocspm packets --gpu mi300x -e SQ_WAVES,TCC_HIT
  rocspm packets --gpu mi355x -e 'TCC_HIT[3]' --interval 10us --format json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, _ []string) error { return f.run(c.OutOrStdout()) },
	}
	modelFlag(c, &f.gpu, "")
	c.Flags().StringArrayVarP(&f.events, "events", "e", nil,
		"`counters`, between commas or spaces; NAME[i] is one instance")
	c.Flags().StringVar(&f.interval, "interval", strconv.Itoa(aqlprofile.DefaultInterval),
		"shader `cycles` between samples, or a time such as 10us")
	choiceFlag(c, &f.sqBits, "sq-bits", "width of SQ counters", "32", "16")
	choiceFlag(c, &f.format, "format", "what to print", "text", "json")
	// These fail only for a flag that does not exist.
	_ = c.RegisterFlagCompletionFunc("events", completeCounters)
	_ = c.MarkFlagRequired("gpu")
	_ = c.MarkFlagRequired("events")
	return c
}

func (f *packetsFlags) run(w io.Writer) error {
	layout, events, err := f.plan()
	if err != nil {
		return usagef("%w", err)
	}
	if f.format == "json" {
		return printPacketsJSON(w, layout, events)
	}
	return printPacketsText(w, layout)
}

func (f *packetsFlags) plan() (*aqlprofile.Layout, []counters.Event, error) {
	product, err := counters.Lookup(f.gpu)
	if err != nil {
		return nil, nil, err
	}
	events, err := product.Events(f.events...)
	if err != nil {
		return nil, nil, err
	}
	var o aqlprofile.Options
	if o.Interval, err = aqlprofile.ParseInterval(f.interval, product); err != nil {
		return nil, nil, err
	}
	if o.SQBits, err = strconv.Atoi(f.sqBits); err != nil {
		return nil, nil, err
	}
	layout, err := aqlprofile.Plan(product, events, o)
	return layout, events, err
}

func printPacketsJSON(w io.Writer, l *aqlprofile.Layout, events []counters.Event) error {
	type object = map[string]any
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
			return err
		}
		out[name] = hexWords("%08x", dwords)
	}
	return printJSON(w, out)
}

// hexWords prints words with spaces between them.
func hexWords[T uint16 | uint32](format string, words []T) string {
	return strings.Trim(fmt.Sprintf(format, words), "[]")
}

func printPacketsText(out io.Writer, l *aqlprofile.Layout) error {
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
