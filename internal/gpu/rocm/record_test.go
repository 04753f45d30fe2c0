package rocm_test

import (
	"bytes"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// These tests run the program as it ships, on AMD's runtime over the mock driver.

// events holds a counter of each block, with its id on gfx942 from AMD's counter_defs.yaml.
var events = map[string]int{
	"CPC_CPC_STAT_BUSY": 25, "CPF_CPF_STAT_BUSY": 23, "TCA_BUSY": 2, "TCC_REQ": 3, "TCC_HIT": 17, "TCC_MISS": 19,
	"SPI_CSN_WAVE": 52, "SQ_WAVES": 4, "SQ_WAVE_CYCLES": 79, "TA_TA_BUSY": 13, "TCP_TOTAL_READ": 28, "TD_TD_BUSY": 1,
	"TCC_READ": 12, "TCC_WRITE": 13,
}

const fewEvents = "SQ_WAVES,TCC_HIT"

type run struct {
	*mockkfd.Mock
	t      *testing.T
	cmd    *exec.Cmd
	path   string
	stderr bytes.Buffer
}

func newRun(t *testing.T, c mockkfd.Config, events string, args ...string) *run {
	r := &run{Mock: mockkfd.New(t, c), t: t, path: filepath.Join(t.TempDir(), "run.spm")}
	args = append([]string{"record", "-e", events, "--interval", "65504", "-o", r.path}, args...)
	r.cmd = r.Command(testenv.Binary(t), args...)
	r.cmd.Stderr = &r.stderr
	return r
}

func (r *run) wantStatus(want int) {
	r.t.Helper()
	if r.cmd.Process == nil {
		_ = r.cmd.Run()
	} else {
		_ = r.cmd.Wait()
	}
	if got := r.cmd.ProcessState.ExitCode(); got != want {
		r.t.Fatalf("exit status %d, want %d\n%s", got, want, &r.stderr)
	}
}

func (r *run) wantOrder(gpu int, want string) {
	r.t.Helper()
	if got := r.Order(gpu); got != want {
		r.t.Errorf("GPU %d saw %q, want %q", gpu, got, want)
	}
}

// read checks every value and time in the capture, and returns the samples of each GPU.
func (r *run) read() (samples map[int]int, complete bool) {
	r.t.Helper()
	src, err := ingest.Open(r.path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer src.Close()
	h, samples := src.Header(), map[int]int{}
	summary, err := capture.Copy(r.t.Context(), capture.Batches(h, func(b *capture.Batch) error {
		r.checkBatch(h.Streams[b.Stream], b)
		samples[h.Streams[b.Stream].GPU] += b.Rows
		return nil
	}), src, nil)
	if err != nil || h.Simulated {
		r.t.Fatalf("simulated: %v; %v", h.Simulated, err)
	}
	return samples, summary.Complete()
}

func (r *run) checkBatch(stream capture.Stream, b *capture.Batch) {
	const slack = 1e6 // ns; the clock pairs are read on a busy machine
	for row, ticks := range b.Ticks {
		if off := b.Time[row] - mockkfd.Ns(ticks); max(off, -off) > slack {
			r.t.Fatalf("a sample's time is %d ns off", off)
		}
	}
	for i, column := range stream.Columns {
		lane := mockkfd.Lane{
			GPU:      stream.GPU,
			XCC:      b.XCC,
			SE:       column.SE,
			Block:    column.Block,
			Instance: column.Instance,
			Event:    events[column.Counter],
		}
		for row, ticks := range b.Ticks {
			got, want := uint32(0), lane.Value(ticks)
			if column.Counter == "SQ_CYCLES" {
				want = uint32(stream.Interval)
			}
			if column.Bits == 32 {
				got = b.Values[i].U32[row]
			} else {
				got = uint32(b.Values[i].U16[row])
			}
			if got != want {
				r.t.Fatalf("%s on XCC %d is %d, want %d", column.Name, b.XCC, got, want)
			}
		}
	}
}

// wantEverySample compares the capture with what the driver says that it took from so many GPUs.
func (r *run) wantEverySample(gpus int) {
	r.t.Helper()
	samples, complete := r.read()
	taken := map[int]int{}
	for _, e := range r.Events("release") {
		taken[e.Fields["gpu"]] += e.Fields["samples"]
		if e.Fields["left"] != 0 {
			r.t.Errorf("samples were left in the driver: %s", e.Text)
		}
	}
	if len(taken) != gpus || !maps.Equal(samples, taken) || !complete {
		r.t.Fatalf("samples %v, complete: %v, the driver took %v\n%s", samples, complete, taken, &r.stderr)
	}
}

func TestRecordIsExact(t *testing.T) {
	t.Parallel()
	var all []string
	for name := range events {
		if name != "TCC_WRITE" { // the L2 has no fifth slot
			all = append(all, name)
		}
	}
	for name, c := range map[string]struct {
		config mockkfd.Config
		events string
		gpus   int
	}{
		"all nine blocks": {mockkfd.Config{}, strings.Join(all, ","), 1},
		"mainline driver": {mockkfd.Config{MainlineRequest: true, MainlineLayout: true}, fewEvents, 1},
		"bare sysfs":      {mockkfd.Config{Minimal: true}, fewEvents, 1},
		"two GPUs":        {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI325X}}, fewEvents, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, c.config, c.events, "--", "sh", "-c", "sleep 0.1; exit 3")
			r.wantStatus(3)
			r.wantEverySample(c.gpus)
			for gpu := range c.gpus {
				r.wantOrder(gpu, mockkfd.FullOrder)
			}
		})
	}
}

