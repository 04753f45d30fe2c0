package report

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/gate"
)

// Outcome says in a few words what became of the rules, or else what the report is about.
func Outcome(r *Report) string {
	counts := map[gate.Outcome]int{}
	for _, check := range r.Checks {
		counts[check.Outcome]++
	}
	switch rules := text.Plural(len(r.Checks), "rule"); {
	case counts[gate.Failed] > 0:
		return fmt.Sprintf("FAILED %d of %s", counts[gate.Failed], rules)
	case counts[gate.Undecided] > 0:
		return fmt.Sprintf("CANNOT JUDGE %d of %s", counts[gate.Undecided], rules)
	case len(r.Checks) > 0:
		return "passed " + rules
	}
	return r.Captures[0].Name
}

// Digest returns the few sections that a pull request has room for: the rules and the comparison, or without a
// baseline the answer of a brief report.
func Digest(r *Report) []Section {
	const mostWarnings = 4
	var all []Section
	if r.Simulated {
		all = append(all, Section{Lead: Simulated})
	}
	for _, s := range Quality(r) {
		if more := len(s.Items) - mostWarnings; more > 0 {
			s.Items = append(s.Items[:mostWarnings], fmt.Sprintf("%d more: the full report lists them.", more))
		}
		all = append(all, s)
	}
	if r.Filter.Narrows() {
		all = append(all, Section{Lead: filtered(r)})
	}
	if r.Baseline == nil {
		return slices.Concat(all, checkSection(r), answer(r, rooms[len(rooms)/2]))
	}
	return slices.Concat(all, checkSection(r), comparisonSections(r, 5))
}
