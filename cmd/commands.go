package cmd

import "github.com/spf13/cobra"

// commands lists the constructors of the subcommands. Each is in the file that has its command's name.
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
	newPython,
}
