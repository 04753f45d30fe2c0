package trace

import "github.com/rocspm/rocspm/internal/capture"

// AddCollective describes a kernel that exchanges data between ranks.
func (f *File) AddCollective(k *Dispatch, x capture.Exchange) {
	if j := f.join; f.Kernels {
		c := capture.Collective{BeginNs: k.BeginNs, EndNs: k.EndNs, Exchange: x}
		j.trace.Collectives = append(j.trace.Collectives, c)
	}
}
