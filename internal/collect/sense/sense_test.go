package sense

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/gpu/board"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

var busy = mockkfd.Board{
	Revision: 8, Watts: 700, Celsius: 83, MemoryCelsius: 66, Capped: 0.5, Hot: 0.2, XGMIRead: 1e6, XGMIWrite: 3e6,
}

// recorded is what a tap gave.
type recorded struct {
	readings []*capture.Reading
	notes    []string
	users    [][]capture.Process
}

func (r *recorded) write(records ...capture.Record) {
	for _, record := range records {
		switch record := record.(type) {
		case *capture.Reading:
			r.readings = append(r.readings, record)
		case *capture.Note:
			r.notes = append(r.notes, record.Text)
		case *capture.Users:
			r.users = append(r.users, record.Processes)
		}
	}
}

// integral returns that of a sensor, and the seconds in which it had a value.
func (r *recorded) integral(sensor capture.Sensor) (sum, seconds float64) {
	for _, reading := range r.readings {
		if v, length := reading.Values[sensor], float64(reading.EndNs-reading.BeginNs)/1e9; !math.IsNaN(v) {
			sum, seconds = sum+v*length, seconds+length
		}
	}
	return sum, seconds
}

// tapped runs use, in virtual time, on the tap of a board whose gpu_metrics is a function of the time.
func tapped(t *testing.T, table func(time.Duration) []byte, use func(*Tap)) (r recorded) {
	synctest.Test(t, func(*testing.T) {
		start, done := time.Now(), make(chan struct{})
		now := func() int64 { return int64(time.Hour + time.Since(start)) }
		p := startPoller(func() *board.Board {
			return board.New(func(name string, buf []byte) (int, error) {
				if name != "gpu_metrics" {
					return 0, fs.ErrNotExist
				}
				return copy(buf, table(time.Since(start))), nil
			})
		}, now, new(atomic.Int64), done)
		<-p.probed
		tap := &Tap{now: now, write: r.write}
		p.attach(tap, p.description.Sensors)
		use(tap)
		close(done)
		time.Sleep(time.Hour) // for a read that hangs
	})
	return r
}

