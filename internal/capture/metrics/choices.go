package metrics

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// Choice is one way to compute a metric.
type Choice struct {
	Counters []string
	Loss     int // 0 if nothing better exists; otherwise, the larger the rougher
}

// Choices returns the ways to compute each metric from some of these counters, the most exact
// first, by the metric's name in lower case. It fails as Check does.
func Choices(device capture.Device, counters, user []string) (map[string][]Choice, error) {
	s := newScope(device, counters)
	all := choiceTable{}
	for _, d := range builtins(device, counters) {
		for _, v := range d.variants {
			if m := (Metric{Formula: v.formula}); s.compile(&m) == nil {
				all[d.Name] = best(append(all[d.Name], all.expand(m, v.loss)...))
			}
		}
	}
	if err := s.define(user, false); err != nil {
		return nil, err
	}
	for _, m := range s.metrics {
		if m.User {
			all[strings.ToLower(m.Name)] = all.expand(m, 0)
		}
	}
	return all, nil
}

type choiceTable map[string][]Choice

// expand returns a choice for each way of computing the metrics that m uses.
func (t choiceTable) expand(m Metric, loss int) []Choice {
	choices := []Choice{{m.uses.counters, loss}}
	for _, name := range m.uses.metrics {
		var joined []Choice
		for _, a := range choices {
			for _, b := range t[strings.ToLower(name)] {
				joined = append(joined, Choice{union(slices.Clone(a.Counters), b.Counters...), a.Loss + b.Loss})
			}
		}
		choices = best(joined)
	}
	return choices
}

// best sorts choices, and bounds their number, which multiplies with each metric that a formula uses.
func best(choices []Choice) []Choice {
	slices.SortStableFunc(choices, func(a, b Choice) int { return a.Loss - b.Loss })
	return choices[:min(len(choices), 256)]
}

// union appends the names that list lacks.
func union(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
