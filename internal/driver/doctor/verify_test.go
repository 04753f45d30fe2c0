package doctor

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/gpu/known"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gather verifies a simulated GPU. The passes are recorded in virtual time, so no sample is lost to a busy machine.
// Their captures are raw, so that their counts can be changed.
func gather(t *testing.T, machine host.Options) *Evidence {
	t.Helper()
	gpu, err := machine.One()
	must(t, err)
	var raw [][]byte
	v := newVerifier(machine)
	v.record = func(c record.Config) (status int, err error) {
		synctest.Test(t, func(*testing.T) {
			signals, start := make(chan app.Event), time.Now()
			defer close(signals)
			c.Signals, c.Clock = signals, func() int64 { return int64(time.Hour + time.Since(start)) }
			c.Export.Raw = true
			status, err = record.Run(c)
			time.Sleep(time.Minute) // for the timers that are left
		})
		file, _ := os.ReadFile(c.Outputs[0])
		raw = append(raw, file)
		return status, err
	}
	e, err := v.run(t.Context(), gpu)
	must(t, err)
	for i := range e.Verification.Passes {
		e.Verification.Passes[i].Capture = raw[i]
	}
	return e
}

// statuses returns the checks that have each status.
func statuses(t *testing.T, e *Evidence) map[Status][]string {
	t.Helper()
	d, err := Judge(e)
	must(t, err)
	checks := map[Status][]string{}
	for _, f := range d.Findings {
		checks[f.Status] = append(checks[f.Status], f.Check)
	}
	return checks
}

// change damages a copy of some evidence.
type change func(*testing.T, *Evidence)

func (c change) of(t *testing.T, original *Evidence) *Evidence {
	described, err := json.Marshal(original)
	must(t, err)
	e := &Evidence{}
	must(t, json.Unmarshal(described, e))
	for i, member := range original.captures() {
		*e.captures()[i].data = *member.data
	}
	c(t, e)
	return e
}

// records changes the records of some passes, or of all if none is named.
func records(edit func(*capture.Header, capture.Record), names ...string) change {
	return func(t *testing.T, e *Evidence) {
		for i := range e.Verification.Passes {
			p := &e.Verification.Passes[i]
			if len(names) > 0 && !slices.Contains(names, p.Name) {
				continue
			}
			source, err := capture.NewReader(bytes.NewReader(p.Capture), p.Name)
			must(t, err)
			var file bytes.Buffer
			writer, err := capture.NewWriter(&file, source.Header(), capture.WriterOptions{Raw: true})
			must(t, err)
			_, err = capture.Copy(t.Context(), capture.Visitor(func(r capture.Record) error {
				edit(source.Header(), r)
				return writer.Write(r)
			}), struct{ capture.Source }{source}, nil) // which cannot defer reading the samples
			must(t, err)
			must(t, writer.Close())
			p.Capture = file.Bytes()
		}
	}
}

// counts changes every value of the counters whose names begin with a prefix, except the cycles.
func counts(prefix string, edit func(value, most float64) float64, passes ...string) change {
	le := binary.LittleEndian
	return records(func(h *capture.Header, r capture.Record) {
		samples, ok := r.(*capture.Samples)
		stream := &h.Streams[0]
		for _, c := range stream.Columns {
			if !ok || !strings.HasPrefix(c.Counter, prefix) || c.Counter == "SQ_CYCLES" {
				continue
			}
			most := min(c.MaxPerCycle*float64(stream.Interval), float64(uint64(1)<<c.Bits-2))
			for segment := range slices.Chunk(samples.Data, stream.SegmentSize) {
				value := uint32(le.Uint16(segment[c.Offset:]))
				if c.Bits == 32 {
					value |= uint32(le.Uint16(segment[c.Offset+capture.HighHalf:])) << 16
				}
				value = uint32(edit(float64(value), most))
				le.PutUint16(segment[c.Offset:], uint16(value))
				if c.Bits == 32 {
					le.PutUint16(segment[c.Offset+capture.HighHalf:], uint16(value>>16))
				}
			}
		}
	}, passes...)
}

func times(factor float64) func(value, _ float64) float64 {
	return func(value, _ float64) float64 { return value * factor }
}

func noise() func(_, most float64) float64 {
	random := rand.New(rand.NewPCG(1, 2))
	return func(_, most float64) float64 { return random.Float64() * most }
}

func kernels(edit func(*capture.Kernel)) change {
	return records(func(_ *capture.Header, r capture.Record) {
		if trace, ok := r.(*capture.Trace); ok {
			for i := range trace.Kernels {
				edit(&trace.Kernels[i])
			}
		}
	}, defaultPass)
}

func results(edit func(i int, l *known.Launch)) change {
	return func(_ *testing.T, e *Evidence) {
		for _, batch := range e.Verification.Passes[0].Program.Sampled {
			for i := range batch {
				edit(i, &batch[i])
			}
		}
	}
}

