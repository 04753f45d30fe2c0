package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// Options says what Diagnose does.
type Options struct {
	Machine  host.Options
	SelfTest bool
	// Verify runs the self-test, and then kernels of known work.
	Verify bool
	// Bundle is the file for the evidence. If it is empty, a new name is chosen.
	Bundle string
	// Force allows an existing bundle to be replaced.
	Force bool
	// Replay names a bundle to judge again. This machine is then not examined.
	Replay string
}

// Diagnosis is the result of 'rocspm doctor'.
type Diagnosis struct {
	Simulated bool      `json:"simulated"`
	Findings  []Finding `json:"findings"`
	Bundle    string    `json:"bundle,omitempty"`
	// PlumbingOnly says that a verification's kernels were executed by no GPU, so that it proves nothing about one.
	PlumbingOnly bool `json:"plumbing_only,omitempty"`
}

// Diagnose runs the checks that the options ask for. With an error, it still returns the findings so far.
func Diagnose(ctx context.Context, o Options) (*Diagnosis, error) {
	d := &Diagnosis{Simulated: o.Machine.Simulate != ""}
	if o.Replay != "" {
		evidence, err := ReadBundle(o.Replay)
		if err != nil {
			return d, err
		}
		judged, err := Judge(evidence)
		if err != nil {
			return d, fmt.Errorf("the bundle %s is damaged: %w; make it again", o.Replay, err)
		}
		return judged, nil
	}
	name, gather := "self-test", SelfTest
	if o.Verify {
		name, gather = "verification", newVerifier(o.Machine).run // before Examine makes a queue of our own
	}
	d.Findings = Examine(o.Machine)
	if !o.SelfTest && !o.Verify {
		return d, nil
	}
	today := time.Now().Format(time.DateOnly)
	o.Bundle = cmp.Or(o.Bundle, fmt.Sprintf("rocspm-%s-%s-%d.zip", name, today, os.Getpid()))
	judged, err := testGPU(ctx, o, gather, d.Findings)
	if err != nil {
		return d, fmt.Errorf("no %s: %w", name, err)
	}
	judged.Findings, judged.Bundle = append(d.Findings, judged.Findings...), o.Bundle
	return judged, nil
}

// testGPU gathers evidence on one GPU, judges it, and writes its bundle.
func testGPU(
	ctx context.Context, o Options, gather func(context.Context, host.GPU) (*Evidence, error), machine []Finding,
) (*Diagnosis, error) {
	gpu, err := o.Machine.One()
	if err != nil {
		return nil, err
	}
	ctx, stop, err := app.HoldingGPU(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	file, err := outfile.Create(o.Bundle, outfile.Options{Force: o.Force})
	if err != nil {
		return nil, err
	}
	var judged *Diagnosis
	evidence, err := gather(ctx, gpu)
	if err == nil {
		judged, err = Judge(evidence)
	}
	if err == nil {
		err = WriteBundle(file, evidence, judged, machine)
	}
	if err != nil {
		file.Abort()
		return nil, err
	}
	return judged, file.Close()
}

// Failed reports whether any check has failed.
func (d *Diagnosis) Failed() bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Status == Fail })
}
