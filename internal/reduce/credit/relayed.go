package credit

import (
	"cmp"
	"context"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// relayJob is one record on its way through the workers.
type relayJob struct {
	relayed
	// The first used of shares are those of its batches.
	shares []Share
	used   int
}

// receive prepares and commits all the samples of a relay.
func (m *Measurement) receive(ctx context.Context, r *Relay) error {
	defer context.AfterFunc(ctx, func() {
		defer crash.Guard()
		r.End(context.Cause(ctx))
	})()
	workers := ordered.Workers(0)
	packers, jobs := make([]prefix.Packer, workers), make([]*relayJob, 2*workers)
	for i := range jobs {
		jobs[i] = &relayJob{}
	}
	pipe := ordered.New(workers, jobs, func(worker int, j *relayJob) error {
		m.prepareRelayed(j, &packers[worker])
		return nil
	}, func(j *relayJob) (err error) {
		for i := 0; i < j.used && err == nil; i++ {
			err = m.Commit(&j.shares[i])
		}
		return err
	})
	for {
		j, err := pipe.Next()
		more := false
		if err == nil {
			more, err = r.receive(&j.relayed)
		}
		if !more || err != nil {
			return cmp.Or(pipe.Close(), err)
		}
		pipe.Put()
	}
}

func (m *Measurement) prepareRelayed(j *relayJob, packer *prefix.Packer) {
	w := m.workspaces.Get().(*workspace)
	defer m.workspaces.Put(w)
	j.used = 0
	for data := j.data; len(data) > 0 && m.Wants(j.stream); {
		stream := &m.layout.Streams[j.stream]
		if data = packer.Unpack(&w.sums, data, stream.Width()); !w.sums.Counting(stream.StreamLayout) {
			continue
		}
		if j.used == len(j.shares) {
			j.shares = append(j.shares, Share{})
		}
		w.prepare(&j.shares[j.used], m.gpuOf(j.stream), stream.Slot, j.xcc, &w.sums)
		j.used++
	}
}
