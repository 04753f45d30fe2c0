package record

import (
	"time"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/internal/write/prom"
)

const (
	// pulsePeriod is how often viewers get a new snapshot, and streams their finished rows.
	pulsePeriod = 100 * time.Millisecond
	// costlyRate is the driver's bytes a second from which the summary takes enough of a core to cost samples.
	costlyRate = 2e9
)

// observe sets up what follows the samples as they are written. The header must be final.
func (r *recorder) observe() (err error) {
	askedFor := len(r.Triggers) > 0 || r.Prometheus != ""
	if r.NoSummary && !askedFor {
		return nil
	}
	err = r.writer.startMonitor(r.header, live.Triggers{
		Conditions: r.Triggers, Window: r.TriggerWindow, Rest: r.Ring,
		Fire: func(why capture.Note) { r.snapshotAside(why) },
	})
	costly := !r.writer.borrowing && write.DriverRate(r.header) > costlyRate
	r.writer.dispensable = costly && !askedFor && len(r.Outputs) > 0
	if err != nil || r.Prometheus == "" {
		return err
	}
	r.exporter, err = prom.Serve(r.Prometheus, prom.Source{Host: r.header.Host, Job: host.JobID(), Snapshot: r.present})
	if err == nil {
		r.console.Notef("serving Prometheus at %s", r.exporter.URL)
	}
	return err
}

// present returns the latest snapshot, or nil if no metrics are being worked out. It never waits.
func (r *recorder) present() *live.Snapshot {
	if !r.writer.monitoring() {
		return nil
	}
	return r.writer.monitor.Snapshot(sys.BootNs())
}

// every calls f now and then, on a goroutine of its own, until the GPUs have been released.
func (r *recorder) every(period time.Duration, f func()) {
	go func() {
		defer crash.Guard()
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f()
			case <-r.unitsDone:
				return
			}
		}
	}()
}
