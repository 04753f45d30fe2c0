package inapp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// In each script, "$@" is a HIP program, and $MOCK is what a cleared environment needs to reach the mock driver.
func TestProcessesThatLoseTheLibraryAreNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, mode string
		untraced     int
	}{
		"env -i":          {`"$@"; env -i $MOCK "$@"`, "linger", 1},
		"no preload":      {`"$@"; env $MOCK "$@"`, "linger", 1},
		"no channel":      {`"$@"; env -u ROCSPM_CHANNEL "$@"`, "linger", 1},
		"orphan":          {`"$@"; (env -i $MOCK "$@" &) | cat`, "linger", 1},
		"forked worker":   {`"$@"`, "loader", 0},
		"no use of a GPU": {`"$@"; env -i sleep 0.2`, "loader", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, path := mockkfd.New(t, mockkfd.Config{}), filepath.Join(t.TempDir(), "run.spm")
			cmd := m.Command(testenv.Binary(t), "record", "-e", "CPC_CPC_STAT_BUSY", "--interval", "65504", "-o", path,
				"--", "sh", "-c", c.script, "sh", plain.gpuProgram(t, "hip", mockkfd.Config{}), c.mode, kernels(t))
			cmd.Env = append(cmd.Env, "MOCK="+strings.Join(m.Needs(), " "))
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // apart from the other tests' orphans
			stderr := stderrOf(t, cmd)
			report, err := m.Command(testenv.Binary(t), "report", path).CombinedOutput()
			must(t, err)
			trace, _ := readCapture(t, path)
			notes := notesOf(t, path, capture.NoteTraceAbsent)
			if len(notes) != c.untraced || len(named(trace, step)) != 20 {
				t.Fatalf("%d kernels, and %+v", len(named(trace, step)), notes)
			}
			if c.untraced == 0 {
				return
			}
			dispatches := m.Events("dispatch")
			want := fmt.Sprintf(`process %d ("hip") used the GPU`, dispatches[len(dispatches)-1].PID)
			if !notes[0].Warning || !strings.Contains(stderr, want) || !strings.Contains(string(report), want) {
				t.Errorf("want %s in\n%s\nand in\n%s", want, stderr, report)
			}
		})
	}
}

// fakeProcess is a folder of an invented /proc.
type fakeProcess struct {
	pid, parent int
	environ     string
	hasDriver   bool
	maps        string
}

func (p fakeProcess) write(t *testing.T, proc procfs) {
	dir := proc.dir(p.pid)
	must(t, os.MkdirAll(dir+"/fd", 0o700))
	stat := fmt.Sprintf("%d (a (b) c) S %d %d 1 0 -1 4194304 0", p.pid, p.parent, p.parent)
	for name, text := range map[string]string{"stat": stat, "environ": p.environ, "maps": p.maps} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	if p.hasDriver {
		must(t, os.Symlink("/dev/kfd", dir+"/fd/3"))
	}
}

// The mock driver cannot show doorbells in /proc, so these are written as the kernel prints them.
func TestWhichProcessesAreUntraced(t *testing.T) {
	const (
		recorder, stranger = 10, 5
		channel            = "ROCSPM_CHANNEL=@ours\x00"
		library            = "7f00-7f10 r-xp 00000000 08:01 77 /usr/lib/rocspm/librocspm-trace.so\n"
		onRecordedGPU      = "7f20-7f22 rw-s c3e8000000000000 00:05 9 /dev/kfd\n" // gpu_id 4000
		onAnotherGPU       = "7f30-7f32 rw-s c3e8400000000000 00:05 9 /dev/kfd\n" // gpu_id 4001
		events             = "7f40-7f48 rw-s 8000000000000000 00:05 9 /dev/kfd\n"
	)
	for name, c := range map[string]struct {
		fakeProcess
		contact contact
		named   bool
	}{
		"static":             {fakeProcess{20, recorder, channel, true, events + onRecordedGPU}, neverConnected, true},
		"on both GPUs":       {fakeProcess{20, recorder, "", true, onAnotherGPU + onRecordedGPU}, neverConnected, true},
		"on another GPU":     {fakeProcess{20, recorder, "", true, events + onAnotherGPU}, neverConnected, false},
		"traced":             {fakeProcess{20, recorder, channel, true, library + onRecordedGPU}, connected, false},
		"refused":            {fakeProcess{20, recorder, channel, true, library + onRecordedGPU}, disconnected, false},
		"has no runtime":     {fakeProcess{20, recorder, channel, true, library + onRecordedGPU}, neverConnected, true},
		"still starting":     {fakeProcess{20, recorder, channel, true, library + events}, neverConnected, false},
		"after an exec":      {fakeProcess{20, recorder, "", true, onRecordedGPU}, disconnected, true},
		"of another rank":    {fakeProcess{20, stranger, channel, true, onRecordedGPU}, neverConnected, true},
		"of another job":     {fakeProcess{20, stranger, "", true, onRecordedGPU}, neverConnected, false},
		"without the driver": {fakeProcess{20, recorder, "", false, ""}, neverConnected, false},
	} {
		var got, want []Untraced
		w := &watcher{
			proc: procfs(t.TempDir()), self: recorder, channel: strings.TrimSuffix(channel, "\x00"),
			contact:  func(int) contact { return c.contact },
			recorded: func(id uint32) bool { return id == 4000 },
			report:   func(u Untraced) { got = append(got, u) },
		}
		fakeProcess{pid: recorder, parent: 1}.write(t, w.proc)
		fakeProcess{pid: stranger, parent: 2}.write(t, w.proc)
		w.begin()
		c.write(t, w.proc)
		now := time.Now()
		w.scan(now)
		w.scan(now.Add(time.Minute))
		w.end(now.Add(time.Hour))
		if c.named {
			want = []Untraced{{20, "a (b) c"}}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
