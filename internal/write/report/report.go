// Package report holds the whole answer about a run, puts it into words and tables, and prints those on a
// terminal.
//
// A Report is a job.Run with its comparison to a baseline and the outcomes of its rules. Its JSON is what
// `report --format json` prints. The functions of this package turn it into sections, which Print lays out
// for a terminal and package html for a page. They only choose and word what the result holds: no figure,
// verdict or caveat is decided here.
package report

import (
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/gate"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// Report is the result that every output is made from.
type Report struct {
	*job.Run
	Checks []gate.Check `json:"fail_if,omitempty"`
	// Baseline is nil until Compare or SetBaseline is called.
	Baseline *compare.Comparison `json:"baseline,omitempty"`

	// SortedBy and Columns name figures for the tables of kernels and ranges, if the user chose any.
	SortedBy string   `json:"-"`
	Columns  []string `json:"-"`
}

// New returns the report on the captures of one run.
func New(captures ...*analysis.Capture) *Report { return &Report{Run: job.Combine(captures...)} }

// Compare compares the run with one of a baseline.
func (r *Report) Compare(baseline *Report) { r.SetBaseline(compare.Runs(baseline.Run, r.Run)) }

// Check tries a rule, and adds the outcome to Checks. It fails if the rule is undecided.
func (r *Report) Check(rule gate.Rule) error {
	check, err := rule.Try(r.Run, r.Baseline)
	r.Checks = append(r.Checks, check)
	return err
}

// OfGPU returns a report on the kernels of one GPU. It has no baseline, because runs are compared whole.
func (r *Report) OfGPU(g *analysis.GPU) *Report { return &Report{Run: r.Run.OfGPU(g)} }