func sample(tap *Tap, length time.Duration) {
	tap.Open()
	time.Sleep(length)
	_ = tap.Around(func() error { return nil })
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 0.005*want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestReadingsCoverTheSampledTimeAndNoPause(t *testing.T) {
	var reads atomic.Int64
	// The 32-bit counts of ticks wrap half a second in.
	age := (1<<32 - 500) * time.Millisecond
	r := tapped(t, func(d time.Duration) []byte { reads.Add(1); return busy.Table(age + d) }, func(tap *Tap) {
		sample(tap, 1230*time.Millisecond)
		before := reads.Load()
		time.Sleep(time.Minute)
		if n := reads.Load() - before; n != 0 {
			t.Errorf("%d reads in a pause", n)
		}
		sample(tap, 770*time.Millisecond)
	})
	for sensor, want := range map[capture.Sensor]float64{
		capture.Power: 700, capture.Temperature: 83, capture.MemoryTemperature: 66, capture.PowerThrottled: 0.5,
		capture.ThermalThrottled: 0.2, capture.XGMIRead: 7 * 1024e6, capture.XGMIWrite: 21 * 1024e6,
	} {
		sum, seconds := r.integral(sensor)
		wantNear(t, fmt.Sprint("the integral of sensor ", sensor), sum, 2*want)
		wantNear(t, fmt.Sprint("the time of sensor ", sensor), seconds, 2)
	}
	if len(r.readings) < 39 || len(r.readings) > 42 || r.notes != nil {
		t.Errorf("%d readings, and notes %q", len(r.readings), r.notes)
	}
}

func TestEnergyIsRightWhateverTheFirmwareDoes(t *testing.T) {
	for name, table := range map[string]func(time.Duration) []byte{
		"it answers seldom": func(d time.Duration) []byte { return busy.Table(d.Truncate(200 * time.Millisecond)) },
		"it stands still":   func(time.Duration) []byte { return busy.Table(time.Hour) },
		"it stalls, and catches up": func(d time.Duration) []byte {
			if d > 500*time.Millisecond && d < 1250*time.Millisecond {
				d = 500 * time.Millisecond
			}
			return busy.Table(d)
		},
		"it is reset": func(d time.Duration) []byte {
			if d < time.Second {
				d += time.Hour
			}
			return busy.Table(d)
		},
		"its count jumps": func(d time.Duration) []byte { return busy.Table(d + d.Truncate(time.Second)*1000) },
		"some reads fail": func(d time.Duration) []byte {
			if d%(200*time.Millisecond) == 50*time.Millisecond {
				return nil
			}
			return busy.Table(d)
		},
	} {
		r := tapped(t, table, func(tap *Tap) { sample(tap, 2*time.Second) })
		joules, _ := r.integral(capture.Power)
		wantNear(t, "if "+name+", the energy", joules, 1400)
		if sum, seconds := r.integral(capture.PowerThrottled); seconds > 0 {
			wantNear(t, "if "+name+", the share throttled", sum/seconds, 0.5)
		}
	}
}

func TestAReaderThatWaitsForACoreSeesNoFalsePeak(t *testing.T) {
	stamped := busy
	stamped.BootNs = int64(time.Hour)
	r := tapped(t, func(d time.Duration) []byte {
		if d%(200*time.Millisecond) == 100*time.Millisecond {
			defer time.Sleep(40 * time.Millisecond)
		}
		return stamped.Table(d)
	}, func(tap *Tap) { sample(tap, time.Second) })
	for _, reading := range r.readings {
		wantNear(t, "the power", reading.Values[capture.Power], 700)
	}
	_, seconds := r.integral(capture.Power)
	wantNear(t, "the time", seconds, 1)
}

func TestUsersAreRecordedOnlyWhileSampling(t *testing.T) {
	ann, bob := []capture.Process{{PID: 1}}, []capture.Process{{PID: 2}}
	r := tapped(t, busy.Table, func(tap *Tap) {
		tap.setUsers(ann)
		sample(tap, time.Second)
		if tap.setUsers(bob); !reflect.DeepEqual(tap.Users(), bob) {
			t.Errorf("in a pause, the users are %v", tap.Users())
		}
		tap.setUsers(nil)
		sample(tap, time.Second)
	})
	if want := [][]capture.Process{ann, {}}; !reflect.DeepEqual(r.users, want) {
		t.Errorf("%v, want %v", r.users, want)
	}
}

func TestAReadThatHangsCostsOnlyItsTime(t *testing.T) {
	table := func(d time.Duration) []byte {
		if d > time.Second {
			time.Sleep(time.Minute)
		}
		return busy.Table(d)
	}
	r := tapped(t, table, func(tap *Tap) {
		tap.Open()
		time.Sleep(4 * time.Second)
		tap.Flush()
		began, failure := time.Now(), errors.New("from stop")
		err := tap.Around(func() error {
			if time.Since(began) != 0 {
				t.Error("the stop was delayed")
			}
			return failure
		})
		if waited := time.Since(began); !errors.Is(err, failure) || waited > time.Second/5 {
			t.Errorf("%v after %v", err, waited)
		}
	})
	joules, _ := r.integral(capture.Power)
	wantNear(t, "the energy", joules, 700)
	if len(r.notes) != 1 || !strings.Contains(r.notes[0], "stopped answering") {
		t.Errorf("notes %q", r.notes)
	}
}

func TestASlowDriverIsAskedLessOften(t *testing.T) {
	table := func(d time.Duration) []byte {
		time.Sleep(400 * time.Microsecond)
		return busy.Table(d)
	}
	r := tapped(t, table, func(tap *Tap) { sample(tap, 100*time.Second) })
	// The reads may take half of the 1% that is allowed, which in 100 s is 1250 of them.
	if period := periodFor(8, 250*time.Microsecond); period < 400*time.Millisecond {
		t.Errorf("eight boards are read every %v", period)
	}
	if _, seconds := r.integral(capture.Power); len(r.readings) > 1250 || seconds < 99.9 {
		t.Errorf("%d readings of %v s", len(r.readings), seconds)
	}
}

// onMock returns a node of the GPUs of a tree of sysfs, with their taps, descriptions and notes.
func onMock(t *testing.T, root string, o Options) (
	n *Node, taps []*Tap, devices []capture.Device, notes []capture.Note,
) {
	t.Setenv("ROCSPM_SYSFS", root)
	gpus, err := host.Options{}.List()
	if err != nil {
		t.Fatal(err)
	}
	o.Now = func() int64 { return time.Now().UnixNano() }
	n, devices = New(gpus, o), make([]capture.Device, len(gpus))
	t.Cleanup(n.Close)
	for i, gpu := range gpus {
		tap, more := n.Add(gpu, nil, &devices[i])
		taps, notes = append(taps, tap), append(notes, more...)
	}
	return n, taps, devices, notes
}

func TestPartitionsHaveTheirBoardsSensors(t *testing.T) {
	root := mockkfd.Sysfs(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300XCPX, mockkfd.MI300X, mockkfd.MI300X}})
	future := busy
	future.Revision = 42
	future.Write(t, mockkfd.BoardFolder(root, 8))
	if err := os.RemoveAll(mockkfd.BoardFolder(root, 9)); err != nil {
		t.Fatal(err)
	}
	n, _, devices, notes := onMock(t, root, Options{})
	const all, ofHwmon = 0xff, 1<<capture.Power | 1<<capture.Temperature | 1<<capture.MemoryTemperature |
		1<<capture.MemoryUsed
	for i, d := range devices {
		want := capture.Board{Sensors: all, Partitions: 8, PowerCap: 750}
		switch i {
		case 8:
			want = capture.Board{Sensors: ofHwmon, Partitions: 1, PowerCap: 750, NoEnergyCounter: true}
		case 9:
			want = capture.Board{}
		}
		if d.Board != want {
			t.Errorf("GPU %d: %+v, want %+v", i, d.Board, want)
		}
	}
	if len(n.pollers) != 3 || len(notes) != 1 || notes[0].GPU != 8 ||
		!strings.Contains(notes[0].Text, "revision 1.42") {
		t.Errorf("%d boards are read, with notes %+v", len(n.pollers), notes)
	}
}

