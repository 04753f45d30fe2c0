package sense

import (
	"iter"
	"os"
	osuser "os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// procfs describes processes.
type procfs struct{ root string }

// process is what procfs says of one.
type process struct {
	capture.Process
	// traced says that it was started under some rocspm.
	traced bool
}

// The names that Slurm and the kubelet give to control groups, under either version of cgroups and either of the
// kubelet's drivers. Under systemd, a pod's UID has underscores in place of hyphens.
var (
	slurmGroup = regexp.MustCompile(`slurm[^/\n]*/(?:[^/\n]+/)*?job_(\d+)\b`)
	podGroup   = regexp.MustCompile(`[-/]pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})\b`)
	stepTitle  = regexp.MustCompile(`^slurmstepd: \[(\d{1,20})\.`)
	jobNumber  = regexp.MustCompile(`^\d{1,20}$`)
)

// read returns "" for a file that has gone or is withheld.
func (p procfs) read(pid int, name string) string {
	content, _ := os.ReadFile(filepath.Join(p.root, strconv.Itoa(pid), name))
	return string(content)
}

// valueOf returns what follows a key in a list of items, or "".
func valueOf(list, separator, key string) string {
	for item := range strings.SplitSeq(list, separator) {
		if value, found := strings.CutPrefix(item, key); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// describe takes no argument of the process, since those may hold secrets.
func (p procfs) describe(pid int) (d process, found bool) {
	status, name := p.read(pid, "status"), p.read(pid, "comm")
	d.PID, d.Name = pid, text.Line(strings.ToValidUTF8(strings.TrimSpace(name), "?"))
	d.User, _, _ = strings.Cut(valueOf(status, "\n", "Uid:"), "\t")
	// The host's users are not a container's.
	if account, err := osuser.LookupId(d.User); err == nil && p.root == "/proc" {
		d.User = account.Username
	}
	d.SlurmJob, d.Pod = ownersOf(p.read(pid, "cgroup"))
	if d.SlurmJob == "" {
		d.SlurmJob = p.jobOfStep(pid)
	}
	// Only the process's own user can read this. It tells of a job where nothing else does.
	environ := p.read(pid, "environ")
	if job := valueOf(environ, "\x00", "SLURM_JOB_ID="); d.SlurmJob == "" && jobNumber.MatchString(job) {
		d.SlurmJob = job
	}
	d.traced = valueOf(environ, "\x00", "ROCSPM_CHANNEL=") != ""
	return d, status != "" || name != ""
}

// ownersOf returns the Slurm job and the pod that the text of /proc/PID/cgroup names.
func ownersOf(cgroups string) (job, pod string) {
	if match := slurmGroup.FindStringSubmatch(cgroups); match != nil {
		job = match[1]
	}
	if match := podGroup.FindStringSubmatch(cgroups); match != nil {
		pod = strings.ReplaceAll(match[1], "_", "-")
	}
	return job, pod
}

// jobOfStep returns the job in the title of the Slurm daemon that started a process, or "". That serves where Slurm
// uses no control groups, or does not name them by the job's number.
func (p procfs) jobOfStep(pid int) string {
	for ancestor := range p.ancestors(pid) {
		if !strings.HasPrefix(p.read(ancestor, "comm"), "slurmstepd") {
			continue
		}
		if match := stepTitle.FindStringSubmatch(p.read(ancestor, "cmdline")); match != nil {
			return match[1]
		}
	}
	return ""
}

// ancestors yields the parent of a process, then the parent of that, and so on.
func (p procfs) ancestors(pid int) iter.Seq[int] {
	const deepest = 256 // in case numbers are reused while they are followed
	return func(yield func(int) bool) {
		for range deepest {
			if pid, _ = strconv.Atoi(valueOf(p.read(pid, "status"), "\n", "PPid:")); pid <= 0 || !yield(pid) {
				return
			}
		}
	}
}
