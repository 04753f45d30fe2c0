package main

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("scaling", "`convert` on two cores, and on ten times the capture", benchScaling)
}

func benchScaling(b *bench) error {
	var columns [][]figure
	for _, s := range shapes {
		short, long, parquet := b.path("short.spm"), b.path("long.spm"), b.path("out.parquet")
		if _, err := b.noisyCapture(short, s, min(s.size, 4e8), true); err != nil {
			return err
		}
		if err := repeatCapture(b, long, short, 10); err != nil {
			return err
		}
		oneCore := b.rocspm("convert", long, "-o", parquet)
		oneCore.cores = 1
		u, err := b.bestOfEach(b.rocspm("convert", short, "-o", parquet),
			b.rocspm("convert", long, "-o", parquet), oneCore)
		if err != nil {
			return err
		}
		columns = append(columns, []figure{
			{"raw capture to Parquet", s.name},
			{"short and long capture", text.Bytes(fileSize(short)) + ", " + text.Bytes(fileSize(long))},
			{"long capture, wall time on one core", text.Duration(u[2].Wall.Nanoseconds())},
			{"long capture, wall time on two cores", text.Duration(u[1].Wall.Nanoseconds())},
			{"**two cores against one**", times(u[2].Wall.Seconds() / u[1].Wall.Seconds())},
			{"**wall time, long against short**", times(u[1].Wall.Seconds() / u[0].Wall.Seconds())},
			{"**memory, short and long**",
				fmt.Sprint(mebibytes(u[0].Memory), ", ", mebibytes(u[1].Memory))},
		})
	}
	b.columns(columns)
	return nil
}
