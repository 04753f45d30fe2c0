package cmd

import (
	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/doctor"
)

func newDevices() *cobra.Command {
	var options host.Options
	var format string
	c := &cobra.Command{
		Use:   "devices",
		Short: "List the GPUs, and whether their counters can be sampled",
		Long: `List every AMD GPU and partition that the driver shows this process. The index is
what --device and the gpu column mean; ROCR_VISIBLE_DEVICES does not change it.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(c *cobra.Command, _ []string) error {
			gpus, err := options.List()
			if err != nil {
				return err
			}
			return show(c, format, doctor.DescribeDevices(gpus))
		},
	}
	choiceFlag(c, &format, "format", "what to print", "table", "json")
	simulateFlags(c, &options)
	return c
}
