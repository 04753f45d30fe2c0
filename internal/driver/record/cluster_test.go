package record_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv"
)

func glob(elem ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(elem...))
	return paths
}

func TestOneOf32RecordersGetsTheGPU(t *testing.T) {
	dir := t.TempDir()
	var all []*process
	for range 32 {
		all = append(all,
			record(t, dir, []string{"ROCSPM_SIM_MACHINE=" + t.Name()}, "--", "sh", "-c", "echo $PPID >>ran; "+untilGo))
	}
	until(t, "31 refusals", func() bool {
		refused := 0
		for _, p := range all {
			refused += strings.Count(p.output(), "busy")
		}
		return refused == 31 && read(dir, "ran") != ""
	})
	write(t, dir, "go")
	winner := strings.TrimSpace(read(dir, "ran"))
	for _, p := range all {
		if fmt.Sprint(p.Process.Pid) == winner {
			p.exits(0)
		} else {
			p.exits(125, "pid "+winner+" holds it (u")
		}
	}
	if captures := glob(dir, "*.spm"); len(captures) != 1 || !summary(captures[0]).Complete() {
		t.Errorf("captures %v", captures)
	}
}

// Under Slurm, eight ranks have two GPUs between them, and race to make the same folders.
func TestRanksElectARecorderForEachGPU(t *testing.T) {
	dir := t.TempDir()
	var ranks []*process
	for rank := range 8 {
		env := strings.Fields(fmt.Sprintf("SLURM_JOB_ID=9 SLURM_STEP_ID=0 "+
			"SLURM_NTASKS=8 SLURM_PROCID=%d ROCR_VISIBLE_DEVICES=%d", rank, rank%2))
		ranks = append(ranks,
			record(t, dir, env, "--simulate", "mi300x-cpx:2", "--ranks", "2-7", "-d", "a/%job%/b", "--",
				"sh", "-c", "echo >ran$SLURM_PROCID; "+untilGo+"; exit 0"))
	}
	until(t, "every application", func() bool { return len(glob(dir, "ran*")) == 8 })
	write(t, dir, "go")
	for _, p := range ranks {
		p.exits(0)
	}
	gpus := map[int]bool{}
	captures := glob(dir, "a/9/b/rocspm-*-rank[2-7]-*.spm")
	for _, path := range captures {
		source, err := ingest.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		if h := source.Header(); len(h.Devices) == 1 && h.Devices[0].Index == h.Rank%2 && summary(path).Complete() {
			gpus[h.Rank%2] = true
		}
		_ = source.Close()
	}
	if len(glob(dir, "a/9/b/*")) != 2 || len(gpus) != 2 {
		t.Errorf("captures %v, of GPUs %v", captures, gpus)
	}
}

func TestRecorderWaitsForTheRanksThatItRecords(t *testing.T) {
	dir := t.TempDir()
	rank := func(n, script string) *process {
		return record(t, dir, []string{"PMI_JOBID=5", "PMI_RANK=" + n}, "-o", "%rank%.spm", "--", "sh", "-c", script)
	}
	host := rank("0", "while [ ! -e guest ]; do sleep 0.02; done; echo >host")
	sampling(t, dir, "0.spm")
	guest := rank("1", "echo >guest; "+untilGo+"; exit 6")
	until(t, "the host's application to end", func() bool { return read(dir, "host") != "" })
	before := summary(dir, "0.spm").Samples
	until(t, "more samples", func() bool { return summary(dir, "0.spm").Samples > before+10_000 })
	write(t, dir, "go")
	guest.exits(6)
	host.exits(0)
}

func TestOpenMPIRanks(t *testing.T) {
	dir := t.TempDir()
	args := []string{"-n", "4", "--oversubscribe", "--bind-to", "none",
		"--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"}
	if os.Geteuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	args = append(append(append(args, testenv.Binary(t)), slowly...), "--simulate",
		"mi300x-cpx:2", "-o", "prof/%hostname%/%rank%of%size%.spm", "--",
		"sh", "-c", "echo >ran$OMPI_COMM_WORLD_RANK; "+untilGo)
	// As inside a batch script, whose rank every process inherits.
	p := start(t, dir, []string{"SLURM_PROCID=0"}, testenv.Program(t, "mpirun"), args...)
	until(t, "every application", func() bool { return len(glob(dir, "ran*")) == 4 })
	write(t, dir, "go")
	p.exits(0)
	captures := glob(dir, "prof/*/*")
	if len(captures) != 1 || !strings.HasSuffix(captures[0], "of4.spm") ||
		len(summary(captures[0]).XCCs) != 2 || !summary(captures[0]).Complete() {
		t.Errorf("captures %v:\n%s", captures, p.output())
	}
}

