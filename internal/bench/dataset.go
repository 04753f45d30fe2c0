package main

import (
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/write"
)

func init() {
	register("dataset", "a dataset of 64 GPUs against one table of the same capture", benchDataset)
	register("captures", "the memory of `report` over many captures", benchCaptures)
}

var longestInterval = shape{flags: []string{"--interval", "65504"}}

func benchDataset(b *bench) error {
	one, err := b.header(longestInterval)
	if err != nil {
		return err
	}
	path := b.path("node.spm")
	if err := b.nodeCapture(path, one, "node", 64, max(int(50*b.scale), 1)); err != nil {
		return err
	}
	var rows [][]string
	for _, detail := range []string{"instance", "gpu"} {
		u, err := b.bestOfEach(b.rocspm("convert", path, "--detail", detail, "-o", b.path("table.parquet")),
			b.rocspm("convert", path, "--detail", detail, "-o", b.path("dataset")+"/"))
		if err != nil {
			return err
		}
		rows = append(rows, []string{
			detail, text.Duration(int64(u[0].CPU)), text.Duration(int64(u[1].CPU)),
			times(u[1].CPU.Seconds() / u[0].CPU.Seconds()), mebibytes(u[1].Memory),
		})
	}
	b.table([]string{"`--detail`", "CPU of a table", "of a dataset", "ratio (target 2x)", "memory of a dataset"}, rows)
	return nil
}

func benchCaptures(b *bench) error {
	one, err := b.header(longestInterval)
	if err != nil {
		return err
	}
	var paths []string
	var rows [][]string
	for _, count := range []int{8, 80, 320} {
		for len(paths) < count {
			host := fmt.Sprint("node", len(paths))
			paths = append(paths, b.path(host+".spm"))
			if err := b.nodeCapture(paths[len(paths)-1], one, host, 1, max(int(20*b.scale), 1)); err != nil {
				return err
			}
		}
		u, err := b.once(b.rocspm(append([]string{"report"}, paths...)...))
		if err != nil {
			return err
		}
		rows = append(rows, []string{fmt.Sprint(count), text.Duration(int64(u.CPU)), mebibytes(u.Memory)})
	}
	b.table([]string{"captures", "CPU time", "peak memory"}, rows)
	return nil
}

// nodeCapture generates the capture of a host with several GPUs, each like the first in a header. It holds the
// given number of buffer swaps, of 10 ms each.
func (b *bench) nodeCapture(path string, one *capture.Header, host string, gpus, swaps int) error {
	h := *one
	h.Host, h.Devices, h.Streams = host, nil, nil
	var xccs []*capturetest.Series
	for gpu := range gpus {
		h.Devices = append(h.Devices, one.Devices[0])
		h.Streams = append(h.Streams, one.Streams[0])
		h.Devices[gpu].Index, h.Streams[gpu].GPU = gpu, gpu
		for xcc := range one.Devices[0].XCCs {
			xccs = append(xccs, capturetest.NewSeries(&h, gpu, xcc))
		}
	}
	sink, err := write.Create(path, &h, write.Options{Force: true})
	if err != nil {
		return err
	}
	defer sink.Abort()
	perSwap := int(0.010 * h.Devices[0].ClockHz / float64(h.Streams[0].Interval))
	var buf []byte
	for range swaps {
		for _, series := range xccs {
			samples := series.Next(perSwap, buf)
			buf = samples.Data
			if err := errors.Join(sink.Write(samples), b.ctx.Err()); err != nil {
				return err
			}
		}
	}
	_ = sink.Write(&capture.End{Complete: true}) // Close repeats its error
	return sink.Close()
}
