package credit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Calls is what was counted during each dispatch that the filters let through. A measurement fills it, and
// afterwards the calls of a kernel add up to its account. One that overlaps another has no counts.
// The zero value is ready for Options.Calls. It must be closed.
type Calls struct {
	// Metrics names the values in Call.Metrics.
	Metrics []string

	table *events.Table
	// gpus is in the order of the header.
	gpus []*gpuCalls
}

// Call is what was counted during one dispatch. SampledNs and Method are as in a ledger.Entry.
type Call struct {
	SampledNs int64
	Method    ledger.Method
	// Metrics has NaN where there is no value.
	Metrics []float64
}

type gpuCalls struct {
	*gpu
	// rows has, for each dispatch that is measured, in order, its ID and then its row.
	rows spill.List[float64]
}

// start gives each GPU a meter, and returns the function that lists a dispatch in it.
func (c *Calls) start(t *events.Table, gpus []*gpu) func(*events.Dispatch) {
	c.table = t
	var meters []*meter
	for _, g := range gpus {
		own := &gpuCalls{gpu: g}
		c.gpus = append(c.gpus, own)
		meters = append(meters, g.addMeter(len(gpus), func(id int32, row []float64) {
			own.rows.Append(float64(id))
			for _, v := range row {
				own.rows.Append(v)
			}
		}))
		for _, metric := range metrics.NewPool[float64](g.Metrics).List {
			if !slices.Contains(c.Metrics, metric.Name) {
				c.Metrics = append(c.Metrics, metric.Name)
			}
		}
	}
	return func(d *events.Dispatch) {
		if measured(d) {
			meters[d.Device].list(d.BeginNs, d.OwnFromNs, d.EndNs, d.ID)
		}
	}
}

// measured reports whether a dispatch has counts of its own.
func measured(d *events.Dispatch) bool {
	return !d.Hidden && d.Device != events.NoDevice && !d.Overlapped
}

// Each passes to yield, in the table's order, every dispatch that is not hidden, with what was counted
// during it. Both are valid until yield returns. The measurement must have finished.
func (c *Calls) Each(ctx context.Context, yield func(*events.Dispatch, *Call) error) error {
	var readers []*callReader
	for _, g := range c.gpus {
		readers = append(readers, newCallReader(g, c.Metrics))
	}
	call := Call{Metrics: make([]float64, len(c.Metrics))}
	err := c.table.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Hidden {
			return nil
		}
		call = Call{Metrics: call.Metrics}
		simd.Fill(call.Metrics, math.NaN())
		if measured(d) {
			readers[d.Device].next(&call)
		}
		return yield(d, &call)
	})
	return cmp.Or(err, c.Err())
}

// Err returns the first failure of a temporary file.
func (c *Calls) Err() (err error) {
	for _, g := range c.gpus {
		err = cmp.Or(err, g.rows.Err())
	}
	return err
}

// Close frees the temporary files.
func (c *Calls) Close() {
	for _, g := range c.gpus {
		g.rows.Close()
	}
}

// callReader evaluates the rows of one GPU, a batch at a time.
type callReader struct {
	gpu    *gpuCalls
	reader *spill.Reader[float64]
	// columns has the position of each of the GPU's metrics in Call.Metrics.
	columns []int
	batch   *rowBatch
	// methods has that of each row in the batch, and at is the position of the next.
	methods []ledger.Method
	at      int
	record  []float64
}

func newCallReader(g *gpuCalls, names []string) *callReader {
	r := &callReader{gpu: g, reader: g.rows.Read(), batch: newRowBatch(g.GPU), record: make([]float64, 1+g.Width)}
	for _, metric := range r.batch.pool.List {
		r.columns = append(r.columns, slices.Index(names, metric.Name))
	}
	return r
}

// next fills in the GPU's next call.
func (r *callReader) next(call *Call) {
	if r.at == len(r.methods) {
		r.refill()
	}
	if r.at == len(r.methods) { // The temporary file has failed, which Err reports.
		return
	}
	call.SampledNs, call.Method = int64(math.Round(r.batch.sampledNs[r.at])), r.methods[r.at]
	for i, column := range r.columns {
		call.Metrics[column] = r.batch.pool.Values(i)[r.at]
	}
	r.at++
}

func (r *callReader) refill() {
	r.batch.reset()
	r.methods, r.at = r.methods[:0], 0
	for !r.batch.full() && r.reader.Fill(r.record) {
		id, row, method := events.ID(r.record[0]), r.record[1:], ledger.Shared
		if slices.ContainsFunc(r.gpu.streams, func(s *streamSums) bool { return s.fitted(fitID(id, false)) }) {
			method = ledger.Fitted
		}
		r.batch.add(row)
		r.methods = append(r.methods, method)
	}
	r.batch.eval()
}
