package cmd

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/gpu/sim"
)

// simulateFlags adds the flags that put a simulated machine in place of the real one.
func simulateFlags(c *cobra.Command, o *host.Options) {
	flags := c.Flags()
	flags.StringVar(&o.Simulate, "simulate", "",
		"use simulated GPUs, with invented numbers: `MODEL[:COUNT]`, between commas")
	flags.StringVar(&o.Workload, "sim-workload", "",
		"`name` of what simulated GPUs run: "+strings.Join(sim.Workloads, ", "))
	flags.StringSliceVar(&o.Faults, "sim-fault", nil, "make simulated GPUs misbehave: `NAME[:GPU][@TIME]`")
	complete(c, "simulate", counters.Models()...)
	complete(c, "sim-workload", sim.Workloads...)
	complete(c, "sim-fault", slices.Sorted(maps.Keys(sim.Faults))...)
}

func deviceFlag(c *cobra.Command, o *host.Options) {
	c.Flags().StringSliceVar(&o.Devices, "device", nil,
		"`GPUs`, by index, PCI address or UUID (default: those that an application would see)")
}

// machineFlags adds the flags that choose GPUs.
func machineFlags(c *cobra.Command, o *host.Options) {
	deviceFlag(c, o)
	c.Flags().BoolVar(&o.Override, "allow-unsupported", false,
		"run on gfx90a or a virtual gfx942, where AMD refuses SPM; it may reboot the machine")
	simulateFlags(c, o)
}
