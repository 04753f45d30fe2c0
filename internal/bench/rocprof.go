package main

import (
	"errors"
	"os"

	"github.com/rocspm/rocspm/internal/rocprof/rocproftest"
	"github.com/rocspm/rocspm/internal/text"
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
		if err := errors.Join(rocproftest.Write(file, samples), file.Close()); err != nil {
			return err
		}
		u, err := b.once(b.rocspm("convert", json, "--force", "-o", b.path("out.parquet")))
		if err != nil {
			return err
		}
		size := fileSize(json)
		rows = append(rows, []string{text.Bytes(size), text.SI(float64(size)/u.CPU.Seconds(), "B"), mebibytes(u.Memory)})
	}
	b.table([]string{"JSON", "per CPU second", "**memory** (target: the same)"}, rows)
	return nil
}
