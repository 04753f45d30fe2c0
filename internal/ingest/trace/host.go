package trace

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
)

// anonymous matches the host names that identify no machine: none, the usual placeholders, and the id that
// Docker gives a container.
var anonymous = regexp.MustCompile(`^(|host|localhost|[0-9a-f]{12})$`)

// machine returns a host name without its domain, which one tool gives and another does not.
func machine(host string) string {
	name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(host)), ".")
	return name
}

// machines returns the machine of a trace's host, and that of a capture. In a pod, a capture names the node and a
// trace names the pod.
func machines(host string, h *capture.Header) (theirs, ours string) {
	theirs = machine(host)
	if pod := machine(h.PodName); pod != "" && (pod == theirs || anonymous.MatchString(pod)) {
		return theirs, pod
	}
	return theirs, machine(h.Host)
}

// SetHost says on which host the events that follow were traced. The hosts of a job share a wall clock and number
// their GPUs alike, so nothing else would keep another host's kernels from getting this one's counts.
func (f *File) SetHost(host string) {
	j := f.join
	theirs, ours := machines(host, j.header)
	f.host, f.foreign = host, false
	if theirs == ours || anonymous.MatchString(theirs) || anonymous.MatchString(ours) {
		return
	}
	differs := fmt.Sprintf("%s was traced on host %.80q, and the capture is of %.80q.", f.Path, host, j.header.Host)
	if len(j.given) > 0 {
		j.find(capture.NoteOtherHost, false, "%s They were joined, as --agent says.", differs)
		return
	}
	f.foreign = true
	j.find(capture.NoteOtherHost, true, "%s Its kernels and ranges are left out, since these counters are not "+
		"theirs. Give the trace of the capture's host. If the two names are one machine, as with a container, "+
		"say which GPU is which with --agent.", differs)
}
