// Package cluster knows this process's place in a Slurm or MPI job, and names files after it.
package cluster

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Job is what the launcher says of this process.
type Job struct {
	Launched   bool // by srun, mpirun or the like
	Rank, Size int
	// Key is the same for the ranks of one launch on one host, and differs between launches.
	Key string
}

// Current reads the job from the environment.
func Current() Job {
	ranks := []string{"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "FLUX_TASK_RANK", "MPI_RANK"}
	sizes := []string{"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "MPI_SIZE"}
	// Slurm's word comes first, except under an mpirun inside an allocation, where every rank
	// inherits the same SLURM_PROCID.
	if first("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID") == "" {
		ranks = append([]string{"SLURM_PROCID"}, ranks...)
		sizes = append([]string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, sizes...)
	}
	rank, err := strconv.Atoi(first(ranks...))
	if err != nil || rank < 0 {
		return Job{Size: 1}
	}
	size, _ := strconv.Atoi(first(sizes...))
	key := first("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME", "PMI_JOBID", "PALS_APID", "FLUX_JOB_ID")
	if id := first("SLURM_JOB_ID", "SLURM_JOBID"); id != "" {
		key += "/" + id + "." + os.Getenv("SLURM_STEP_ID")
	}
	// A launcher that names no job starts the ranks of a host from one process.
	return Job{Launched: true, Rank: rank, Size: max(size, rank+1), Key: cmp.Or(key, "parent "+strconv.Itoa(os.Getppid()))}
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
