package cmd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/ingest"
)

// recordedSpans returns a capture's spans, and fails if a sample lies outside its stream's.
func recordedSpans(t *testing.T, path string) (spans []capture.Span) {
	t.Helper()
	source, err := ingest.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	const slack = 5000 // ns of clock error
	var last int64
	decode := capture.Batches(source.Header(), func(b *capture.Batch) error {
		if n := len(spans); n%2 == 0 || spans[n-1].Stream != b.Stream || b.Time[0] < max(last, spans[n-1].Ns-slack) {
			t.Fatalf("samples of stream %d at %d, after %d and spans %+v", b.Stream, b.Time[0], last, spans)
		}
		last = b.Time[b.Rows-1]
		return nil
	})
	_, err = capture.Copy(t.Context(), capture.Visitor(func(record capture.Record) error {
		if span, ok := record.(*capture.Span); ok {
			if span.Begin != (len(spans)%2 == 0) || span.Ns < last-slack {
				t.Errorf("span %d is %+v, after a sample at %d", len(spans), span, last)
			}
			spans = append(spans, *span)
		}
		return decode(record)
	}), source, nil)
	if err != nil || len(spans)%2 != 0 {
		t.Fatal(err, spans)
	}
	return spans
}

// ctlUntil gives a command again and again until its reply satisfies done.
func ctlUntil(t *testing.T, command string, done func(host.Reply) bool) host.Reply {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		r := run("ctl", command, "--format", "json")
		var replies []host.Reply
		if json.Unmarshal([]byte(r.stdout), &replies) == nil && len(replies) == 1 && (done == nil || done(replies[0])) {
			return replies[0]
		}
		if done == nil || time.Now().After(deadline) {
			t.Fatalf("ctl %s: %+v", command, r)
		}
	}
}

func recordAside(args ...string) <-chan result {
	done := make(chan result, 1)
	go func() { done <- run(recordArgs(args...)...) }()
	return done
}

func TestCtlPausesResumesAndStops(t *testing.T) {
	t.Chdir(t.TempDir())
	wantText(t, run("ctl", "pause").stderr, "no 'rocspm record' running")
	done := recordAside("-o", "run.spm", "--paused")
	ctlUntil(t, "status", func(r host.Reply) bool { return r.State == "paused" })
	wantText(t, run("ctl", "snapshot").stderr, "--ring")
	for range 2 {
		before := ctlUntil(t, "resume", nil).Samples
		ctlUntil(t, "status", func(r host.Reply) bool { return r.State == "recording" && r.Samples > before+1000 })
		ctlUntil(t, "pause", nil)
		time.Sleep(30 * time.Millisecond)
	}
	stopped := ctlUntil(t, "stop", nil)
	_, s := recorded(t, "run.spm") // it is whole as soon as ctl returns
	r := <-done
	if r.status != 0 || !s.Complete() || s.LostSamples != 0 ||
		stopped.State != "stopped" || stopped.Samples != s.Samples {
		t.Errorf("%+v\n%+v\n%+v", r, stopped, s)
	}
	if spans := recordedSpans(t, "run.spm"); len(spans) != 4 || spans[2].Ns-spans[1].Ns < 30e6 {
		t.Errorf("spans %+v", spans)
	}
}

func TestFlightRecorder(t *testing.T) {
	t.Chdir(t.TempDir())
	done := recordAside("-o", "run.spm", "--ring", "100ms")
	ctlUntil(t, "status", func(r host.Reply) bool { return r.Samples > 30_000 }) // about a second
	snapshot := ctlUntil(t, "snapshot", nil)
	ctlUntil(t, "status", func(r host.Reply) bool { return r.Samples > snapshot.Samples+10_000 })
	all := ctlUntil(t, "stop", nil).Samples
	if r := <-done; r.status != 0 || filepath.Base(snapshot.Files[0]) != "run-1.spm" {
		t.Fatalf("%+v\n%+v", r, snapshot)
	}
	var last int64
	for _, path := range []string{"run-1.spm", "run.spm"} {
		h, s := recorded(t, path)
		if !s.Complete() || s.LastNs-s.FirstNs < 50e6 || s.Samples > all/2 ||
			s.LastNs <= last || max(s.FirstNs-h.StartNs, h.StartNs-s.FirstNs) > 1e6 {
			t.Errorf("%s starts at %d, of %d samples in all: %+v", path, h.StartNs, all, s)
		}
		last = s.LastNs
		recordedSpans(t, path)
	}
}

// The workload goes idle 208 ms into each round of 250 ms, and never reads at 90% of its peak.
func TestTriggerFiresWhenTheGPUGoesIdle(t *testing.T) {
	t.Chdir(t.TempDir())
	mustRun(t,
		recordArgs("-o", "no.spm", "--ring", "1m", "--trigger", "read_bandwidth > 600 GB/s", "--duration", "300ms")...)
	r := mustRun(t, recordArgs("-o", "run.spm", "--ring", "1m", "--trigger", "gpu_busy<10%", "--duration", "600ms")...)
	wantText(t, r.stderr, "the trigger gpu_busy<10% fired on GPU 0")
	if files, _ := filepath.Glob("*"); !slices.Equal(files, []string{"no.spm", "run-1.spm", "run.spm"}) {
		t.Fatalf("files %v", files)
	}
	if _, s := recorded(t, "run-1.spm"); !recordedNote(s, "trigger") || s.LastNs-s.FirstNs < 208e6 {
		t.Errorf("%+v", s)
	}
}

