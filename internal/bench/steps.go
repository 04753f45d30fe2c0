package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/write"
)

func init() { register("steps", "Finding and budgeting steps", benchSteps) }

// benchSteps measures the same samples with a model's kernels, and with ten times as many steps of them.
func benchSteps(b *bench) error {
	samples, traced := b.path("samples.spm"), b.path("traced.spm")
	whole, err := b.noisyCapture(samples, defaultSet, defaultSet.size/4, false)
	if err != nil {
		return err
	}
	var columns [][]figure
	var first time.Duration
	for _, rate := range []int64{50_000, 500_000} {
		if err := addEvents(b.ctx, traced, samples, newApplication(whole.FirstNs, rate, kernelsPerLayer)); err != nil {
			return err
		}
		u, err := b.best(b.rocspm("report", traced))
		if err != nil {
			return err
		}
		count, own, err := b.timeSteps(traced)
		if err != nil {
			return err
		}
		if first == 0 {
			first = own
		}
		columns = append(columns, []figure{
			{"dispatches a second", text.Count(rate)},
			{"steps", text.Count(count)},
			{"CPU time of `report`", text.Duration(int64(u.CPU))},
			{"of which steps", text.Duration(int64(own))},
			{"**what steps add to `report`** (at most 20%)", text.Percent(own.Seconds() / (u.CPU - own).Seconds())},
			{"**against the first column** (at most 11x)", times(own.Seconds() / first.Seconds())},
			{"peak memory", mebibytes(u.Memory)},
		})
	}
	b.columns(columns)
	return benchRanks(b)
}

// timeSteps returns how many steps a capture has, and the least CPU time that it takes to find and sum them. No flag
// turns steps off, so that is measured in this process, on a table of events that is already built.
func (b *bench) timeSteps(path string) (count int64, least time.Duration, _ error) {
	src, err := ingest.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer src.Close()
	builder := events.NewBuilder(src.Header(), events.Options{})
	defer builder.Close()
	_, err = capture.Copy(b.ctx, capture.Visitor(func(record capture.Record) error {
		if t, ok := record.(*capture.Trace); ok {
			return builder.Add(t)
		}
		return nil
	}), src, nil)
	if err != nil {
		return 0, 0, err
	}
	table, err := builder.Build(b.ctx)
	for run := 0; err == nil && run < b.runs; run++ {
		before := ownCPU()
		count, err = countSteps(b.ctx, table)
		if took := ownCPU() - before; run == 0 || took < least {
			least = took
		}
	}
	return count, least, err
}

func countSteps(ctx context.Context, table *events.Table) (count int64, _ error) {
	finder := steps.NewFinder(nil)
	defer finder.Close()
	findErr := finder.Find(ctx, table)
	patterns, err := finder.Log().Patterns(steps.Judging{}, steps.Limits{Series: 1 << 16, Spans: 1 << 18})
	for _, p := range patterns {
		count += p.Count
	}
	return count, errors.Join(findErr, err)
}

func ownCPU() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // It fails only for an invalid argument.
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// benchRanks reports on many captures of a simulated model at once.
func benchRanks(b *bench) error {
	one := b.path("one.spm")
	_, err := b.once(b.rocspm("record", "--simulate", "mi300x-cpx", "--sim-workload", "decode", "--interval", "65504",
		"--duration", b.seconds(1), "-o", one))
	args := []string{"report"}
	for rank := 0; err == nil && rank < 512; rank++ {
		args = append(args, b.path(fmt.Sprintf("rank%d.spm", rank)))
		err = copyAsRank(b.ctx, args[rank+1], one, rank)
	}
	if err != nil {
		return err
	}
	u, err := b.once(b.rocspm(args...))
	if err == nil {
		b.table([]string{"`report` of", "CPU time", "**peak memory** (under 500 MiB)"},
			[][]string{{"512 ranks", text.Duration(int64(u.CPU)), mebibytes(u.Memory)}})
	}
	return err
}

// copyAsRank copies a capture, as that of another rank on a host of its own.
func copyAsRank(ctx context.Context, to, from string, rank int) error {
	src, err := ingest.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	h := *src.Header()
	h.Rank, h.Host = rank, fmt.Sprint("node", rank)
	sink, err := write.Create(to, &h, write.Options{})
	if err != nil {
		return err
	}
	_, err = capture.Copy(ctx, sink, src, nil)
	return errors.Join(err, sink.Close())
}
