package doctor

import (
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/gpu/known"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/verdict"
)

// knownAnswer is a check of one kernel in one pass.
type knownAnswer struct {
	name, pass, kernel string
	// needsLock says that the pass must have had the profiler lock, and onlyTimes that it needs no counts.
	needsLock, onlyTimes bool
	measure              func(subject) outcome
	// figures and reason are as in a Comparison. cure, if there is one, goes on from a sentence about a failure.
	figures, reason, cure string
}

const (
	edgesReason = "the samples at a kernel's edges are shared with its neighbours"
	bytesReason = edgesReason + ", and L2 may hold a little of the buffer"
	blockReason = "a block counts if its figure is within 10% of the known one or, without one, is well above zero"
)

var knownAnswers = []knownAnswer{
	{
		name: "bytes read", pass: defaultPass, kernel: known.Read,
		measure: func(s subject) outcome { return compareReads(s, 0.05) },
		figures: "read_bytes and bandwidth", reason: bytesReason,
	},
	{
		name: "bytes written", pass: defaultPass, kernel: known.Write,
		measure: func(s subject) outcome { return near(s.work(bytesWritten), s.amount("write_bytes"), 0.05, si("B")) },
		figures: "write_bytes and bandwidth", reason: bytesReason,
	},
	{
		name: "matrix FLOPs", pass: flopsPass, kernel: known.Matrix,
		measure: func(s subject) outcome {
			expected := s.work(func(w known.Work) float64 { return w.MatrixFLOPs })
			return near(expected, s.Metrics["matrix_flops"]*s.seconds(), 0.03, si(""))
		},
		figures: "matrix_flops", reason: edgesReason,
	},
	{
		name: "vector FLOPs", pass: flopsPass, kernel: known.Vector,
		measure: func(s subject) outcome {
			expected := s.work(func(w known.Work) float64 { return w.VectorFLOPs })
			return near(expected, s.Metrics["vector_flops_f32"]*s.seconds(), 0.03, si(""))
		},
		figures: "vector_flops_f32", reason: edgesReason,
	},
	{
		name: "LDS conflict cycles", pass: defaultPass, kernel: known.LDS,
		measure: func(s subject) outcome {
			expected := s.work(func(w known.Work) float64 { return w.ConflictCycles })
			cycles := s.Metrics["shader_clock"] * s.seconds() * float64(s.pass.device.CUs)
			return near(expected, s.Metrics["lds_conflict_share"]*cycles, 0.05, si(""))
		},
		figures: "lds_conflict_share",
		reason:  edgesReason + ", and an LDS that serves a whole wave at once loses 63 cycles, not 62",
	},
	{
		name: "occupancy", pass: defaultPass, kernel: known.Resident,
		measure: func(s subject) outcome { return compareOccupancy(s, 0.05) },
		figures: "occupancy and waves_per_cu",
		reason:  "only one workgroup times itself, and the others may stay a few microseconds more or less",
	},
	{
		name: "a kernel's duration", pass: defaultPass, kernel: known.Timer, onlyTimes: true, measure: compareDuration,
		figures: "kernels' times",
		reason:  "the trace also holds the start and the end of a dispatch, which take up to 5 us on an MI300X",
	},
	{
		name: "kernels against samples", pass: defaultPass, kernel: known.Pulse, measure: comparePlacement,
		figures: "short kernels' counts",
		reason:  "the start of a dispatch and its end need not take equally long, and the fit corrects up to 4 us",
	},
	{
		name: "a 3 us kernel's bytes", pass: defaultPass, kernel: known.ShortRead, measure: compareShortReads,
		figures: "fitted figures",
		reason:  "the kernel is shorter than a sample, and on samples from real silicon a fit errs by up to 12%",
	},
	{
		name: "late writes", pass: defaultPass, kernel: known.ShortWrite, measure: compareLateWrites,
		figures: "short kernels' write_bytes",
		reason:  "the writes are few, so the command processor's own and those of the kernels' results show",
	},
	{
		name: "cost of tracing", pass: defaultPass, kernel: known.Empty, onlyTimes: true, measure: compareTracingCost,
		figures: "short kernels' times", cure: ", where tracing slows them by more than the manual says: " +
			"use --no-kernels for workloads of tiny kernels",
		reason: "the manual's figure is another tracer's, on one MI355X",
	},
	{
		name: "gpu_busy when idle", pass: defaultPass, kernel: known.Read, measure: compareIdleness,
		figures: "gpu_busy and idle time", cure: ": read occupancy instead",
		reason: "an idle command processor still looks at its queues; a busy one must read over half",
	},
	{
		name: "counting with the lock", pass: defaultPass, kernel: known.Read, needsLock: true, measure: compareBlocks,
		figures: "privileged recordings", reason: blockReason,
	},
	{
		name: "counting without the lock", pass: unlockedPass, kernel: known.Read, measure: compareBlocks,
		figures: "unprivileged recordings", cure: ": record with CAP_PERFMON", reason: blockReason,
	},
	builtFor(known.Read, ledger.VerdictBandwidth),
	builtFor(known.Matrix, ledger.VerdictMatrix),
	builtFor(known.Vector, ledger.VerdictVector),
	builtFor(known.LDS, ledger.VerdictLDS),
	builtFor(known.Strided, ledger.VerdictMemoryPath),
	builtFor(known.Chase, ledger.VerdictLatency),
	builtFor(known.FewGroups, ledger.VerdictSmallGrid),
	// Where the fit cannot tell a short kernel from its neighbours, too_short is the honest answer.
	builtFor(known.Empty, verdict.Overhead, ledger.VerdictTooShort),
}