// A trigger that has fired on the start must not miss what begins during its rest, and lasts.
func TestTriggerFiresOnWhatBeganWhileItRested(t *testing.T) {
	t.Chdir(t.TempDir())
	r := mustRun(t, recordArgs("-o", "run.spm", "--ring", "230ms", "--duration", "400ms",
		"--trigger", "shader_clock>1", "--trigger", "gpu_busy<10%")...)
	wantText(t, r.stderr, "shader_clock>1 fired", "gpu_busy<10% fired", "wrote run-1.spm")
}

func TestTriggerFiresOnAGroupThatHasAThirdOfTheTime(t *testing.T) {
	t.Chdir(t.TempDir())
	done := recordAside("-o", "run.spm", "--ring", "1m", "--trigger",
		"l2_hit_rate>0", "--trigger-window", "500ms", "--multiplex",
		"-e", "l2_hit_rate,TCC_REQ,TCC_READ,TCC_WRITE,TCC_ATOMIC,TCC_WRITEBACK,TCC_CYCLE,TCC_BUSY,TCC_PROBE")
	ctlUntil(t, "status", func(host.Reply) bool { _, err := os.Stat("run-1.spm"); return err == nil })
	ctlUntil(t, "stop", nil)
	wantText(t, (<-done).stderr, "fired on GPU 0")
	if h, _ := recorded(t, "run.spm"); len(h.Streams) != 3 {
		t.Errorf("%d groups", len(h.Streams))
	}
}

func TestCollectionPeriods(t *testing.T) {
	t.Chdir(t.TempDir())
	mustRun(t, recordArgs("-o", "run.spm", "--delay", "100ms", "-P",
		"0:400:1", "400:400:1", "--collection-period-unit", "msec")...)
	h, s := recorded(t, "run.spm")
	spans := recordedSpans(t, "run.spm")
	if len(spans) != 4 || s.LostSamples != 0 {
		t.Fatalf("%d lost, spans %+v", s.LostSamples, spans)
	}
	// A loaded machine is late, but not by as much as the next edge.
	for i, ms := range []int64{100, 500, 900, 1300} {
		if at := spans[i].Ns - h.StartNs; at < ms*1e6-1e4 || at > (ms+390)*1e6 {
			t.Errorf("edge %d is at %d ns, and should be at %d ms", i, at, ms)
		}
	}
}

func TestMultiplexedGroupsTakeTurns(t *testing.T) {
	t.Chdir(t.TempDir())
	done := recordAside("-o", "run.spm", "--multiplex", "--multiplex-period",
		"5ms", "-e", "l2_hit_rate,read_bandwidth,write_bandwidth")
	ctlUntil(t, "status", func(r host.Reply) bool { return r.Samples > 15_000 })
	ctlUntil(t, "stop", nil)
	<-done
	h, s := recorded(t, "run.spm")
	spans := recordedSpans(t, "run.spm")
	if len(h.Streams) != 2 || len(spans) < 6 || s.LostSamples != 0 { // seven TCC counters, in four slots
		t.Fatalf("%d streams, %d spans, %d lost", len(h.Streams), len(spans), s.LostSamples)
	}
	for i, span := range spans {
		if span.Stream != i/2%2 {
			t.Fatalf("span %d is of stream %d", i, span.Stream)
		}
	}
}

func TestMaxSize(t *testing.T) {
	t.Chdir(t.TempDir())
	for flags, least := range map[string]int{
		"run.spm": 900e3, "run.parquet": 200e3, "run.arrow": 700e3, "run.csv": 300e3,
		"long.csv --layout long": 200e3, "long.parquet --layout long": 20e3, "xcc.arrow --detail xcc": 700e3,
		"gpu.csv --detail gpu": 300e3, "gpu.parquet --detail gpu --every 10us": 200e3,
	} {
		args := strings.Fields(flags)
		r := mustRun(t, recordArgs(append([]string{"--max-size", "1MB", "--sim-fault", "drop", "-o"}, args...)...)...)
		wantText(t, r.stderr, "--max-size")
		if data, err := os.ReadFile(args[0]); err != nil || len(data) > 1e6 || len(data) < least {
			t.Errorf("%s: %d bytes, %v", flags, len(data), err)
		}
	}
	recordedSpans(t, "run.spm")
	if _, s := recorded(t, "run.spm"); !s.Complete() || s.Gaps != (s.Samples-1)/1900 && s.Gaps != (s.Samples-1)/1900+1 {
		t.Errorf("%+v", s)
	}
}

func TestRocprofFlagsAndJobFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SLURM_JOB_ID", "77")
	job := "jobs:\n- spm: [SQ_WAVES, TCC_HIT_sum]\n  spm_sample_interval: 50000\n  output_directory: prof/%job%\n" +
		"  output_file: rank%rank%\n  kernel_include_regex: x\n"
	if err := os.WriteFile("job.yaml", []byte(job), 0o644); err != nil {
		t.Fatal(err)
	}
	wantText(t, mustRun(t, "record", "--simulate", "mi300x-cpx", "-i", "job.yaml", "--", "true").stderr,
		"job.yaml:6: kernel_include_regex")
	mustRun(t, strings.Fields("record --simulate mi300x-cpx:2 --spm-beta-enabled ON --spm "+
		"SQ_WAVES TCC_HIT_sum --spm-sample-interval 50000 "+
		"--spm-sample-interval-unit sclk_cycles --spm-gpu-index 1 --kernel-trace -d out --output-file flags true")...)
	for path, gpu := range map[string]int{"prof/77/rank0.spm": 0, "out/flags.spm": 1} {
		h, _ := recorded(t, path)
		s := h.Streams[0]
		if len(h.Streams) != 1 || s.GPU != gpu || s.Interval != 50016 ||
			len(s.Columns) != 4+16+4 || !slices.Equal(h.Application, []string{"true"}) {
			t.Errorf("%s: %+v", path, h)
		}
	}
}
