package main

import (
	"fmt"
	"os"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("gpus", "`record` of eight GPUs against one, at the longest interval", benchGPUs)
}

func benchGPUs(b *bench) error {
	var rows [][]string
	for _, format := range []string{"spm", "parquet"} {
		var one float64
		for _, gpus := range []int{1, 8} {
			output := b.path("out." + format)
			u, err := b.once(b.rocspm("record", "--simulate", fmt.Sprint(model, ":", gpus),
				"--interval", "65504", "--duration", b.seconds(5), "-o", output))
			if err != nil {
				return err
			}
			got, err := readTotals(output, format)
			if err != nil {
				return err
			}
			each := float64(u.CPU.Nanoseconds()) / float64(got.Samples)
			if gpus == 1 {
				one = each
			}
			rows = append(rows, []string{
				fmt.Sprintf("%d to .%s", gpus, format), text.Count(got.Samples), text.Count(got.Lost),
				text.Duration(int64(each)), times(each / one), mebibytes(u.Memory),
			})
			if err := os.Remove(output); err != nil {
				return err
			}
		}
	}
	b.table([]string{"GPUs", "samples", "lost", "CPU for each", "against one", "memory"},
		rows)
	return nil
}
