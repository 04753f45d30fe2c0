package analysis

import (
	"context"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/collective"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

// logCollectives adds to what a request does as it is loaded. Afterwards, the result has the log of each device,
// with the names and sizes that imported traces give. The request must have an Observe.
func logCollectives(h *capture.Header, r *credit.Request, captures int) []*collective.Log {
	logs, recorder := make([]*collective.Log, len(h.Devices)), collective.NewRecorder(h, captures)
	read, observe := r.Imported.Read, r.Observe
	r.Imported.Read = func(
		ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
	) ([]string, error) {
		return read(ctx, h, whole, func(t *capture.Trace) error {
			recorder.Describe(t.Collectives)
			return yield(t)
		})
	}
	r.Observe = func(ctx context.Context, t *events.Table) error {
		found, err := recorder.Logs(ctx, t)
		if err != nil {
			return err
		}
		copy(logs, found)
		return observe(ctx, t)
	}
	return logs
}