func bytesRead(w known.Work) float64    { return w.ReadBytes }
func bytesWritten(w known.Work) float64 { return w.WriteBytes }

func si(unit string) func(float64) string { return func(v float64) string { return text.SI(v, unit) } }

// microseconds writes a time that is given in nanoseconds, and never as -0.0.
func microseconds(ns float64) string { return fmt.Sprintf("%.1f us", math.Round(ns/100)/10+0.001) }

// near compares two values, which may differ by a share of the expected one.
func near(expected, measured, share float64, format func(float64) string) outcome {
	o := outcome{
		expected: format(expected), measured: format(measured), tolerance: text.WholePercent(share),
		agrees: math.Abs(measured-expected) <= share*expected, tooLow: measured < expected,
	}
	if !(expected > 0) || math.IsInf(expected, 0) {
		return outcome{measured: o.measured, unsettled: noReadings}
	}
	return o
}

const noReadings = "the kernels left no readings of the GPU's clock"

func compareReads(s subject, share float64) outcome {
	return near(s.work(bytesRead), s.amount("read_bytes"), share, si("B"))
}

func compareOccupancy(s subject, share float64) outcome {
	return near(s.ownOccupancy(), s.Metrics["occupancy"], share, text.TenthsPercent)
}

func compareShortReads(s subject) outcome {
	calls := float64(s.Calls)
	o := near(s.work(bytesRead)/calls, s.amount("read_bytes")/calls, 0.15, si("B"))
	if s.Method != ledger.Fitted {
		o.remark = "rocspm did not fit this kernel, but shared its samples by time"
	}
	return o
}

func compareDuration(s subject) outcome {
	const mostUnder, mostOver = 1000, 8000
	own, traced := s.ownSeconds()*1e9/float64(s.Calls), s.MeanNs()
	if !(own > 0) {
		return outcome{measured: microseconds(traced), unsettled: noReadings}
	}
	return outcome{
		expected: microseconds(own), measured: microseconds(traced), tolerance: "-1 to +8 us",
		agrees: traced >= own-mostUnder && traced <= own+mostOver,
	}
}

// comparePlacement finds the middle of the waves that were counted around each call, and compares it with the
// middle of the call. It gives the XCC that is furthest off.
func comparePlacement(s subject) outcome {
	const marginNs, mostOffNs = 100_000, 5000
	// Counts that are even over time have their middle in the right place too, so most must lie in the calls.
	const leastInside = 0.8
	o := outcome{expected: "0.0 us off", tolerance: microseconds(mostOffNs), agrees: true}
	calls, worst := s.pass.traced(s.Name), 0.0
	for _, samples := range s.pass.samples {
		var waves, inside, moment float64
		for _, k := range calls {
			for _, sample := range between(samples, k.BeginNs-marginNs, k.EndNs+marginNs) {
				waves += sample.waves
				moment += sample.waves * float64(sample.middleNs()-(k.BeginNs+k.EndNs)/2)
				if sample.endNs > k.BeginNs && sample.beginNs < k.EndNs {
					inside += sample.waves
				}
			}
		}
		if waves == 0 || inside < leastInside*waves {
			o.measured, o.agrees = "elsewhere", false
			return o
		}
		if off := moment / waves; math.Abs(off) > math.Abs(worst) {
			worst = off
		}
	}
	o.measured, o.agrees = microseconds(worst)+" off", math.Abs(worst) <= mostOffNs
	return o
}

