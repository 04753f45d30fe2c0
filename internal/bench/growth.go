package main

import (
	"errors"
	"fmt"
)

func init() {
	register("growth", "Time and memory on an input ten times the size", benchGrowth)
}

func benchGrowth(b *bench) error {
	var rows [][]string
	for _, in := range []struct {
		name string
		make func(path string, factor int) error
	}{
		{"decode, 2 s and 20 s", func(path string, factor int) error {
			return b.recordDecode(path, 2*float64(factor), "--preset", "overview")
		}},
		{"1,500 and 15,000 names", func(path string, factor int) error {
			return b.withKernels(path, 100_000, 1500*int64(factor), 0)
		}},
		{"200 names of 90 and 900 kB", func(path string, factor int) error {
			return b.withKernels(path, 200, 200, 90_000*factor)
		}},
	} {
		var costs [2][]usage
		for i, factor := range []int{1, 10} {
			path := b.path("run.spm")
			err := in.make(path, factor)
			if err == nil {
				costs[i], err = b.bestOfEach(b.rocspm("report", path),
					b.rocspm("convert", path, "-o", b.path("run.parquet")),
					b.rocspm("report", path, "-o", b.path("run.html")))
			}
			if err = errors.Join(err, b.removeFiles()); err != nil {
				return fmt.Errorf("%s: %w", in.name, err)
			}
		}
		row := []string{in.name}
		for i, small := range costs[0] {
			large := costs[1][i]
			row = append(row, times(large.Wall.Seconds()/small.Wall.Seconds())+", "+
				times(float64(large.Memory)/float64(small.Memory)))
		}
		rows = append(rows, row)
	}
	b.table([]string{"growth of time, and of memory", "`report`", "`convert`", "a page"}, rows)
	return nil
}
