package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// Agent is a GPU as a trace names it.
//
// rocprofv3 writes "Agent 4", a number that counts CPUs too. Under --agent-index absolute it is the driver's
// node, and by default it is the position among the nodes that the process could see. Under --agent-index
// type-relative, rocprofv3 writes "GPU 0". The "device" of a PyTorch trace is the driver's node, unless
// rocprofiler-sdk collected the trace.
type Agent struct {
	Number int
	// AmongGPUs is true if Number counts only the GPUs.
	AmongGPUs bool
}

// Unnamed is the Number of the agent in a trace that does not name its agents.
const Unnamed = -1

// ParseAgent reads "Agent 4", "4" or "GPU 0".
func ParseAgent(s string) (a Agent, ok bool) {
	s = strings.TrimSpace(s)
	for _, word := range [...]string{"Agent", "GPU"} {
		if len(s) > len(word) && strings.EqualFold(s[:len(word)], word) {
			s = strings.TrimSpace(s[len(word):])
			a.AmongGPUs = word == "GPU"
			break
		}
	}
	n, err := strconv.ParseUint(s, 10, 31)
	a.Number = int(n)
	return a, err == nil
}

func (a Agent) String() string {
	switch {
	case a.AmongGPUs:
		return "GPU " + strconv.Itoa(a.Number)
	case a.Number == Unnamed:
		return "an unnamed agent"
	}
	return "Agent " + strconv.Itoa(a.Number)
}

func (a Agent) matches(d capture.Device) bool {
	return a.AmongGPUs && a.Number == d.Index || !a.AmongGPUs && a.Number == d.Node
}

// resolveAgents returns the GPU of each agent, indexed by the agent's id in agents. It is -1 for a GPU that was
// not recorded.
//
// Agents that the user did not assign are matched by number. If that leaves both an agent and a GPU unmatched,
// the trace numbers its agents in another way, so the other matches cannot be trusted either.
func resolveAgents(
	agents map[Agent]int32, given map[Agent]int, h *capture.Header,
) (gpus []int, note string, err error) {
	free := slices.Clone(h.Devices)
	for _, agent := range sortedAgents(given) {
		gpu := given[agent]
		if _, present := agents[agent]; !present {
			return nil, "", fmt.Errorf("--agent names %s, but the kernel trace has %s",
				agent, listAgents(sortedAgents(agents)))
		} else if gpu >= 0 && h.Device(gpu) == nil {
			return nil, "", fmt.Errorf("--agent names GPU %d, but the capture has %s", gpu, listDevices(h.Devices))
		}
		free = slices.DeleteFunc(free, func(d capture.Device) bool { return d.Index == gpu })
	}
	gpus = make([]int, len(agents))
	var strays []Agent
	for _, agent := range sortedAgents(agents) {
		gpu, placed := given[agent]
		if at := slices.IndexFunc(free, agent.matches); !placed && at >= 0 {
			gpu = free[at].Index
			free = slices.Delete(free, at, at+1)
		} else if !placed {
			gpu = -1
			strays = append(strays, agent)
		}
		gpus[agents[agent]] = gpu
	}
	switch {
	case len(strays) == 0 || len(free) == 0:
		return gpus, "", nil
	case len(agents) == 1 && len(h.Devices) == 1:
		note = fmt.Sprintf("The trace's only GPU, %s, was taken to be the capture's only one, %s.",
			strays[0], listDevices(free))
		return []int{free[0].Index}, note, nil
	case strays[0].Number == Unnamed:
		return nil, "", fmt.Errorf("a kernel trace has no Agent_Id column, and the capture has %s: "+
			"use the file as rocprofv3 wrote it", listDevices(h.Devices))
	}
	return nil, "", fmt.Errorf("cannot tell which GPU the kernel trace means by %s: the capture has %s\n"+
		"Say which, as in --agent '%s=%d' (or =none for a GPU that was not recorded), "+
		"or trace again with rocprofv3 --agent-index absolute",
		listAgents(strays), listDevices(h.Devices), strays[0], free[0].Index)
}

func sortedAgents[V any](agents map[Agent]V) []Agent {
	return slices.SortedFunc(maps.Keys(agents), func(a, b Agent) int {
		return cmp.Or(a.Number-b.Number, cmp.Compare(a.String(), b.String()))
	})
}

func listAgents(agents []Agent) string {
	var names []string
	for _, a := range agents {
		names = append(names, a.String())
	}
	return cmp.Or(strings.Join(names, ", "), "no agents")
}

func listDevices(devices []capture.Device) string {
	var names []string
	for _, d := range devices {
		names = append(names, fmt.Sprintf("GPU %d (node %d)", d.Index, d.Node))
	}
	return strings.Join(names, ", ")
}
