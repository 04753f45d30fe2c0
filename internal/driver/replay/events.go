package replay

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/ingest/trace"
	"github.com/rocspm/rocspm/internal/reduce/credit"
)

// Events says, in the user's words, where kernels and ranges come from and which kernels to show.
type Events struct {
	KernelTraces, MarkerTraces []string // files, or folders of them, that take the place of the capture's own events
	Agents                     []string // each as AGENT=GPU or AGENT=none
	Filter                     string   // a regular expression
}

// options checks the words. It gives all the traces to any recording, unless Console.pair shares them out.
func (e *Events) options() (o credit.Request, err error) {
	traces := ingest.Traces{Kernels: e.KernelTraces, Markers: e.MarkerTraces}
	if len(e.Agents) > 0 && len(e.KernelTraces) == 0 {
		return o, usage.Errorf("--agent places the agents of a --kernel-trace, and there is none")
	}
	if traces.Agents, err = parseAgents(e.Agents); err != nil {
		return o, err
	}
	o.Imported = importing(traces)
	o.Filter, err = pattern("--kernel", e.Filter)
	return o, err
}

// pattern compiles the regular expression of a flag, and gives nil for none.
func pattern(flag, expression string) (*regexp.Regexp, error) {
	if expression == "" {
		return nil, nil
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, usage.Errorf("%s: %w; to match the text as it is, use '%s'",
			flag, err, regexp.QuoteMeta(expression))
	}
	return compiled, nil
}

func parseAgents(pairs []string) (map[trace.Agent]int, error) {
	gpus := map[trace.Agent]int{}
	for _, pair := range pairs {
		agent, gpu, ok := parseAgent(pair)
		if !ok {
			return nil, usage.Errorf("--agent %q: give an Agent_Id of the trace and a GPU of the capture, "+
				"as in 4=0, 'GPU 1=0' or 5=none", pair)
		}
		if other, given := gpus[agent]; given && other != gpu {
			return nil, usage.Errorf("--agent places %s twice", agent)
		}
		gpus[agent] = gpu
	}
	return gpus, nil
}

func parseAgent(pair string) (agent trace.Agent, gpu int, ok bool) {
	name, place, _ := strings.Cut(pair, "=")
	place = strings.TrimSpace(place)
	agent, ok = trace.ParseAgent(name)
	if strings.EqualFold(place, "none") {
		return agent, -1, ok
	}
	gpu, err := strconv.Atoi(place)
	return agent, gpu, ok && err == nil && gpu >= 0
}
