package plan

import (
	"fmt"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// deviceOf returns the figures of a product that metrics depend on.
func deviceOf(p counters.Product) capture.Device {
	return capture.Device{
		Product: p.Name, Target: p.Target, XCCs: p.XCCs, SEs: p.SEs, CUs: p.CUs,
		ClockHz: p.ClockHz, Bandwidth: p.Bandwidth,
	}
}

// Metrics returns a product's built-in metrics, each by its best formula that fits the slots.
func Metrics(p counters.Product) []metrics.Metric {
	var all []metrics.Metric
	device := deviceOf(p)
	names := counterNames(p)
	choices, _ := metrics.Choices(device, names, nil) // only a user's metric can fail
	for _, m := range metrics.Builtin(device, names) {
		for _, choice := range choices[m.Name] {
			events, err := p.Events(choice.Counters...)
			if _, _, over := overfull(p, events); err == nil && !over {
				all = append(all, *metrics.Find(metrics.Builtin(device, choice.Counters), m.Name))
				break
			}
		}
	}
	return all
}

// presetCounters returns a preset's counters as -e would take them.
func presetCounters(p counters.Product, preset metrics.Preset) []string {
	var names []string
	for _, name := range preset.Counters {
		if !preset.Subset || name != metrics.VMemCounter {
			names = append(names, name)
			continue
		}
		for _, position := range metrics.SubsetPositions(deviceOf(p)) {
			names = append(names, fmt.Sprintf("%s[%d]", name, position))
		}
	}
	return names
}

func counterNames(p counters.Product) []string {
	var names []string
	for _, c := range p.Counters() {
		names = append(names, c.Name)
	}
	return names
}