func others(n int, c change) change {
	return func(t *testing.T, e *Evidence) {
		e.Verification.Others = n
		c(t, e)
	}
}

// Some checks, by what they rest on.
const (
	readChecks   = "bytes read,a 3 us kernel's bytes,"
	writeChecks  = "bytes written,late writes,"
	shaderChecks = "matrix FLOPs,vector FLOPs,LDS conflict cycles,occupancy,"
	blockChecks  = "counting with the lock,counting without the lock,"
	amountChecks = readChecks + writeChecks + shaderChecks + blockChecks
	unitVerdicts = "verdict: matrix,verdict: vector,verdict: LDS,verdict: memory path,"
)

const smallGPU = "mi300x-qpx"

func TestEveryCheckFailsWhenItShould(t *testing.T) {
	sound := gather(t, host.Options{Simulate: smallGPU})
	all := statuses(t, sound)
	if len(all) != 1 || len(all[OK]) < len(knownAnswers) {
		t.Fatalf("a sound GPU has %v", all)
	}
	neverFailed := slices.Clone(all[OK])
	for name, c := range map[string]struct {
		// There is either a fault of the simulator, or a change to the sound evidence.
		fault  string
		change change
		// fails lists the checks that must fail. Others may, unless only is set.
		fails string
		only  bool
	}{
		"merge":                {fault: "merge", only: true},
		"torn":                 {fault: "torn", only: true},
		"wrong-clock":          {fault: "wrong-clock", fails: "timestamp clock"},
		"wrong-cycles":         {fault: "wrong-cycles", fails: "SQ_CYCLES"},
		"high-half":            {fault: "high-half", fails: "SQ high halves," + shaderChecks},
		"silent-xcc":           {fault: "silent-xcc", fails: "all XCCs streaming"},
		"ghost-cu":             {fault: "ghost-cu", fails: "harvested instances", only: true},
		"lost-tail":            {fault: "lost-tail", fails: "drained tail"},
		"drop":                 {fault: "drop", fails: "samples kept"},
		"imbalance":            {fault: "imbalance", fails: "bytes read," + writeChecks + shaderChecks + blockChecks},
		"slow":                 {fault: "slow", fails: "a kernel's duration,bytes read,matrix FLOPs"},
		"swap-fails in a pass": {fault: "swap-fails@40ms", fails: "kernels' results", only: true},
		"stop-hangs in a pass": {fault: "stop-hangs@40ms", fails: "kernels' results", only: true},
		"swap-fails at once":   {fault: "swap-fails@1ms", fails: "recording"},

		"all counts halved": {
			change: counts("", times(0.5)),
			fails:  amountChecks + unitVerdicts + "verdict: bandwidth,gpu_busy when idle",
		},
		"all counts a fifth too high": {change: counts("", times(1.2)), fails: amountChecks},
		"all counts zero": {
			change: counts("", times(0)), fails: amountChecks + unitVerdicts + "SQ high halves,harvested instances",
		},
		"counts that mean nothing": {
			change: counts("", noise()),
			fails:  amountChecks + "other work,kernels against samples,gpu_busy when idle,verdict: latency",
		},
		"counts that never change": {
			change: counts("", func(_, most float64) float64 { return most / 2 }),
			fails: amountChecks + "other work,kernels against samples,gpu_busy when idle," +
				"verdict: launch overhead",
		},
		"reads halved": {
			change: func(t *testing.T, e *Evidence) {
				counts("TCC_EA0_RD", times(0.5))(t, e)
				counts("TCC_BUBBLE", times(0.5))(t, e)
			},
			fails: readChecks + blockChecks + "verdict: bandwidth", only: true,
		},
		"writes 12% too low": {change: counts("TCC_EA0_WR", times(0.88)), fails: writeChecks, only: true},
		"matrix operations 5% too high": {
			change: counts("SQ_INSTS_VALU_MFMA", times(1.05)), fails: "matrix FLOPs", only: true,
		},
		"SQ counts nothing without the lock": {
			change: counts("SQ", times(0), unlockedPass), fails: "counting without the lock", only: true,
		},
		"CUs always busy": {
			change: counts("SQ_BUSY_CU", func(_, most float64) float64 { return most }), fails: "verdict: small grid",
		},
		"the command processor never rests": {
			change: counts("CPF", func(_, most float64) float64 { return most }),
			fails:  "gpu_busy when idle", only: true,
		},
		"kernels lie 10 us after their samples": {
			change: kernels(func(k *capture.Kernel) { k.BeginNs, k.EndNs = k.BeginNs+10_000, k.EndNs+10_000 }),
			fails:  "kernels against samples,a 3 us kernel's bytes",
		},
		"a kernel is not traced": {
			change: func(_ *testing.T, e *Evidence) {
				p := e.Verification.Passes[0].Program
				p.Sampled = append(p.Sampled, p.Sampled[1])
			},
			fails: "kernels traced", only: true,
		},
		"tracing costs 5 us more": {
			change: results(func(i int, l *known.Launch) {
				if l.Kernel == known.Empty {
					l.Result.BeginTicks += 500 * uint64(i)
				}
			}),
			fails: "cost of tracing", only: true,
		},
		"wrong results": {
			change: results(func(_ int, l *known.Launch) { l.Result.Value++ }), fails: "kernels' results", only: true,
		},
		// Another process can add to the counts, but cannot take from them.
		"too much, beside an idle process":   {change: others(1, counts("TCC_EA0_WR", times(1.5))), only: true},
		"too little, beside an idle process": {change: others(1, counts("TCC_EA0_WR", times(0.5))), fails: writeChecks},
	} {
		t.Run(name, func(t *testing.T) {
			var e *Evidence
			if c.change != nil {
				e = c.change.of(t, sound)
			} else {
				e = gather(t, host.Options{Simulate: smallGPU, Faults: []string{c.fault}})
			}
			failed := statuses(t, e)[Fail]
			want := strings.FieldsFunc(c.fails, func(r rune) bool { return r == ',' })
			missed := slices.DeleteFunc(slices.Clone(want), func(s string) bool { return slices.Contains(failed, s) })
			if len(missed) > 0 || c.only && len(failed) != len(want) {
				t.Errorf("failed: %q\nmissed: %q", failed, missed)
			}
			neverFailed = slices.DeleteFunc(neverFailed, func(s string) bool { return slices.Contains(want, s) })
		})
	}
	if len(neverFailed) > 0 {
		t.Errorf("no case expects these to fail: %q", neverFailed)
	}
}