// compareLateWrites checks that writes which fit in L2 are all counted sooner or later, and measures how late.
func compareLateWrites(s subject) outcome {
	const marginNs = 50_000
	long, instead := s.pass.subject(known.Write, true)
	if instead != nil {
		return *instead
	}
	calls, evictions := s.pass.traced(s.Name), s.pass.traced(known.Evict)
	if len(calls) == 0 || len(evictions) != len(calls) {
		return outcome{unsettled: notTraced}
	}
	var all, late, delay float64
	for _, samples := range s.pass.samples {
		next := 0
		from, to := calls[0].BeginNs-marginNs, evictions[len(evictions)-1].EndNs+marginNs
		for _, sample := range between(samples, from, to) {
			for next+1 < len(calls) && calls[next+1].BeginNs < sample.endNs {
				next++
			}
			all += sample.writes
			if sample.beginNs > calls[next].EndNs {
				late += sample.writes
				delay += sample.writes * float64(sample.middleNs()-calls[next].EndNs)
			}
		}
	}
	// The long kernel says what rocspm takes a count to be worth.
	bytesPerCount := long.Metrics["write_bytes"] / max(long.Counters[s.pass.writeCounter], 1)
	o := near(s.work(bytesWritten), all*bytesPerCount, 0.1, si("B"))
	o.remark = "they reach memory before the sample in which their kernel ends is over"
	if late > 0.01*all {
		o.remark = fmt.Sprintf("%s of them reach memory after their kernel's last sample, on average %s after its "+
			"end, and are credited to whatever runs then", text.WholePercent(late/all), microseconds(delay/late))
	}
	return o
}

// compareTracingCost compares the pace of empty kernels, by their own readings of the clock, before and during
// the recording.
func compareTracingCost(s subject) outcome {
	const documentedNs, toleranceNs = 2000, 4000
	period := func(launches known.Batch) float64 {
		var periods []float64
		for i := 1; i < len(launches); i++ {
			ticks := launches[i].Result.BeginTicks - launches[i-1].Result.BeginTicks
			periods = append(periods, float64(ticks)/s.pass.device.TickHz*1e9)
		}
		return analysis.Median(periods)
	}
	untraced, traced := period(launchesOf(s.Name, s.pass.Program.Unsampled)), period(s.launches)
	if !(untraced > 0 && traced > 0) {
		return outcome{unsettled: noReadings}
	}
	return outcome{
		expected: microseconds(documentedNs), measured: microseconds(traced - untraced),
		tolerance: microseconds(toleranceNs), agrees: math.Abs(traced-untraced-documentedNs) <= toleranceNs,
		remark: fmt.Sprintf("an empty kernel takes %s alone, and %s while it is traced and sampled",
			microseconds(untraced), microseconds(traced)),
	}
}

func compareIdleness(s subject) outcome {
	o := outcome{
		expected: "0%", measured: text.WholePercent(s.pass.rest.busy), tolerance: text.WholePercent(mostBusy),
		agrees: s.pass.rest.busy <= mostBusy,
	}
	if busy := s.Metrics["gpu_busy"]; !(busy > 0.5) {
		o.measured, o.agrees, o.tooLow = text.WholePercent(busy)+" at work", false, true
	}
	return o
}

// compareBlocks checks that each block of the default counters counts the work of another process than the
// one that samples.
func compareBlocks(reads subject) outcome {
	resident, instead := reads.pass.subject(known.Resident, true)
	if instead != nil {
		return *instead
	}
	waves := compareOccupancy(resident, 0.1)
	var wrong []string
	for block, counts := range map[string]bool{
		"SQ": waves.agrees || waves.unsettled != "", "TCC": compareReads(reads, 0.1).agrees,
		"TA": reads.Metrics["vmem_util"] > 0.05, "CPF": reads.Metrics["gpu_busy"] > 0.5,
	} {
		if !counts {
			wrong = append(wrong, block)
		}
	}
	slices.Sort(wrong)
	if len(wrong) > 0 {
		return outcome{expected: "4 blocks", measured: "not " + text.List(wrong)}
	}
	return outcome{expected: "4 blocks", measured: "4 blocks", agrees: true, unsettled: waves.unsettled}
}

// builtFor checks that a kernel gets the verdict that it was built for, or one of some others that are as right.
func builtFor(kernel string, want ledger.Verdict, others ...ledger.Verdict) knownAnswer {
	return knownAnswer{
		name: "verdict: " + want.Title(), pass: defaultPass, kernel: kernel,
		figures: "that verdict", reason: "the kernel does nothing else",
		measure: func(s subject) outcome {
			o := outcome{expected: want.Title(), measured: "none"}
			if s.Diagnosis != nil && s.Verdict != "" {
				o.measured, o.agrees = s.Verdict.Title(), s.Verdict == want || slices.Contains(others, s.Verdict)
			}
			if !o.agrees && !deserves(s, want) {
				o.unsettled = "on this GPU the kernel was too slow to deserve that verdict"
			}
			return o
		},
	}
}

// deserves reports whether a kernel was as fast as it was built to be. For two verdicts that is up to the GPU,
// and the kernel's time tells without any counter.
func deserves(s subject, want ledger.Verdict) bool {
	switch peak := s.pass.device.Bandwidth; want {
	case ledger.VerdictBandwidth:
		return peak > 0 && s.work(bytesRead)/s.seconds() > 1.05*verdict.BoundFrom*peak
	case verdict.Overhead:
		const longestNs = 8000 // twice what the start and the end of a call are known to take
		return s.MeanNs() < longestNs
	default:
		return true
	}
}
