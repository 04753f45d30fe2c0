package report

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// checkSection gives the outcome of each rule, with the cases that failed or else the nearest.
func checkSection(r *Report) []Section {
	const most = 8
	if len(r.Checks) == 0 {
		return nil
	}
	s := Section{Title: "Checks"}
	for _, check := range r.Checks {
		card := Card{Title: "passed: " + check.Rule}
		if check.Failed {
			card.Title = "FAILED: " + check.Rule
		}
		more := 0
		for i, c := range check.Cases {
			switch {
			case i > 0 && !c.Holds && !c.Inconclusive:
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
	if c.Name != "" {
		words = nameAndGrid(term.ShortenMiddle(c.ShortName, 60), c.Grid) + ": " + words
	}
	if check.Relative {
		words += fmt.Sprintf(", and was %s: %s", show(c.Baseline), changed(c.Change))
	}
	if c.PerSecond {
		words += " per second"
	}
	if c.Inconclusive {
		words += ". That is past the limit, but within its uncertainty: record for longer to tell"
	} else if !c.Holds && len(check.Cases) > 1 {
		words += fmt.Sprintf(", the nearest of %d", len(check.Cases))
	}
	return words + "."
}
