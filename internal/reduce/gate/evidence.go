package gate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/reduce/job"
)

// This file has what every rule asks of its runs. Besides that, a rule on a metric needs sound counters (counts.go),
// and one on kernels, ranges or steps needs a sound trace (trace.go). So a rule on time can pass although samples were
// lost.

// evidence returns the runs that the rule rests on.
func (t *trial) evidence() []*job.Run {
	runs := slices.Clone(t.runs)
	for i := 0; t.Relative && i < len(t.comparison.Before.Runs); i++ {
		runs = append(runs, t.comparison.Before.Runs[i].Whole)
	}
	return runs
}

// warning returns, as an error, the first warning of a run whose code is wanted.
func warning(run *job.Run, problem string, wanted func(code string) bool) error {
	for _, f := range run.Quality {
		if wanted(f.Code) {
			return fmt.Errorf("%s. %s: %s", problem, f.Capture, strings.TrimSuffix(f.Text, "."))
		}
	}
	return nil
}

func among(codes ...string) func(string) bool {
	return func(code string) bool { return slices.Contains(codes, code) }
}

// flaw returns the first error that some tests find in the evidence, or nil.
func (t *trial) flaw(tests ...func(*job.Run) error) error {
	for _, test := range tests {
		for _, run := range t.evidence() {
			if err := test(run); err != nil {
				return err
			}
		}
	}
	return nil
}

// failure returns an error if the application failed. It may be stopped by SIGINT or SIGTERM, as a server is, if
// it was in every run that is compared.
func (t *trial) failure(run *job.Run) error {
	const interrupted, terminated = 130, 143
	for _, c := range run.Captures {
		if c.ExitStatus == nil || *c.ExitStatus == 0 {
			continue
		}
		other := func(r *job.Run) bool { s := r.Captures[0].ExitStatus; return s == nil || *s != *c.ExitStatus }
		stopped := *c.ExitStatus == interrupted || *c.ExitStatus == terminated
		if !stopped || t.Relative && slices.ContainsFunc(t.evidence(), other) {
			return fmt.Errorf("the application of %s ended with status %d, so it may not have done all its work",
				c.Name, *c.ExitStatus)
		}
	}
	return nil
}

// unfinished returns an error if a run that is compared may have stopped before a slowdown could show.
func (t *trial) unfinished() error {
	if !t.Relative || t.comparison.Unfinished == "" {
		return nil
	}
	return errors.New(strings.TrimSuffix(t.comparison.Unfinished, "."))
}
