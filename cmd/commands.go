package cmd

import "github.com/spf13/cobra"

// commands builds the subcommands. Each lives in the file of its name.
var commands = []func() *cobra.Command{
	newConvert,
	newReport,
	newView,
	newListCounters,
	newPackets,
	newRecord,
	newDevices,
	newCtl,
	newTop,
	newLatency,
	newDoctor,
}
