package report

import (
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// This file gives a page the terminal's words in smaller pieces, so that it can make them into controls.

// Decisive returns the outcomes of the rules, and what has changed since the baseline.
func Decisive(r *Report) []Section { return decisive(r) }

// Diagnosis returns the cards of the kernels with the most time.
func Diagnosis(r *Report) []Section { return diagnosisSection(r, KernelCard) }

// Steps is what is said of one kind of step.
type Steps struct {
	// Budget has the title of the kind. Actions has a card for each of the kind's first actions.
	Budget, Actions Section
	Slow            []Section
}

// StepsOf words the kinds of step. It has none if a filter hides kernels.
func StepsOf(r *Report) (all []Steps) {
	if leadingSteps(r) == nil {
		return nil
	}
	for _, k := range r.StepKinds[:min(len(r.StepKinds), 1+ampleRoom.otherKinds)] {
		all = append(all, Steps{
			Budget: budgetSection(r, k, ampleRoom.parts), Actions: actionSection(r, k, ampleRoom.actions)[0],
			Slow: slowSection(r, k, ampleRoom.causes),
		})
	}
	return all
}

// PartTitle names a part of a step's budget.
func PartTitle(p steps.Part) string { return partTitle(p) }

// SlowCause says why one step was slow.
func SlowCause(r *Report, s *steps.Slow) string {
	return "Cause: " + causeWords(r, &steps.Cause{Part: s.Cause, Kernel: s.Kernel}) + "."
}

// GapCause names the cause of a gap and explains it. It returns "" for no cause.
func GapCause(cause ledger.Cause) string {
	for _, c := range causes {
		if c.cause == cause {
			return capital(c.word) + ": " + c.note
		}
	}
	return ""
}

// Doubtful returns a figure of an entry with its uncertainty, or "" if it has none that a table would show.
func Doubtful(r *Report, f *job.Figure, e *job.Entry) string {
	if f.Unit == UnitChange {
		return figureCell(r, f, e)
	}
	uncertain := func(c job.Caveat) bool { return c.Code == job.Uncertain && slices.Contains(c.Metrics, f.Name) }
	if f.Series != nil && slices.ContainsFunc(e.Caveats, uncertain) {
		return e.Format(f.Series)
	}
	return ""
}

// CallCaution says why the counts of a single call are missing, or may not be its own. intervalNs is the length of
// a sample.
func CallCaution(ns, sampledNs, intervalNs int64, overlapped, fitted bool) string {
	switch {
	case overlapped:
		return "It shared the GPU with another kernel, so it has no counts of its own."
	case sampledNs == 0:
		return "No samples were credited to it."
	case fitted && ns < 2*intervalNs:
		return "It is shorter than two samples, so it shows its kernel's fitted average, not its own rates."
	case ns < 2*intervalNs:
		return "It is shorter than two samples, so its counts are mixed with those of its neighbours."
	case sampledNs < ns/10*9:
		return fmt.Sprintf("Only %s of its time was sampled.", text.WholePercent(float64(sampledNs)/float64(ns)))
	case fitted:
		return "The samples that it shares with its neighbours were divided by rates fitted over many calls."
	}
	return ""
}
