package cmd

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/testenv"
)

// This goes through AMD's runtime, files of sysfs and the machine's own procfs.
func TestSensorsAndUsersOnTheMock(t *testing.T) {
	t.Chdir(t.TempDir())
	m := mockkfd.New(t, mockkfd.Config{GPUs: slices.Repeat([]mockkfd.Model{mockkfd.MI210}, 4), NoLoss: true})
	capped := mockkfd.Board{Revision: 9, Watts: 740, Celsius: 88, MemoryCelsius: 70, Capped: 0.6, MemoryUsed: 5 << 30}
	capped.Play(t, mockkfd.BoardFolder(m.Sysfs, 0))
	mockkfd.Board{Revision: 42, Watts: 333, Celsius: 55}.Write(t, mockkfd.BoardFolder(m.Sysfs, 1))
	must(t, os.RemoveAll(mockkfd.BoardFolder(m.Sysfs, 2)))
	hanging := filepath.Join(mockkfd.BoardFolder(m.Sysfs, 3), "gpu_metrics")
	must(t, errors.Join(os.Remove(hanging), syscall.Mkfifo(hanging, 0o644)))
	// This process plays the neighbour, and the application lists a queue for itself as the driver would.
	must(t, mockkfd.AddQueue(m.Sysfs, os.Getpid(), 0, 0))
	queue := filepath.Join(m.Sysfs, "class/kfd/kfd/proc/$$/queues/0")
	app := fmt.Sprintf(`mkdir -p "%s" && echo %d > "%[1]s/gpuid" && sleep 1`, queue, mockkfd.FirstGPUID)
	said, err := m.Command(testenv.Binary(t), "record", "-e", "SQ_WAVES", "--interval", "65504", "-o", "run.spm",
		"--allow-unsupported", "--no-kernels", "--", "sh", "-c", app).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	wantText(t, singleSpaced(string(said)), "it is of revision 1.42, and this rocspm knows only 1.3 to 1.9",
		"Besides the application", fmt.Sprintf("(process %d, user ", os.Getpid()),
		"GPU 0 was throttled by the power cap", "GPU 3 (mi210): its sensors do not answer")

	gpus := powerIn(t, "run.spm").GPUs
	wantAbout(t, "temperature", gpus[0].Metrics["temperature"], 88)
	wantAbout(t, "memory_temperature", gpus[0].Metrics["memory_temperature"], 70)
	wantAbout(t, "memory_used", gpus[0].Metrics["memory_used"], 5<<30)
	if share := gpus[0].Metrics["power_throttled"]; share == nil || math.Abs(*share-0.6) > 0.1 {
		t.Errorf("power_throttled is %v", share)
	}
	wantAbout(t, "the power from hwmon", gpus[1].Metrics["power"], 333)
	for gpu, metric := range map[int]string{1: "power_throttled", 2: "power", 3: "energy"} {
		if v := gpus[gpu].Metrics[metric]; v != nil {
			t.Errorf("GPU %d has a %s of %v, which no file gave", gpu, metric, *v)
		}
	}
	mustRun(t, "report", "run.spm", "--full", "-o", "run.html", "-o", "run.pftrace", "-o", "run.json")
	mustRun(t, "convert", "run.spm", "--detail", "gpu", "--every", "100ms", "-o", "run.csv")
	for _, p := range gpus[0].Users {
		if p.Other != (p.PID == os.Getpid()) {
			t.Errorf("%+v", p)
		}
	}
}
