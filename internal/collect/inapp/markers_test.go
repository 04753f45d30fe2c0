package inapp

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestROCTx(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r, from := record(t), sys.BootNs()
		cmd := r.markers(b, "api")
		stats := r.finish(cmd)
		got := names(r.Markers)
		if got != ",inner,handed over,outer,never stopped" || stats != (Stats{Processes: 1, Events: 5}) {
			t.Fatalf("got %q, %+v", got, stats)
		}
		kinds := []capture.MarkerKind{capture.Mark, capture.ThreadRange,
			capture.ProcessRange, capture.ThreadRange, capture.ProcessRange}
		for i, m := range r.Markers {
			if m.Kind != kinds[i] || m.PID != cmd.Process.Pid ||
				m.TID != m.PID || m.BeginNs < from || m.EndNs > sys.BootNs() {
				t.Errorf("got %+v", m)
			}
		}
		mark, inner, outer := r.Markers[0], r.Markers[1], r.Markers[3]
		if !slices.IsSorted([]int64{outer.BeginNs, inner.BeginNs, mark.BeginNs, mark.EndNs, inner.EndNs, outer.EndNs}) {
			t.Errorf("not nested: %+v", r.Markers)
		}
		if !slices.Equal(r.pauses, []bool{true, false}) {
			t.Errorf("pauses: %v", r.pauses)
		}
	}, plain, address, thread)
}

func TestNamesOfEveryLength(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		random := rand.New(rand.NewPCG(1, 2))
		var sent []string
		for length := range 300 {
			name := make([]byte, max(length, (length-290)*7000))
			for i := range name {
				name[i] = byte(11 + random.IntN(245))
			}
			sent = append(sent, string(name))
		}
		want := append(slices.Clone(sent), strings.Repeat("x", 65535), strings.Repeat("x", 65534))
		sent = append(sent, strings.Repeat("x", 100000), strings.Repeat("x", 65534)+"€")
		r := record(t)
		cmd := r.markers(b, "lines")
		cmd.Stdin = strings.NewReader(strings.Join(sent, "\n") + "\n")
		r.finish(cmd)
		if !slices.EqualFunc(r.Markers, want, func(m capture.Marker, name string) bool { return m.Name == name }) {
			t.Errorf("%d names were sent, and %d came, not all the same", len(want), len(r.Markers))
		}
	}, plain, address)
}

func TestRangesBeyondTheDepthLimitAreCounted(t *testing.T) {
	t.Parallel()
	r := record(t)
	if stats := r.finish(r.markers(address, "deep", "200")); stats.Events != 128 || stats.Dropped != 72 {
		t.Errorf("got %+v", stats)
	}
}

// Together the threads need fewer packets than there are, so none may be dropped.
func TestThreadsKeepTheirOrder(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := record(t)
		stats := r.finish(r.markers(b, "threads", "20000"))
		next := map[int]int{}
		for _, m := range r.Markers {
			i := next[m.TID]
			if want := fmt.Sprintf("%0*d", i%150, i); m.Name != want {
				t.Fatalf("got %q, want %q", m.Name, want)
			}
			next[m.TID]++
		}
		if len(next) != 4 || stats.Events != 80000 || stats.Dropped != 0 {
			t.Errorf("got %v, %+v", next, stats)
		}
	}, plain, address, thread)
}

func TestFollowsForkAndExec(t *testing.T) {
	t.Parallel()
	r := record(t)
	stats := r.finish(r.markers(plain, "forks"))
	pids := map[string]int{}
	for _, m := range r.Markers {
		pids[m.Name] = m.PID
		if m.TID != m.PID {
			t.Errorf("got %+v", m)
		}
	}
	// The shell in between never registers.
	if stats != (Stats{Processes: 3, Events: 3}) || pids["parent"] == pids["child"] || pids["child"] == pids["exec"] {
		t.Errorf("got %+v, %v", stats, pids)
	}
}

// checkKilledWriter checks what kill_a_writer leaves: whole markers, and its range closed.
func checkKilledWriter(t *testing.T, markers []capture.Marker) {
	t.Helper()
	i := slices.IndexFunc(markers, func(m capture.Marker) bool { return m.Name == "doomed" })
	if i < 0 {
		t.Fatal("the killed worker's range is missing")
	}
	doomed, count := markers[i], 0
	for _, m := range markers {
		if m.PID == doomed.PID && m.Kind == capture.Mark {
			count++
			if m.Name != strings.Repeat(m.Name[:1], 999) || m.BeginNs > doomed.EndNs {
				t.Fatalf("got %+v", m)
			}
		}
	}
	if count <= 100 {
		t.Errorf("only %d markers came", count)
	}
}

func TestWorkerKilledMidWrite(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := record(t)
		must(t, failure(r.markers(b, "kill")))
		r.await(func() bool { return len(r.Markers) > 0 && r.Markers[len(r.Markers)-1].Name == "doomed" })
		r.close()
		checkKilledWriter(t, r.Markers)
		if len(r.notices) > 0 {
			t.Error(r.notices)
		}
	}, plain, address)
}

