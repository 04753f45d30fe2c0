package main

import "github.com/rocspm/rocspm/internal/base/text"

func init() { register("report", "`report` beside a lossless `convert`", benchReport) }

func benchReport(b *bench) error {
	var columns [][]figure
	for _, s := range shapes {
		path := b.path("noisy.spm")
		if _, err := b.noisyCapture(path, s, s.size/2, false); err != nil {
			return err
		}
		figures, err := measureReport(b, s.name, path)
		if err != nil {
			return err
		}
		columns = append(columns, figures)
	}
	path := b.path("llm.spm") // the only one with kernels to attribute
	if _, err := b.once(b.record(defaultSet, "mi300x", b.seconds(3), path)); err != nil {
		return err
	}
	figures, err := measureReport(b, "simulated LLM, with kernels", path)
	if err != nil {
		return err
	}
	b.columns(append(columns, figures))
	return benchReportMemory(b)
}

func measureReport(b *bench, name, path string) ([]figure, error) {
	page := b.path("run.html")
	u, err := b.bestOfEach(b.rocspm("convert", path, "-o", b.path("run.parquet")),
		b.rocspm("report", path), b.rocspm("report", path, "-o", page))
	if err != nil {
		return nil, err
	}
	return []figure{
		{"of a packed capture", name},
		{"CPU time of `convert` to Parquet", text.Duration(int64(u[0].CPU))},
		{"CPU time of `report`", text.Duration(int64(u[1].CPU))},
		{"**`report` against `convert`**", times(u[1].CPU.Seconds() / u[0].CPU.Seconds())},
		{"CPU time of `report -o run.html`", text.Duration(int64(u[2].CPU))},
		{"size of the page", text.Bytes(fileSize(page))},
	}, nil
}

func benchReportMemory(b *bench) error {
	short, long := b.path("short.spm"), b.path("long.spm")
	if _, err := b.noisyCapture(short, defaultSet, 100e6, true); err != nil {
		return err
	}
	if err := repeatCapture(b, long, short, 10); err != nil {
		return err
	}
	u, err := b.bestOfEach(b.rocspm("report", short), b.rocspm("report", long))
	if err != nil {
		return err
	}
	b.table([]string{"`report` of a raw capture", "once", "ten times as long"}, [][]string{
		{"size", text.Bytes(fileSize(short)), text.Bytes(fileSize(long))},
		{"CPU time", text.Duration(int64(u[0].CPU)), text.Duration(int64(u[1].CPU))},
		{"peak memory", mebibytes(u[0].Memory), mebibytes(u[1].Memory)},
	})
	return nil
}