func TestABoardThatIsAwayAtFirstIsReadOnceItIsBack(t *testing.T) {
	root := mockkfd.Sysfs(t, mockkfd.Config{})
	folder := mockkfd.BoardFolder(root, 0)
	if err := os.WriteFile(filepath.Join(folder, "power/runtime_status"), []byte("suspended\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	var r recorded
	_, taps, devices, notes := onMock(t, root, Options{Write: r.write})
	if devices[0].Board.Sensors != 0xff || len(notes) != 1 || !strings.Contains(notes[0].Text, "powered down") {
		t.Fatalf("%+v, with notes %+v", devices[0].Board, notes)
	}
	busy.Write(t, folder)
	for tries := 0; r.readings == nil && tries < 500; tries++ {
		sample(taps[0], Period)
	}
	joules, seconds := r.integral(capture.Power)
	wantNear(t, "the power", joules/seconds, 700)
}

func TestAJobIsFoundWithoutItsControlGroup(t *testing.T) {
	root, proc := mockkfd.Sysfs(t, mockkfd.Config{}), t.TempDir()
	addProcess(t, root, proc, 10, 1, 0, "slurmstepd", "/")
	addProcess(t, root, proc, 11, 10, 7, "bash", "/")
	addProcess(t, root, proc, 12, 11, 7, "python", "/")
	title := []byte("slurmstepd: [812.batch]\x00")
	if err := os.WriteFile(filepath.Join(proc, "10/cmdline"), title, 0o644); err != nil {
		t.Fatal(err)
	}
	if p, _ := (procfs{proc}).describe(12); p.SlurmJob != "812" {
		t.Errorf("%+v", p)
	}
}

func TestOwnersOfControlGroups(t *testing.T) {
	const uid = "0f3c9a1e-77b2-4d10-9c55-2b6e8d41a7f0"
	for cgroups, want := range map[string][2]string{
		"0::/system.slice/slurmstepd.scope/job_812/step_0/user/task_0\n":                 {"812", ""},
		"0::/system.slice/node7_slurmstepd.scope/job_9/step_batch/user/task_0\n":         {"9", ""},
		"5:pids:/system.slice/slurmd.service\n4:devices:/slurm/uid_1000/job_31/step_1\n": {"31", ""},
		"3:memory:/kubepods/burstable/pod" + uid + "/5b1d\n":                             {"", uid},
		"0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" + strings.ReplaceAll(uid, "-", "_") +
			".slice/cri-containerd-5b1d.scope\n": {"", uid},
		"0::/user.slice/user-1000.slice/job_5/session-3.scope\n":            {},
		"1:cpu:/system.slice/slurmd.service\n0::/user.slice/job_5/podman\n": {},
	} {
		if job, pod := ownersOf(cgroups); [2]string{job, pod} != want {
			t.Errorf("%q: job %q and pod %q, want %q", cgroups, job, pod, want)
		}
	}
}

// addProcess writes a process into a tree of procfs, and gives it a queue on GPU 0.
func addProcess(t *testing.T, sysfs, proc string, pid, parent, uid int, name, cgroup string) {
	dir := filepath.Join(proc, fmt.Sprint(pid))
	err := errors.Join(os.MkdirAll(dir, 0o755), mockkfd.AddQueue(sysfs, pid, 0, 0))
	for file, text := range map[string]string{
		"status": fmt.Sprintf("Name:\t%s\nPPid:\t%d\nUid:\t%d\t%[3]d\t%[3]d\t%[3]d\n", name, parent, uid),
		"comm":   name + "\n", "cgroup": "0::" + cgroup + "\n",
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhoseWorkItIs(t *testing.T) {
	const ours, theirs = "/slurm/uid_7/job_1/step_0", "/slurm/uid_8/job_2/step_0"
	for _, ranks := range []bool{false, true} {
		root := mockkfd.Sysfs(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI300X, mockkfd.MI300X}})
		proc := t.TempDir()
		t.Setenv("ROCSPM_PROCFS", proc)
		addProcess(t, root, proc, 10, 1, 8, "train\x1b[2J", theirs)
		addProcess(t, root, proc, 11, 1, 0, "rocspm", "/system.slice/rocspm.service")
		addProcess(t, root, proc, 20, 1, 7, "recorder", ours)
		addProcess(t, root, proc, 21, 20, 7, "python", ours)
		addProcess(t, root, proc, 22, 21, 7, "worker", ours)
		addProcess(t, root, proc, 30, 1, 7, "rank1", ours)
		if err := os.Symlink("20", filepath.Join(proc, "self")); err != nil {
			t.Fatal(err)
		}
		n, _, _, _ := onMock(t, root, Options{Launches: true, Ranks: ranks})
		n.watcher.findSelf()
		want := []capture.Process{
			{PID: 10, Name: `train\x1b[2J`, User: "8", SlurmJob: "2", Other: true},
			{PID: 21, Name: "python", User: "7", SlurmJob: "1"}, {PID: 22, Name: "worker", User: "7", SlurmJob: "1"},
			{PID: 30, Name: "rank1", User: "7", SlurmJob: "1", Other: !ranks},
		}
		look := func(when string) {
			t.Helper()
			got := n.watcher.users(n.gpus)
			if !reflect.DeepEqual(got, map[uint32][]capture.Process{mockkfd.FirstGPUID: want}) {
				t.Errorf("with ranks %v, %s:\n got %#v\nwant %#v", ranks, when, got, want)
			}
		}
		look("at first")
		// The driver still lists one process that has ended, and one that procfs never showed.
		if err := errors.Join(os.RemoveAll(filepath.Join(proc, "22")), mockkfd.AddQueue(root, 40, 0, 0)); err != nil {
			t.Fatal(err)
		}
		look("just after")
		want = append(want, capture.Process{PID: 40, Other: true})
		look("later")
	}
}

func TestInAContainerOnlyEarlierProcessesAreOthers(t *testing.T) {
	root := mockkfd.Sysfs(t, mockkfd.Config{OtherUsers: 1})
	n, _, _, _ := onMock(t, root, Options{Launches: true})
	n.watcher.visible = false
	// The number 1 is the host's here, and must not be taken for this container's first process.
	err := mockkfd.AddQueue(root, 5000, 0, 0)
	n.watcher.findSelf()
	if err = errors.Join(err, mockkfd.AddQueue(root, 1, 0, 0)); err != nil {
		t.Fatal(err)
	}
	got, want := n.watcher.users(n.gpus)[mockkfd.FirstGPUID], []capture.Process{{PID: 1}, {PID: 1000000, Other: true}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%#v, want %#v", got, want)
	}
}
