package sys

import (
	"cmp"
	"os"
	"strings"
)

// NodeName returns the name of this machine. A pod's own host name is that of the pod, so NODE_NAME comes first,
// which a pod can be given from spec.nodeName. Jenkins sets that variable too, to the name of its agent.
func NodeName() string {
	host, _ := os.Hostname()
	if os.Getenv("JENKINS_URL") != "" {
		return host
	}
	return cmp.Or(strings.TrimSpace(os.Getenv("NODE_NAME")), host)
}
