package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// heading is a title in a command's help, and the names of the flags under it, in order.
type heading struct{ title, flags string }

// common gives the flags that come first in each command's help. A command that has no entry has so
// few flags that all are common.
var common = map[string]string{
	"record":  "output preset events duration device force dry-run",
	"convert": "output detail every force",
	"report":  "output format full brief baseline kernel range force",
	"view":    "listen no-browser baseline metric",
	"doctor":  "verify self-test output force replay format",
	"latency": "iterations timeout format",
	"devices": "format",
	"top":     "pid refresh duration device format",
}

// headings follow, with the flags that are left.
var headings = []heading{
	{"Counters", "events preset metric input interval sq-bits multiplex multiplex-period"},
	{"When to sample", "delay duration collection-period collection-period-unit paused pass-signals"},
	{"Flight recorder", "ring ring-size trigger trigger-window"},
	{"Time", "from to"},
	{"Kernels and ranges", "kernel range step by sort gaps fold kernel-trace marker-trace baseline-trace agent " +
		"no-trace no-kernels"},
	{"Comparisons and checks", "fail-if repeats baseline-from baseline-to keep-warmup"},
	{"Output", "output-directory resolution max-size rotate keep raw prometheus rows each-gpu no-summary"},
	{"Tables", "table detail every columns layout int64 times-only"},
	{"GPUs and ranks", "device ranks allow-unsupported"},
	{"Performance", "workers buffer-size"},
	{"Simulation", "simulate sim-workload sim-fault"},
}

// groupedUsage is cobra's template for help, with the flags under headings.
func groupedUsage(c *cobra.Command) string {
	const block = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	return strings.Replace(c.UsageTemplate(), block, "{{groupedFlags .}}", 1)
}

func init() { cobra.AddTemplateFunc("groupedFlags", groupedFlags) }

func groupedFlags(c *cobra.Command) string {
	var left []string
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			left = append(left, f.Name)
		}
	})
	var blocks []string
	take := func(title string, names []string) {
		set := &pflag.FlagSet{} // which keeps their order
		for _, name := range names {
			if i := slices.Index(left, name); i >= 0 {
				set.AddFlag(c.LocalFlags().Lookup(name))
				left = slices.Delete(left, i, i+1)
			}
		}
		if set.HasFlags() {
			blocks = append(blocks, title+":\n"+strings.TrimRight(set.FlagUsagesWrapped(helpWidth), "\n"))
		}
	}
	first, grouped := common[c.Name()]
	if !grouped {
		take("Flags", slices.Clone(left))
	}
	take("Common flags", strings.Fields(first+" help"))
	for _, h := range headings {
		take(h.title, strings.Fields(h.flags))
	}
	take("Other flags", slices.Clone(left))
	return strings.Join(blocks, "\n\n")
}

const helpWidth = 100
