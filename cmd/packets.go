package cmd

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/collect/plan"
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
		Long: `Print the packets that would start and stop sampling, in PM4, the language of the GPU's
command processor, and where each value lies in a sample. They are for exactly the counters
named, repeats included. No GPU is needed or touched.`,
		Example: `  rocspm packets --gpu mi300x -e SQ_WAVES,TCC_HIT
  rocspm packets --gpu mi355x -e 'TCC_HIT[3]' --interval 10us --format json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.run,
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

func (f *packetsFlags) run(c *cobra.Command, _ []string) error {
	bits, _ := strconv.Atoi(f.sqBits) // the flag allows only numbers
	packets, err := plan.NewPackets(f.gpu, f.events, f.interval, bits)
	if err != nil {
		return usagef("%w", err)
	}
	return show(c, f.format, packets)
}
