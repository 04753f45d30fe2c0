package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

func init() {
	register("kernels", "Attribution to kernels and ranges", benchKernels)
}

// benchKernels measures the same samples with increasing numbers of dispatches.
func benchKernels(b *bench) error {
	samples, traced := b.path("samples.spm"), b.path("traced.spm")
	whole, err := b.noisyCapture(samples, defaultSet, defaultSet.size, false)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, rate := range []int64{5_000, 100_000, 1_000_000} {
		app := newApplication(whole.FirstNs, rate, kernelsPerLayer)
		if err := addEvents(b.ctx, traced, samples, app); err != nil {
			return err
		}
		u, err := b.bestOfEach(b.rocspm("report", traced, "--format", "json"),
			b.rocspm("convert", traced, "-o", b.path("out.parquet")))
		if err == nil {
			err = checkCalls(u[0].stdout, app.count)
		}
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			text.Count(rate), text.Count(app.count), text.Duration(int64(u[0].CPU)),
			times(float64(u[0].CPU) / float64(u[1].CPU)),
			mebibytes(u[0].Memory), mebibytes(u[1].Memory),
		})
	}
	b.table([]string{
		"dispatches a second", "dispatches", "`report`, CPU", "against `convert`",
		"`report`, memory", "`convert`, memory",
	}, rows)
	return nil
}

func checkCalls(report string, want int64) error {
	var parsed struct{ Kernels []struct{ Calls int64 } }
	if err := json.Unmarshal([]byte(report), &parsed); err != nil {
		return err
	}
	for _, k := range parsed.Kernels {
		want -= k.Calls
	}
	if want != 0 {
		return fmt.Errorf("the report misses %d dispatches", want)
	}
	return nil
}

// application generates the events of an imaginary program. Its kernels alternate between two queues, and one
// call in 16 overlaps the next. They are launched well before they run, inside a range for each layer and a
// uniquely named range for each step.
type application struct {
	now, period, count, names int64
	random                    *rand.Rand
	// named has the kernels' names. If it is nil, they are made up.
	named []string
}

const (
	kernelsPerLayer = 40
	stepNs          = 8_000_000
)

func newApplication(startNs, rate, names int64) *application {
	return &application{now: startNs, period: 1e9 / rate, names: names, random: rand.New(rand.NewPCG(1, 1))}
}

// until returns the events up to a time. They are grouped by queue, as the tracer delivers them.
func (a *application) until(ns int64) *capture.Trace {
	var queues [2][]capture.Kernel
	t := &capture.Trace{}
	for ; a.now < ns; a.now += a.period {
		k := capture.Kernel{
			Name: a.named[a.count%a.names], PID: 1, TID: 1, Grid: [3]uint32{1 << (10 + a.count%8), 1, 1},
			Workgroup: [3]uint32{256, 1, 1},
			LaunchNs:  a.now - 100*a.period, BeginNs: a.now, EndNs: a.now + a.period/2 + a.random.Int64N(a.period/2),
		}
		if a.random.IntN(16) == 0 {
			k.Queue = 1
			k.EndNs += a.period
		}
		queues[k.Queue] = append(queues[k.Queue], k)
		push := func(name string, kernels int64) {
			t.Markers = append(t.Markers, capture.Marker{
				Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: k.LaunchNs,
				EndNs: k.LaunchNs + kernels*a.period,
			})
		}
		if a.count%kernelsPerLayer == 0 {
			push("layer", kernelsPerLayer)
		}
		if kernelsPerStep := stepNs / a.period; a.count%kernelsPerStep == 0 {
			push(fmt.Sprint("step ", a.count/kernelsPerStep), kernelsPerStep)
		}
		a.count++
	}
	t.Kernels = append(queues[0], queues[1]...)
	return t
}

// addEvents copies a capture, with the application's events among its samples.
func addEvents(ctx context.Context, to, from string, app *application) error {
	src, err := ingest.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	sink, err := write.CreateAll([]string{to}, src.Header(), write.Options{Force: true, Live: true})
	if err != nil {
		return err
	}
	for i := int64(len(app.named)); i < app.names; i++ {
		app.named = append(app.named, fmt.Sprintf("_Z9gemm_tileILi%dELi128EEvPKDF16_S1_PDF16_iii", i))
	}
	_, err = capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if s, ok := record.(*capture.Samples); ok && s.XCC == 0 {
			return sink.Write(s, app.until(src.Header().Timeline(s).Ns(s.LastTicks())))
		}
		return sink.Write(record)
	}), src, nil)
	return errors.Join(err, sink.Close())
}
