package inapp

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

// measured is one run of a program that prints the CPU time of its work.
type measured struct {
	Stats
	applicationNs, recorderNs float64
	wall                      time.Duration
}

func processCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func measure(b *testing.B, cmd *exec.Cmd, library string) measured {
	server, err := Listen(Handlers{Trace: func(*capture.Trace) {}})
	must(b, err)
	cmd.Env, cmd.Stderr = Environ(cmd.Environ(), library, server.Address()), os.Stderr
	start, cpu := time.Now(), processCPU()
	out, err := cmd.Output()
	must(b, err)
	stats, err := server.Close()
	must(b, err)
	ns, err := strconv.ParseFloat(strings.Fields(string(out))[0], 64)
	must(b, err)
	return measured{stats, ns, processCPU() - cpu, time.Since(start)}
}

// BenchmarkMarkers sends markers for two seconds, at a little over a million a second. A range is
// a push and a pop.
func BenchmarkMarkers(b *testing.B) {
	const count = 2_200_000
	program, library := plain.program(b, "markers"), plain.library(b)
	for _, kind := range []string{"marks", "ranges"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command(program, "paced", strconv.Itoa(count))
				if kind == "ranges" {
					cmd.Env = append(os.Environ(), "RANGES=1")
				}
				m := measure(b, cmd, library)
				b.ReportMetric(m.applicationNs/count, "ns/marker")
				b.ReportMetric(m.recorderNs/count, "recorder-ns/marker")
				b.ReportMetric(float64(m.Events)/m.wall.Seconds(), "events/s")
				b.ReportMetric(float64(m.Dropped), "dropped")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkDispatch compares the application's CPU time under the library with that under a tool
// that intercepts each packet and does nothing, on AMD's runtime over the mock driver.
func BenchmarkDispatch(b *testing.B) {
	const count = 200_000
	program, code := plain.gpuProgram(b, "hsa", mockkfd.Config{}), kernels(b)
	m := mockkfd.New(b, mockkfd.Config{})
	run := func(library string) measured {
		return measure(b, m.Command(program, "bursts", code, strconv.Itoa(count)), library)
	}
	library, wrapper := plain.library(b), plain.program(b, "wrapper", "-shared", "-DPRIORITY=1")
	for b.Loop() {
		peer, ours := run(wrapper), run(library)
		b.ReportMetric((ours.applicationNs-peer.applicationNs)/count, "added-ns/dispatch")
		b.ReportMetric(peer.applicationNs/count, "intercepted-ns/dispatch")
		b.ReportMetric(ours.recorderNs/count, "recorder-ns/dispatch")
		b.ReportMetric(float64(count-ours.Events), "dropped")
	}
	b.ReportMetric(0, "ns/op")
}