// torchrun starts its workers from a process of its own, here through a wrapper script.
func torchrun(t *testing.T, dir, name string, env ...string) *process {
	const script = `for n in 0 1; do
		RANK=$n LOCAL_RANK=$n sh -c '"$@"; echo $? >status-$JOB$RANK' sh "$@" &
	done; wait`
	env = append(env, "JOB="+name, "ROCSPM_SIM_MACHINE="+t.Name(),
		"WORLD_SIZE=2", "TORCHELASTIC_RUN_ID=none", "MASTER_ADDR=127.0.0.1", "MASTER_PORT=29500")
	args := slices.Concat([]string{"-c", script, "sh", testenv.Binary(t)}, slowly,
		[]string{"-o", name + ".%rank%", "--", "sh", "-c", "echo >ran-$JOB$RANK; " + untilGo})
	return start(t, dir, env, "sh", args...)
}

func TestTorchrunWorkersElectARecorder(t *testing.T) {
	for name, env := range map[string]string{
		"alone":            "",
		"in one srun task": "SLURM_JOB_ID=4 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=1",
		"in a batch job":   "SLURM_JOB_ID=4 SLURM_PROCID=0 SLURM_NTASKS=8",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			job := torchrun(t, dir, "a", strings.Fields(env)...)
			until(t, "both workers", func() bool { return len(glob(dir, "ran-a?")) == 2 })
			torchrun(t, dir, "b", strings.Fields(env)...).exits(0, "busy") // unrelated, with the same defaults
			write(t, dir, "go")
			job.exits(0)
			statuses := read(dir, "status-a0") + read(dir, "status-a1") +
				read(dir, "status-b0") + read(dir, "status-b1")
			captures := glob(dir, "a.[01].spm")
			if statuses != "0\n0\n125\n125\n" || len(captures) != 1 || !summary(captures[0]).Complete() {
				t.Errorf("statuses %q, captures %v:\n%s", statuses, captures, job.output())
			}
		})
	}
}

func TestTorchrunsOfOneStepShareARecorder(t *testing.T) {
	dir := t.TempDir()
	const step = "SLURM_JOB_ID=4 SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURM_PROCID="
	a, b := torchrun(t, dir, "a", strings.Fields(step+"0")...), torchrun(t, dir, "b", strings.Fields(step+"1")...)
	until(t, "all workers", func() bool { return len(glob(dir, "ran-*")) == 4 })
	write(t, dir, "go")
	a.exits(0)
	b.exits(0)
	if len(glob(dir, "*.spm")) != 1 {
		t.Errorf("captures %v", glob(dir, "*.spm"))
	}
}

func TestRanksWithOneNameAreToldOfRank(t *testing.T) {
	dir := t.TempDir()
	rank := func(n string, args ...string) *process {
		env := []string{"PMI_JOBID=6", "PMI_SIZE=2", "PMI_RANK=" + n, "ROCR_VISIBLE_DEVICES=" + n}
		return record(t, dir, env, append(args, "--simulate", "mi300x-cpx:2", "--", "sh", "-c", untilGo)...)
	}
	first := rank("0", "-o", "out")
	sampling(t, dir, "out.spm")
	rank("1", "-o", "out", "--force").exits(125, "-o out.%rank%.spm")
	second := rank("1", "-o", "out")
	second.exits(125, "-o out.%rank%.spm")
	if strings.Contains(second.output(), "--force") {
		t.Error(second.output())
	}
	write(t, dir, "go")
	first.exits(0)
	rank("1", "-o", "out.%rank%").exits(0, "wrote out.1.spm")
	rank("1", "-o", "out.%rank%").exits(125, "--force") // this one is its own
}
