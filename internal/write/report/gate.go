package report

import (
	"fmt"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

var outcomeWords = map[gate.Outcome]string{gate.Passed: "passed", gate.Failed: "FAILED", gate.Undecided: "CANNOT JUDGE"}

// checkSection gives the outcome of each rule, with the cases that decided it or else the nearest.
func checkSection(r *Report) []Section {
	const most = 5
	if len(r.Checks) == 0 {
		return nil
	}
	s := Section{Title: "Checks"}
	for _, check := range r.Checks {
		card := Card{Title: outcomeWords[check.Outcome] + ": " + check.Rule}
		if strings.HasPrefix(check.Reason, gate.NotComparable) { // The next section says why.
			card.Title += ", since " + gate.NotComparable
		} else if check.Reason != "" {
			card.Lines = append(card.Lines, "Reason: "+check.Reason+".")
		}
		more := 0
		for i, c := range check.Cases {
			switch {
			case i > 0 && !c.Holds && (check.Failed || !c.Inconclusive && c.Doubt == ""), !c.Value.Known():
			case i < most:
				card.Lines = append(card.Lines, caseWords(&check, &c))
			default:
				more++
			}
		}
		if more > 0 {
			card.Lines = append(card.Lines, fmt.Sprintf("%d more: --format json lists them all.", more))
		}
		s.Cards = append(s.Cards, card)
	}
	return []Section{s}
}

func caseWords(check *gate.Check, c *gate.Case) string {
	show := func(v analysis.Value) string {
		if check.Series.Unit == job.UnitNanoseconds {
			return nanoseconds(float64(v))
		}
		return figure(&check.Series, v)
	}
	words := marked(&check.Series) + " is " + show(c.Value)
	if c.Together {
		words = c.ShortName + ", for the average call: " + words
	} else if c.ShortName != "" {
		words = nameAndGrid(term.ShortenMiddle(c.ShortName, 60), c.Grid) + replacing(c.Replaces) + ": " + words
	}
	if check.Relative {
		words += fmt.Sprintf(", and was %s: %s", show(c.Baseline), changed(c.Change))
	}
	if c.PerSecond {
		words += " per second"
	} else if c.PerWork {
		words += " for the same work"
	}
	switch {
	case c.BySteady:
		words += ". That is noisy, but " + check.Steady + " " + changed(*c.Steady)
	case c.Holds && c.New != nil:
		words += ". That includes the new " + callsList(c.New, 3)
	case c.Holds || c.Doubt != "":
	case c.Inconclusive:
		words += ". That is past the limit, but within its noise"
	case c.Negligible:
		words += ". That is past the limit, but too little time to matter"
	case len(check.Cases) > 1:
		words += fmt.Sprintf(", the nearest of %d", len(check.Cases))
	}
	return words + "."
}

// replacing names what a kernel has taken the place of.
func replacing(replaced []compare.Calls) string {
	if replaced == nil {
		return ""
	}
	words := ", in place of " + callsLabel(&replaced[0])
	if more := len(replaced) - 1; more > 0 {
		words += " and " + text.Plural(more, "other")
	}
	return words
}
