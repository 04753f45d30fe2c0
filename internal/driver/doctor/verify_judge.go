package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Comparison is a known answer, beside what rocspm made of the samples. All is in words, as it is printed.
type Comparison struct {
	Expected string `json:"expected"`
	// Measured is "-" if nothing could be measured.
	Measured  string `json:"measured"`
	Tolerance string `json:"tolerance"`
	// Reason says why the tolerance is what it is.
	Reason string `json:"reason"`
	// Figures names what can be believed if the check is ok, and cannot if it fails.
	Figures string `json:"figures"`
	// Remark is something else that the check has measured.
	Remark string `json:"remark,omitempty"`
}

// outcome is what a check has measured, before the circumstances are weighed.
type outcome struct {
	expected, measured, tolerance string
	agrees                        bool
	// tooLow says that the counts fall short. Other work only adds to them, so it is no excuse for that.
	tooLow bool
	// unsettled is the reason why there is no answer, if there is none.
	unsettled string
	remark    string
}

// mostWorking is the share of the samples between kernels that may show work on a GPU that is taken as idle.
// mostBusy is the most that gpu_busy may then be.
const (
	mostWorking = 0.01
	mostBusy    = 0.1
)

const (
	adviceAlone = "run it again while nothing else uses the GPU"
	notTaken    = "its kernels were not recorded, because of the failure above"
	notTraced   = "not every call of its kernels was traced"
)

// judgedPasses is the evidence of a verification, with what has been observed in its passes.
type judgedPasses struct {
	*Evidence
	// facts has the passes that have both a capture and a program, by name.
	facts map[string]*passFacts
}

// verify adds the findings of a verification to those of its self-test.
func (d *Diagnosis) verify(e *Evidence) error {
	j := judgedPasses{e, map[string]*passFacts{}}
	for i := range e.Verification.Passes {
		if p := &e.Verification.Passes[i]; p.Recorded && p.Program != nil && p.Failure == "" {
			facts, err := observePass(p)
			if err != nil {
				return err
			}
			j.facts[p.Name] = facts
		}
	}
	// Kernels of our own settle these better than the self-test can.
	d.Findings = slices.DeleteFunc(d.Findings, func(f Finding) bool {
		return slices.Contains([]string{highHalvesCheck, harvestedCheck, idleCheck}, f.Check)
	})
	underLoad, err := j.checkUnderLoad()
	kernels, executed := j.checkResults()
	d.Findings = append(d.Findings, kernels, j.checkTraced(), j.checkKept(), j.checkAlone())
	d.Findings = append(d.Findings, underLoad...)
	for _, c := range knownAnswers {
		d.Findings = append(d.Findings, j.compare(c))
	}
	d.PlumbingOnly = d.Simulated || len(j.facts) > 0 && !executed
	return err
}

// checkResults checks that every kernel ran, and computed what it should. It also reports whether any left a result.
func (j judgedPasses) checkResults() (_ Finding, executed bool) {
	const check = "kernels' results"
	var all, done, right int
	failure := ""
	for _, p := range j.Verification.Passes {
		a, d, r := p.rightResults()
		all, done, right = all+a, done+d, right+r
		if p.Failure != "" {
			failure = fmt.Sprintf("in the pass %q, %s", p.Name, p.Failure)
		}
	}
	switch {
	case failure != "":
		return newFinding(check, Fail, "nothing more was tried after this: %s", failure), done > 0
	case all == 0:
		return newFinding(check, Unsettled, "no kernel was launched, because the recording failed"), false
	case right < all:
		return newFinding(check, Fail, "of %d kernels, %d left a result and %d the right one, so their work is not "+
			"known, and no figure can be confirmed; %s", all, done, right, adviceReport), done > 0
	}
	return newFinding(check, OK, "all %s computed what they should", text.Count(int64(all))), true
}

func (j judgedPasses) checkTraced() Finding {
	const check = "kernels traced"
	var launched, traced int
	for _, f := range j.facts {
		launched, traced = launched+len(slices.Concat(f.Program.Sampled...)), traced+len(f.kernels)
	}
	switch {
	case launched == 0:
		return newFinding(check, Unsettled, notTaken)
	case traced != launched:
		return newFinding(check, Fail, "%d were launched while sampling and %d traced, so lists of kernels will be "+
			"wrong; %s", launched, traced, adviceReport)
	}
	return newFinding(check, OK, "all %s that were launched while sampling", text.Count(int64(traced)))
}

func (j judgedPasses) checkKept() Finding {
	const check, mostLost = "samples kept", 0.005
	var kept, lost int64
	for _, f := range j.facts {
		kept, lost = kept+f.report.Samples, lost+f.report.LostSamples
	}
	switch {
	case len(j.facts) == 0:
		return newFinding(check, Unsettled, notTaken)
	case kept == 0 || float64(lost) > mostLost*float64(kept+lost):
		return newFinding(check, Fail, "%s were kept and %s lost, so recordings will have gaps; if the host's CPUs "+
			"were not overloaded, %s", text.Count(kept), text.Count(lost), adviceReport)
	}
	return newFinding(check, OK, "%s, and %s lost", text.Count(kept), text.Count(lost))
}

