package main

import (
	"encoding/json"
	"errors"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("fitting", "Fitted rates: 100,000 dispatches a second, of 500 names", benchFitting)
}

// benchFitting compares report with convert, on captures of two lengths. convert also fits, to give each
// dispatch its metrics, so the same samples are converted without their kernels as well.
func benchFitting(b *bench) error {
	samples, traced, out := b.path("samples.spm"), b.path("traced.spm"), b.path("out.parquet")
	var rows [][]string
	for _, part := range []float64{4, 1} {
		whole, err := b.noisyCapture(samples, defaultSet, defaultSet.size/part, false)
		if err != nil {
			return err
		}
		app := newApplication(whole.FirstNs, 100_000, 500)
		if err := addEvents(b.ctx, traced, samples, app); err != nil {
			return err
		}
		u, err := b.bestOfEach(b.rocspm("report", traced, "--format", "json"),
			b.rocspm("convert", traced, "-o", out), b.rocspm("convert", samples, "-o", out))
		if err != nil {
			return err
		}
		if err := errors.Join(checkCalls(u[0].stdout, app.count), checkFitted(u[0].stdout)); err != nil {
			return err
		}
		rows = append(rows, []string{
			text.Count(app.count), text.Duration(int64(u[0].CPU)),
			times(float64(u[0].CPU) / float64(u[1].CPU)), times(float64(u[0].CPU) / float64(u[2].CPU)),
			mebibytes(u[0].Memory), mebibytes(u[1].Memory),
		})
	}
	b.table([]string{
		"dispatches", "`report`, CPU", "against `convert`", "against `convert` of the samples alone",
		"`report`, memory", "`convert`, memory",
	}, rows)
	return nil
}

// checkFitted fails unless some figures of the report come from a fit.
func checkFitted(report string) error {
	var parsed struct {
		Kernels []struct{ Errors map[string]*float64 }
	}
	if err := json.Unmarshal([]byte(report), &parsed); err != nil {
		return err
	}
	for _, k := range parsed.Kernels {
		if len(k.Errors) > 0 {
			return nil
		}
	}
	return errors.New("no kernel of the report has standard errors")
}
