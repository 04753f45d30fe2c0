package host

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Job is what the launcher says of this process.
type Job struct {
	// Launched says that srun, mpirun, torchrun or the like started this process.
	Launched   bool
	Rank, Size int
	// Key is the same for the ranks of one launch on one host, and differs between launches.
	Key string
	// Task is the rank of the launcher that started this one, such as a torchrun under srun.
	Task int
	// Unranked says that the launcher gives its processes no ranks, as Ray does. Task then tells them apart.
	Unranked bool
}

// CurrentJob reads the job from the environment. The innermost launcher gives the rank.
func CurrentJob() Job {
	job := rankedJob()
	// Ray's workers have no rank, or all inherit that of the task which started Ray on this node.
	if id := os.Getenv("RAY_JOB_ID"); id != "" && os.Getenv("TORCHELASTIC_RUN_ID") == "" {
		job.Launched, job.Unranked, job.Task = true, true, 1+rand.IntN(math.MaxInt32)
		job.Key = "ray job " + id
	}
	return job
}

func rankedJob() Job {
	task := mpiJob()
	worker, ok := workerJob()
	// A batch script has a rank and a size too, but is not one task among several.
	among := task.Size > 1 && (os.Getenv("SLURM_STEP_ID") != "" || first(mpiRanks...) != "")
	switch {
	case !ok:
		return task
	case !among:
		return worker
	case os.Getenv("TORCHELASTIC_RUN_ID") == "" && worker.Size <= task.Size:
		return task // a script has set RANK, from the task's or before there were tasks
	}
	worker.Key, worker.Task = task.Key, task.Rank
	return worker
}

// JobID returns the scheduler's name for the job, or "" outside one.
func JobID() string {
	return first("SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID")
}

var mpiRanks = []string{
	"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "FLUX_TASK_RANK",
	"MPI_RANK", "JSM_NAMESPACE_RANK", "ALPS_APP_PE",
}

// mpiJob is the job according to Slurm or an MPI launcher.
func mpiJob() Job {
	ranks := mpiRanks
	sizes := []string{
		"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "MPI_SIZE", "JSM_NAMESPACE_SIZE",
	}
	// Slurm's word comes first, except under another launcher inside an allocation, where every rank
	// inherits the same SLURM_PROCID. srun sets none of these.
	inner := first("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "FLUX_TASK_RANK")
	if inner == "" {
		ranks = append([]string{"SLURM_PROCID"}, ranks...)
		sizes = append([]string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, sizes...)
	}
	job, variable := ranked(ranks, sizes)
	if !job.Launched {
		return job
	}
	job.Key = first("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PMI_JOBID", "PALS_APID",
		"FLUX_JOB_ID", "ALPS_APP_ID")
	if id := first("SLURM_JOB_ID", "SLURM_JOBID"); id != "" {
		job.Key += "/" + id + "." + os.Getenv("SLURM_STEP_ID")
	}
	if job.Key == "" {
		job.Key = launcher(variable)
	}
	return job
}

// workerJob is the job according to torchrun, or what follows its convention (DeepSpeed, Accelerate), or Horovod.
func workerJob() (_ Job, ok bool) {
	run := os.Getenv("TORCHELASTIC_RUN_ID")
	sizes := []string{"WORLD_SIZE", "HOROVOD_SIZE"}
	job, variable := ranked([]string{"RANK", "HOROVOD_RANK"}, sizes)
	if !job.Launched || run == "" && first(sizes...) == "" { // RANK alone could be anything
		return Job{}, false
	}
	port := first("MASTER_PORT", "HOROVOD_GLOO_RENDEZVOUS_PORT")
	job.Key = fmt.Sprintf("run %s at %s:%s", run, first("MASTER_ADDR", "HOROVOD_GLOO_RENDEZVOUS_ADDR"), port)
	if run == "none" || run+port == "" { // torchrun's default, with which the port is likely the default too
		job.Key += " of " + launcher(variable)
	}
	return job, true
}

// ranked reads the first rank and size that are set, and returns the rank's variable.
func ranked(ranks, sizes []string) (_ Job, variable string) {
	i := slices.IndexFunc(ranks, func(name string) bool { return os.Getenv(name) != "" })
	rank, err := strconv.Atoi(first(ranks...))
	if err != nil || rank < 0 {
		return Job{Size: 1}, ""
	}
	size, _ := strconv.Atoi(first(sizes...))
	return Job{Launched: true, Rank: rank, Size: max(size, rank+1)}, ranks[i]
}

// launcher names the process that started the ranks of this host: the nearest ancestor that did not
// itself inherit our rank, as a wrapper script did. Its own may be the same as a worker's, so the
// local rank counts too.
func launcher(variable string) string {
	pid := os.Getppid()
	for {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		entries := strings.Split(string(environ), "\x00")
		differs := func(name string) bool {
			return os.Getenv(name) != "" && !slices.Contains(entries, name+"="+os.Getenv(name))
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(status), "\nPPid:")
		var parent int
		_, _ = fmt.Sscan(rest, &parent) // 0 if there is none
		if parent == 0 || slices.ContainsFunc([]string{variable, "LOCAL_RANK", "TORCHELASTIC_RUN_ID"}, differs) {
			return "process " + strconv.Itoa(pid)
		}
		pid = parent
	}
}

func first(variables ...string) string {
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// In reports whether the rank is in a list such as "0,4-7". An empty list or "all" has every rank.
func (j Job) In(list string) (bool, error) {
	if list == "" || strings.EqualFold(list, "all") {
		return true, nil
	}
	in := false
	for item := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		low, lowErr := strconv.Atoi(strings.TrimSpace(from))
		high, highErr := strconv.Atoi(strings.TrimSpace(to))
		if lowErr != nil || highErr != nil || high < low {
			return false, fmt.Errorf("%q is not a rank or a range of ranks: write a list such as 0,4-7", item)
		}
		in = in || low <= j.Rank && j.Rank <= high
	}
	return in, nil
}
