package table

import (
	"regexp"

	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// ChooseSteps takes the ranges that match as the steps, in place of those that would be found. It must be called before
// any event is added.
func (e *Events) ChooseSteps(ranges *regexp.Regexp) {
	*e.finder = *steps.NewFinder(ranges) // The listing already refers to this finder.
}