func TestEveryTargetPasses(t *testing.T) {
	for _, model := range []string{"mi210", "mi300a", "mi355x"} {
		if got := statuses(t, gather(t, host.Options{Simulate: model, Override: true})); len(got) != 1 {
			t.Errorf("%s: failed %q, unsettled %q", model, got[Fail], got[Unsettled])
		}
	}
}

func TestFindingsGiveBothFiguresAndTheTolerance(t *testing.T) {
	halved := counts("TCC_EA0_WR", times(0.5)).of(t, gather(t, host.Options{Simulate: "mi300x-cpx"}))
	d, err := Judge(halved)
	must(t, err)
	var out strings.Builder
	must(t, d.Print(&out))
	// The kernel writes a buffer of 128 MiB sixteen times.
	want := regexp.MustCompile(`bytes written +2.15 GB +1.0\d GB +5% +FAIL +write_bytes(?s:.*)do not trust write_bytes`)
	if !want.MatchString(out.String()) || !d.Failed() {
		t.Error(&out)
	}
}

func TestOtherWorkSettlesNoKnownAnswer(t *testing.T) {
	// The simulator's other process runs only between our kernels, so all their counts are right.
	beside := gather(t, host.Options{Simulate: smallGPU, Workload: "gemm"})
	for name, c := range map[string]change{
		"with the right counts": others(1, func(*testing.T, *Evidence) {}),
		"with wrong counts":     others(1, counts("", times(0.5))),
		"that is not listed":    others(-1, counts("", times(1.2))),
	} {
		got := statuses(t, c.of(t, beside))
		for _, answer := range knownAnswers {
			if !slices.Contains(got[Unsettled], answer.name) {
				t.Errorf("%s: %s is settled", name, answer.name)
			}
		}
		if len(got[Fail]) > 0 || !slices.Contains(got[Unsettled], "other work") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestWithoutTheLockOnlyThatIsUnsettled(t *testing.T) {
	got := statuses(t, gather(t, host.Options{Simulate: smallGPU, Faults: []string{"no-lock"}}))
	if len(got[Fail]) > 0 || !slices.Equal(got[Unsettled], []string{"counting with the lock"}) {
		t.Errorf("%q", got)
	}
}

// The bundle was written by the release df44b38, for a simulated idle GPU with the fault lost-tail.
func TestAReleasedBundleReplays(t *testing.T) {
	e, err := ReadBundle(filepath.Join("testdata", "released-self-test.zip"))
	must(t, err)
	got := statuses(t, e)
	if !slices.Equal(got[Fail], []string{"drained tail"}) || len(got[OK]) != 5 || len(got[Unsettled]) != 2 {
		t.Errorf("%q", got)
	}
}

func TestMessagesLoseTheirPaths(t *testing.T) {
	const message = `open /dev/kfd: not /home/ann/venv/lib/x.so (ann/y: bad); ROCR_VISIBLE_DEVICES="GPU-ab" hides it`
	const want = `open /dev/kfd: not PATH (PATH bad); ROCR_VISIBLE_DEVICES=... hides it`
	if got := withoutPaths(message); got != want {
		t.Errorf("got %s", got)
	}
}