func TestFullBufferDropsAndCounts(t *testing.T) {
	t.Parallel()
	r := record(t)
	r.stall.Lock()
	cmd := r.markers(plain, "flood", "300000")
	resume := meet(t, cmd)
	must(t, failure(r.markers(plain, "deep", "1")))
	r.await(func() bool { return len(r.Markers) == 1 })
	resume()
	must(t, cmd.Wait())
	exited := sys.BootNs()
	r.stall.Unlock()

	stats := r.close()
	if last := r.Markers[len(r.Markers)-1]; last.Name != "around" || last.EndNs > exited {
		t.Errorf("the range's end was lost: %+v", last)
	}
	if stats.Events+stats.Dropped != 300002 || stats.Dropped < 300000-packetCount || r.Dropped != stats.Dropped {
		t.Errorf("got %+v", stats)
	}
}

func TestApplicationOutlivesTheServer(t *testing.T) {
	t.Parallel()
	r := record(t)
	cmd := r.markers(address, "flood", "1000")
	resume := meet(t, cmd)
	r.close()
	resume()
	must(t, cmd.Wait())
	must(t, failure(r.markers(address, "api")))
	if got := names(r.Markers); got != "around" {
		t.Errorf("got %q", got)
	}
}

func TestDaemonThatClosesOurSocket(t *testing.T) {
	t.Parallel()
	r := record(t)
	cmd := r.markers(plain, "daemonize")
	resume := meet(t, cmd)
	r.await(func() bool { return len(r.Markers) > 0 })
	resume()
	must(t, cmd.Wait())
	stats, got := r.close(), names(r.Markers)
	if stats.Processes != 2 || !strings.HasPrefix(got, "before,") || !strings.Contains(got, "after") {
		t.Errorf("got %+v, %q", stats, got)
	}
}

func TestDoorbellWakesASleepingConsumer(t *testing.T) {
	t.Parallel()
	r := record(t)
	cmd := r.markers(plain, "lines")
	in, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	for i := range 3 {
		fmt.Fprintln(in, "wake")
		r.await(func() bool { return len(r.Markers) == i+1 })
		time.Sleep(2 * sleepAfter)
	}
	must(t, errors.Join(in.Close(), cmd.Wait()))
}

func TestShellsAreLeftAlone(t *testing.T) {
	t.Parallel()
	const script = `cd /proc/$$; echo fd/*; set task/*; echo $#; (exit 3); echo $?`
	want, err := exec.Command("sh", "-c", script).Output()
	must(t, err)
	r := record(t)
	got, err := r.trace(plain, exec.Command("sh", "-c", script)).CombinedOutput()
	if stats := r.close(); err != nil || string(got) != string(want) || stats.Processes != 0 {
		t.Errorf("got %q, %v, %+v; want %q", got, err, stats, want)
	}
}

func TestFileSizeLimitDoesNotKill(t *testing.T) {
	t.Parallel()
	r := record(t)
	r.finish(r.trace(plain, exec.Command("sh", "-c", `ulimit -f 100; exec "$0" api`, plain.program(t, "markers"))))
	if !strings.Contains(r.notices["trace_refused"], "ulimit -f") {
		t.Errorf("got %v", r.notices)
	}
}

func TestOtherUsersAreRefused(t *testing.T) {
	t.Parallel()
	r := recordAs(t, os.Geteuid()+1)
	stats := r.finish(r.markers(plain, "api"))
	if stats != (Stats{}) || len(r.pauses) > 0 || r.notices["trace_user"] == "" {
		t.Errorf("got %+v, %v", stats, r.notices)
	}
}

func TestUnknownAPITable(t *testing.T) {
	t.Parallel()
	r := record(t)
	stats := r.finish(r.trace(plain, exec.Command(plain.program(t, "future"))))
	if stats.Runtimes != 0 || names(r.Markers) != "still heard" ||
		!strings.Contains(r.notices["trace_runtime"], "API table") {
		t.Errorf("got %+v, %v", stats, r.notices)
	}
}

// AMD's own library must still hear every call, for the tools that listen to it.
func TestROCTxFoundByHandle(t *testing.T) {
	each(t, func(t *testing.T, b build) {
		r := record(t)
		cmd := r.trace(b, exec.Command(b.program(t, "handle", "-ldl"), testenv.ROCm7(t)+"/lib/libroctx64.so.4"))
		var heard strings.Builder
		cmd.Stdout = &heard
		r.finish(cmd)
		if got := names(r.Markers); got != "linked,pushed,started,after closing" {
			t.Errorf("got %q", got)
		}
		const want = "0 linked 0\n1 pushed 0\n2 - 0\n3 started 0\n4 - 1\n0 after closing 0\n"
		if heard.String() != want {
			t.Errorf("AMD's library heard\n%s", &heard)
		}
	}, plain, address)
}

func TestPythonsCtypes(t *testing.T) {
	t.Parallel()
	const script = `import ctypes, sys
old, sdk = ctypes.CDLL("libroctx64.so.4"), ctypes.CDLL(sys.argv[1])
sdk.roctxProfilerResume(0)
old.roctxRangePushA(b"x")
old.roctxRangePop()
sdk.roctxProfilerPause(0)`
	dir := t.TempDir() // the library's own folder has a glibc that is not this machine's
	must(t, os.Symlink(testenv.ROCm7(t)+"/lib/libroctx64.so.4", dir+"/libroctx64.so.4"))
	r := record(t)
	cmd := r.trace(plain, exec.Command(testenv.Python(t), "-c", script, plain.program(t, "sdk_roctx", "-shared")))
	cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+dir)
	r.finish(cmd)
	if names(r.Markers) != "x" || !slices.Equal(r.pauses, []bool{false, true}) {
		t.Errorf("got %+v, %v", r.Markers, r.pauses)
	}
}