// disturbed reports whether a pass has counts that its own kernels do not explain. Without the lock, another
// process's waves are not counted, and may show only in gpu_busy.
func (j judgedPasses) disturbed(f *passFacts) bool {
	return f.rest.working > mostWorking || j.Verification.Others != 0 && f.rest.busy > mostBusy
}

// checkAlone checks that nothing was counted between the kernels. If something was, only the driver's list of
// processes can tell other work from counts that mean nothing.
func (j judgedPasses) checkAlone() Finding {
	const check = "other work"
	disturbed, watched, worst := false, len(j.facts) > 0, 0.0
	for _, f := range j.facts {
		disturbed, watched = disturbed || j.disturbed(f), watched && f.rest.samples > 0
		worst = max(worst, f.rest.working)
	}
	others := j.Verification.Others
	switch {
	case disturbed && others == 0:
		return newFinding(check, Fail, "%s of the samples between the kernels show work, although the driver lists "+
			"no other process on this GPU, so the counts or their times are wrong; if it is so a second time, %s",
			text.Percent(worst), adviceReport)
	case disturbed:
		return newFinding(check, Unsettled, "the GPU was at work between the kernels, probably for another process, "+
			"whose counts cannot be told from theirs; %s", adviceAlone)
	case !watched:
		return newFinding(check, Unsettled, "there are no samples from between the kernels")
	case others > 0:
		return newFinding(check, OK, "none was counted between the kernels, although other processes have queues "+
			"on this GPU: %d", others)
	}
	return newFinding(check, OK, "none was counted between the kernels")
}

// checkUnderLoad makes the self-test's checks that need a busy GPU. Our own kernels have filled every CU, so what
// the self-test would leave unsettled for want of work is a failure here.
func (j judgedPasses) checkUnderLoad() ([]Finding, error) {
	f := j.facts[positionsPass]
	if f == nil {
		return []Finding{
			newFinding(highHalvesCheck, Unsettled, notTaken), newFinding(harvestedCheck, Unsettled, notTaken),
		}, nil
	}
	o, err := observe(f.Capture)
	if err != nil {
		return nil, err
	}
	findings := []Finding{o.checkHighHalves(), o.checkHarvested(j.Instances)}
	for i := range findings {
		switch finding := &findings[i]; {
		case finding.Status != Fail && j.doubt(f) != "":
			finding.Status, finding.Detail = Unsettled, j.doubt(f)
		case finding.Status == Unsettled:
			finding.Status = Fail
			finding.Detail = strings.Replace(finding.Detail, "; "+adviceLoad,
				", under kernels that fill the GPU; unless a CU mask is set, "+adviceReport, 1)
		}
	}
	return findings, nil
}

// doubt returns the reason why a pass can confirm nothing, or "".
func (j judgedPasses) doubt(f *passFacts) string {
	switch all, _, right := f.rightResults(); {
	case right < all:
		return "the kernels did not leave the right results, so their work is not known"
	case j.disturbed(f):
		return "something else was counted besides the kernels; " + adviceAlone
	case f.rest.samples == 0:
		return "there are no samples from between the kernels, so other work cannot be ruled out"
	}
	return ""
}

// compare makes a check, and weighs its outcome. Other work can both spoil a right count and make up for a wrong
// one, so beside it no outcome settles anything.
func (j judgedPasses) compare(c knownAnswer) Finding {
	pass, unsettled := c.pass, notTaken
	switch {
	case pass == unlockedPass && !j.Locked:
		pass = defaultPass
	case c.needsLock && !j.Locked:
		pass, unsettled = "", "the profiler lock could not be taken, so only commands that rocspm starts are "+
			"counted; to settle it, run with CAP_PERFMON"
	}
	f, o := j.facts[pass], outcome{unsettled: unsettled}
	if f != nil {
		if s, instead := f.subject(c.kernel, !c.onlyTimes); instead != nil {
			o = *instead
		} else {
			o = c.measure(s)
		}
	}
	switch others := j.Verification.Others; {
	case o.unsettled != "":
	case o.agrees || others != 0 && j.disturbed(f):
		o.unsettled = j.doubt(f)
	case others > 0 && !o.tooLow:
		o.unsettled = "another process has a queue on this GPU, and may have run beside the kernel; " + adviceAlone
	}
	finding := newFinding(c.name, OK, "as expected, which confirms %s", c.figures)
	if o.unsettled != "" {
		finding = newFinding(c.name, Unsettled, "not confirmed: %s", o.unsettled)
	} else if !o.agrees {
		finding = newFinding(c.name, Fail, "do not trust %s on this GPU%s", c.figures, c.cure)
	}
	finding.Comparison = &Comparison{
		Expected: cmp.Or(o.expected, "-"), Measured: cmp.Or(o.measured, "-"), Tolerance: cmp.Or(o.tolerance, "-"),
		Reason: c.reason, Figures: c.figures, Remark: o.remark,
	}
	return finding
}
