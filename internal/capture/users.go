package capture

import (
	"fmt"
	"slices"
	"strings"
)

// Users lists the processes that had a queue on a GPU at one moment, and so could give it work. A recording has one
// whenever the list changes. While the GPU is not sampled, the list is empty.
type Users struct {
	GPU       int       `json:"gpu"` // Device.Index
	Ns        int64     `json:"ns"`
	Processes []Process `json:"processes"`
}

func (*Users) record() {}

// CurrentUsers has the latest list of each GPU that has users, for one who begins a capture in the middle of a
// recording. A value is never changed, so it can be kept.
type CurrentUsers struct{ lists []*Users }

// With returns the users after any record.
func (c CurrentUsers) With(record Record) CurrentUsers {
	u, is := record.(*Users)
	if !is {
		return c
	}
	lists := slices.DeleteFunc(slices.Clone(c.lists), func(old *Users) bool { return old.GPU == u.GPU })
	if len(u.Processes) > 0 {
		lists = append(lists, &Users{u.GPU, u.Ns, slices.Clone(u.Processes)})
	}
	return CurrentUsers{lists}
}

// Records returns the lists, which the caller must not change.
func (c CurrentUsers) Records() (records []Record) {
	for _, u := range c.lists {
		records = append(records, u)
	}
	return records
}

// Process is one user of a GPU. What could not be found out is empty.
type Process struct {
	// PID is the number that the driver gives, which in a container is the host's.
	PID int `json:"pid"`
	// Name is that of the program, without its arguments.
	Name     string `json:"name,omitempty"`
	User     string `json:"user,omitempty"`
	SlurmJob string `json:"slurm_job,omitempty"`
	// Pod is the UID of a Kubernetes pod.
	Pod string `json:"pod,omitempty"`
	// Other says that the process is known not to be part of the application that was launched, if there is one.
	Other bool `json:"other"`
}

// String returns, for example, "python (process 4242, user ann, Slurm job 77)". It is text from outside.
func (p Process) String() string {
	parts := []string{fmt.Sprint("process ", p.PID)}
	for _, part := range [][2]string{{"user ", p.User}, {"Slurm job ", p.SlurmJob}, {"pod ", p.Pod}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	if p.Name == "" && len(parts) == 1 {
		return parts[0]
	} else if p.Name == "" {
		return fmt.Sprintf("%s (%s)", parts[0], strings.Join(parts[1:], ", "))
	}
	return fmt.Sprintf("%s (%s)", p.Name, strings.Join(parts, ", "))
}
