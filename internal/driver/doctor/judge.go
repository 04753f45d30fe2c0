package doctor

import (
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

const (
	adviceReport = "please report it, with the bundle"
	adviceLoad   = "run the self-test again while a workload keeps the whole GPU busy"
)

// The checks of the self-test that need a busy GPU, and the one that needs an idle one.
const (
	highHalvesCheck = "SQ high halves"
	harvestedCheck  = "harvested instances"
	idleCheck       = "gpu_busy"
)

// Judge returns what some evidence shows. It depends on nothing else, so a bundle gives the same on any machine.
func Judge(e *Evidence) (*Diagnosis, error) {
	o, err := observe(e.Capture)
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{Simulated: o.simulated, Findings: o.judge(e)}
	if e.Verification != nil {
		err = d.verify(e)
	}
	return d, err
}

// judge returns the findings of a self-test.
func (o *observations) judge(e *Evidence) []Finding {
	recording := newFinding("recording", OK, "start, swaps, stop, drain and release all worked")
	if e.Failure != "" {
		recording = newFinding("recording", Fail, "%s", e.Failure)
	}
	findings := []Finding{recording, o.checkStreaming()}
	if o.samples() == 0 {
		return findings
	}
	clock := o.checkClock()
	tail := newFinding("drained tail", Unsettled,
		"it can be judged only on the GPU's own clock, after a stop that worked")
	if clock.Status == OK && e.StopTicks != 0 && e.Failure == "" {
		tail = o.checkTail(e.StopTicks)
	}
	findings = append(findings,
		clock, o.checkInterval(e.Locked), o.checkHighHalves(), o.checkHarvested(e.Instances), tail)
	// Without the lock, a workload's waves are not counted.
	if e.Locked && o.waveless > o.samples()/2 {
		findings = append(findings, o.checkIdle())
	}
	return findings
}

func (o *observations) samples() (n int) {
	for _, x := range o.xccs {
		n += x.samples
	}
	return n
}

// checkStreaming checks that every XCC sent more than half as many samples as the one that sent most.
func (o *observations) checkStreaming() Finding {
	const check = "all XCCs streaming"
	var counts []int
	for _, x := range o.xccs {
		counts = append(counts, x.samples)
	}
	if slices.Min(counts) <= slices.Max(counts)/2 {
		return newFinding(check, Fail, "the XCCs sent %v samples, so totals will be too low; %s", counts, adviceReport)
	}
	return newFinding(check, OK, "each of %d sent %d to %d samples",
		len(counts), slices.Min(counts), slices.Max(counts))
}

// checkClock checks that the samples' timestamps come from the GPU's own clock.
func (o *observations) checkClock() Finding {
	const check = "timestamp clock"
	rate := text.SI(o.device.TickHz, "Hz")
	if o.mistimed > 0 {
		return newFinding(check, Fail, "read as the GPU's %s clock, %d of %d timestamps lie outside the recording, "+
			"so time_ns, rates and kernel attribution will be wrong: use gpu_ticks; %s",
			rate, o.mistimed, o.samples(), adviceReport)
	}
	return newFinding(check, OK, "read as the GPU's %s clock, all lie between the start and the stop", rate)
}

// checkInterval checks that SQ_CYCLES equals the sampling interval, or a multiple of it where the hardware
// merged windows.
func (o *observations) checkInterval(locked bool) Finding {
	const check = metrics.ClockCounter
	if wrong := o.cycles - o.oneWindow - o.merged; wrong > o.cycles/100 || o.cycles == 0 {
		cure := adviceReport
		if !locked {
			cure = "try again with CAP_PERFMON, for the profiler lock, and if it stays so, " + cure
		}
		return newFinding(check, Fail, "%d of %d values are not the interval of %d cycles or a multiple, "+
			"so utilisations will be wrong; %s",
			wrong, o.cycles, o.stream.Interval, cure)
	}
	return newFinding(check, OK, "%d of %d values are the interval, and %d are merged windows",
		o.oneWindow, o.cycles, o.merged)
}

// checkHighHalves checks that the upper 16 bits of SQ counters hold possible values.
func (o *observations) checkHighHalves() Finding {
	const check = highHalvesCheck
	switch {
	case o.badHigh > 0:
		return newFinding(check, Fail, "%d are more than the hardware could have counted; "+
			"record with --sq-bits 16, and %s", o.badHigh, adviceReport)
	case o.goodHigh == 0:
		return newFinding(check, Unsettled, "none is wrong, but no count passed 65535; %s", adviceLoad)
	}
	return newFinding(check, OK, "%d are in use, and all are possible", o.goodHigh)
}

// checkIdle checks that gpu_busy is low while no wave runs.
func (o *observations) checkIdle() Finding {
	const check = idleCheck
	if o.busyWaveless > o.waveless/2 {
		return newFinding(check, Warn, "it is high in %d of %d samples without waves, so it may not show idle time: "+
			"read occupancy instead; %s", o.busyWaveless, o.waveless, adviceReport)
	}
	return newFinding(check, OK, "it is low in %d of %d samples without waves", o.waveless-o.busyWaveless, o.waveless)
}

// checkHarvested checks that harvested CUs, which are disabled at the factory, read zero, and that every
// working CU is among the present instances that rocspm records.
func (o *observations) checkHarvested(present int) Finding {
	const check = harvestedCheck
	counting, positions := 0, 0
	for _, x := range o.xccs {
		counting += len(x.counting)
	}
	for _, column := range o.stream.Columns {
		if column.Counter == perCUCounter {
			positions += o.device.XCCs
		}
	}
	switch cus := o.device.CUs; {
	case counting > cus:
		return newFinding(check, Fail, "%d positions count, for %d CUs, so TA, TD and TCP sums will be too high; %s",
			counting, cus, adviceReport)
	case counting < cus:
		return newFinding(check, Unsettled, "only %d of %d CUs counted; %s", counting, cus, adviceLoad)
	}
	for _, x := range o.xccs {
		for i := range x.counting {
			if column := o.stream.Columns[i]; column.Instance >= present {
				return newFinding(check, Fail, "%s counts, but lies beyond the %d instances that rocspm records, "+
					"so sums will be too low; %s",
					column.Name, present, adviceReport)
			}
		}
	}
	return newFinding(check, OK, "the %d CUs count, and the other %d positions read zero", counting, positions-counting)
}

// checkTail checks that the samples of every XCC go on until the stop.
func (o *observations) checkTail(stopTicks uint64) Finding {
	const check = "drained tail"
	for xcc, x := range o.xccs {
		// The interval in progress is never sampled, and the clock may just have dropped.
		if short := int64(stopTicks - x.lastTicks); x.samples > 0 && short > int64(16*x.longestStep) {
			return newFinding(check, Fail, "the last sample of XCC %d is %s before the stop, "+
				"so recordings will lack their end; %s",
				xcc, text.Duration(int64(float64(short)/o.device.TickHz*1e9)), adviceReport)
		}
	}
	return newFinding(check, OK, "every XCC's samples reach the stop")
}
