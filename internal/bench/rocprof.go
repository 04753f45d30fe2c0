package main

import (
	"errors"
	"os"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

func init() {
	register("rocprof", "`convert` of rocprofv3's JSON, and of ten times as much", benchRocprof)
}

func benchRocprof(b *bench) error {
	rows := make([][]string, 0, 2)
	for _, samples := range []int{2000, 20000} {
		json := b.path("results.json")
		file, err := os.Create(json)
		if err != nil {
			return err
		}
		if err := errors.Join(capturetest.WriteJSON(file, samples), file.Close()); err != nil {
			return err
		}
		// A capture shows the reader alone. Parquet adds row groups, which only the longer file fills.
		capture, err := b.once(b.rocspm("convert", json, "--force", "-o", b.path("out.spm")))
		if err != nil {
			return err
		}
		parquet, err := b.once(b.rocspm("convert", json, "--force", "-o", b.path("out.parquet")))
		if err != nil {
			return err
		}
		size := fileSize(json)
		rate := text.SI(float64(size)/parquet.CPU.Seconds(), "B")
		rows = append(rows, []string{text.Bytes(size), mebibytes(capture.Memory), mebibytes(parquet.Memory), rate})
	}
	b.table([]string{
		"JSON", "**memory, to a capture**", "memory, to Parquet", "JSON per CPU second, to Parquet",
	}, rows)
	return nil
}