// The mock fails a start that has no reset before it.
func TestRecordResetsBetweenSpans(t *testing.T) {
	t.Parallel()
	const crowded = "TCC_REQ,TCC_HIT,TCC_MISS,TCC_READ,TCC_WRITE" // for four slots
	// The application ends when the driver has seen three starts, however slow the machine,
	// or when the recording has failed.
	const wait = `until [ "$(grep -c ' start ' "$MOCKKFD_LOG")" -ge 3 ] || grep -q ' unlock ' "$MOCKKFD_LOG"; ` +
		`do sleep 0.02; done`
	for name, c := range map[string]struct {
		events string
		flags  []string
	}{
		"periods":   {fewEvents, []string{"--collection-period", "50ms:50ms:0"}},
		"multiplex": {crowded, []string{"--multiplex"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, mockkfd.Config{}, c.events, append(c.flags, "--", "sh", "-c", wait)...)
			r.wantStatus(0)
			r.wantEverySample(1)
			const span = "acquire swap start swap stop swap release "
			rest := strings.ReplaceAll(r.Order(0), span, "")
			// A recording that ends between two periods gives up a unit that it has not used.
			rest = strings.Replace(rest, "acquire release ", "", 1)
			if rest != "lock ptl-off ptl-on unlock" {
				t.Errorf("the driver saw %q", r.Order(0))
			}
		})
	}
}

func TestRecordPartitions(t *testing.T) {
	t.Parallel()
	r := newRun(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XCPX}}, fewEvents, "--duration", "50ms")
	r.cmd.Env = append(r.cmd.Env, "ROCR_VISIBLE_DEVICES=6,2,3", "HIP_VISIBLE_DEVICES=0,2")
	r.wantStatus(0)
	r.wantEverySample(2)
	r.wantOrder(2, "")
	if r.Order(3) == "" || r.Order(6) == "" {
		t.Errorf("the wrong partitions were recorded\n%s", &r.stderr)
	}
}

func TestRecordWithoutTheLock(t *testing.T) {
	t.Parallel()
	r := newRun(t, mockkfd.Config{RefuseLock: true}, fewEvents, "--", "sleep", "0.05")
	r.wantStatus(0)
	r.wantEverySample(1)
	r.wantOrder(0, "ptl-off acquire swap start swap stop swap release ptl-on")
	if !strings.Contains(r.stderr.String(), "CAP_PERFMON") {
		t.Errorf("nothing switched counting on, and the user was not told:\n%s", &r.stderr)
	}
}

func TestRecordRefusesBeforeTheApplicationStarts(t *testing.T) {
	t.Parallel()
	const never = 1 << 30
	for name, c := range map[string]struct {
		config      mockkfd.Config
		text, order string
	}{
		"no GPU":        {mockkfd.Config{GPUs: []mockkfd.Model{}}, "no AMD GPU", ""},
		"no permission": {mockkfd.Config{OpenError: syscall.EACCES}, "usermod", ""},
		"no SPM":        {mockkfd.Config{NoSPM: true}, "amdgpu-dkms", "lock ptl-off ptl-on unlock"},
		"busy lock":     {mockkfd.Config{BusyLocks: never}, "busy", ""},
		"busy unit":     {mockkfd.Config{BusyAcquires: never}, "busy", "lock ptl-off ptl-on unlock"},
		"first swap":    {mockkfd.Config{FailSwap: 1}, "dmesg", "lock ptl-off acquire release ptl-on unlock"},
		"gfx90a":        {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI210}}, "--allow-unsupported", ""},
		"SR-IOV":        {mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XVF}}, "--allow-unsupported", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			r := newRun(t, c.config, fewEvents, "--", "touch", dir+"/started")
			r.wantStatus(125)
			r.wantOrder(0, c.order)
			started, _ := os.ReadDir(dir)
			outputs, _ := os.ReadDir(filepath.Dir(r.path))
			if len(started)+len(outputs) > 0 || !strings.Contains(r.stderr.String(), c.text) {
				t.Errorf("left %v %v, and should mention %q:\n%s", started, outputs, c.text, &r.stderr)
			}
		})
	}
}

func TestRecordDrainsOnASignal(t *testing.T) {
	t.Parallel()
	r := newRun(t, mockkfd.Config{}, fewEvents, "--", "sh", "-c", "echo; exec sleep 60")
	out, err := r.cmd.StdoutPipe()
	if err == nil {
		err = r.cmd.Start()
	}
	if err == nil {
		_, err = io.ReadFull(out, make([]byte, 1))
	}
	if err != nil || r.cmd.Process.Signal(syscall.SIGTERM) != nil {
		t.Fatal(err)
	}
	r.wantStatus(128 + int(syscall.SIGTERM))
	r.wantEverySample(1)
	r.wantOrder(0, mockkfd.FullOrder)
}

func TestRecordSurvivesTheDriver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]mockkfd.Config{"failed swap": {FailSwap: 3}, "hung stop": {HangStop: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, c, "CPC_CPC_STAT_BUSY", "--duration", "200ms")
			_ = r.cmd.Run()
			if samples, complete := r.read(); samples[0] == 0 || c.HangStop && complete {
				t.Errorf("samples %v, complete: %v\n%s", samples, complete, &r.stderr)
			}
			if order := r.Order(0); !strings.HasSuffix(order, "release ptl-on unlock") {
				t.Errorf("the GPU was not released: %s", order)
			}
		})
	}
}
