package main

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() { register("detail", "`convert --detail gpu` beside the lossless table", benchDetail) }

func benchDetail(b *bench) error {
	var columns [][]figure
	for _, s := range shapes {
		short, long, packed := b.path("short.spm"), b.path("long.spm"), b.path("packed.spm")
		lossless, reduced := b.path("lossless.parquet"), b.path("gpu.parquet")
		summary, err := b.noisyCapture(short, s, s.size/10, true)
		if err == nil {
			err = repeatCapture(b, long, short, 10)
		}
		if err == nil {
			_, err = b.once(b.rocspm("convert", long, "-o", packed))
		}
		if err != nil {
			return err
		}
		gpu := func(input string) command { return b.rocspm("convert", input, "-o", reduced, "--detail", "gpu") }
		u, err := b.bestOfEach(gpu(short), gpu(long), b.rocspm("convert", long, "-o", lossless),
			gpu(packed), b.rocspm("convert", packed, "-o", lossless))
		if err != nil {
			return err
		}
		columns = append(columns, []figure{
			{"`--detail gpu` to Parquet, bins of 100 us", s.name},
			{"million values per CPU second, packed capture",
				text.Number(10 * float64(summary.Values) / u[3].CPU.Seconds() / 1e6)},
			{"**CPU time against the lossless table, packed capture**",
				times(u[3].CPU.Seconds() / u[4].CPU.Seconds())},
			{"**the same, raw capture**", times(u[1].CPU.Seconds() / u[2].CPU.Seconds())},
			{"size against the lossless table", text.Percent(float64(fileSize(reduced)) / float64(fileSize(lossless)))},
			{"**memory, for a capture and ten times it**",
				fmt.Sprint(mebibytes(u[0].Memory), ", ", mebibytes(u[1].Memory))},
		})
	}
	b.columns(columns)
	return nil
}
