package cmd

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/ingest/tracecsv"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// traceFlags says where kernels and ranges come from, and which kernels to show.
type traceFlags struct {
	kernels, markers, agents []string
	filter                   string
}

func (f *traceFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringArrayVar(&f.kernels, "kernel-trace", nil, "take kernels from rocprofv3's kernel trace `CSV` (repeatable)")
	flags.StringArrayVar(&f.markers, "marker-trace", nil, "take ranges and marks from rocprofv3's marker trace `CSV` (repeatable)")
	flags.StringSliceVar(&f.agents, "agent", nil, "say which GPU a trace's Agent_Id is, as `AGENT=GPU` or AGENT=none (repeatable)")
	flags.StringVar(&f.filter, "kernel", "", "list only the kernels whose demangled name matches `REGEX`")
	_ = c.MarkFlagFilename("kernel-trace", "csv") // fails only for a flag that does not exist
	_ = c.MarkFlagFilename("marker-trace", "csv")
}

// options checks the flags of a command that was given so many captures.
func (f *traceFlags) options(captures int) (o kernels.Options, err error) {
	o.Traces = tracecsv.Files{Kernels: f.kernels, Markers: f.markers, Agents: map[tracecsv.Agent]int{}}
	switch {
	case captures > 1 && !o.Traces.Empty():
		return o, usagef("--kernel-trace and --marker-trace go with one capture, and there are %d: repeat the flag for each CSV file, and run the command for each capture", captures)
	case len(f.agents) > 0 && len(f.kernels) == 0:
		return o, usagef("--agent places the agents of a --kernel-trace, and there is none")
	}
	for _, pair := range f.agents {
		agent, gpu, ok := parseAgentPair(pair)
		if !ok {
			return o, usagef("--agent %q: give an Agent_Id of the trace and a GPU of the capture, as in 4=0, 'GPU 1=0' or 5=none", pair)
		} else if other, given := o.Traces.Agents[agent]; given && other != gpu {
			return o, usagef("--agent places %s twice", agent)
		}
		o.Traces.Agents[agent] = gpu
	}
	if f.filter != "" {
		if o.Filter, err = regexp.Compile(f.filter); err != nil {
			return o, usagef("--kernel: %w; to match the text as it is, use '%s'", err, regexp.QuoteMeta(f.filter))
		}
	}
	return o, nil
}

func parseAgentPair(pair string) (agent tracecsv.Agent, gpu int, ok bool) {
	name, place, _ := strings.Cut(pair, "=")
	agent, ok = tracecsv.ParseAgent(name)
	if place = strings.TrimSpace(place); strings.EqualFold(place, "none") {
		return agent, -1, ok
	}
	gpu, err := strconv.Atoi(place)
	return agent, gpu, ok && err == nil && gpu >= 0
}
