package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/output"
)

func init() {
	register("commands", "Every command and output on captures with kernels, beside its peer or floor", benchCommands)
}

//go:embed commands.py
var commandsScript string

func benchCommands(b *bench) error {
	var columns [][]figure
	for _, in := range inputs {
		path := b.path("run.spm")
		err := in.make(b, path)
		if errors.Is(err, errNoInput) {
			continue
		}
		var figures []figure
		if err == nil {
			figures, err = measureCommands(b, path)
		}
		if err = errors.Join(err, b.removeFiles()); err != nil {
			return fmt.Errorf("%s: %w", in.name, err)
		}
		columns = append(columns, append([]figure{{"elapsed time on two cores", in.name}}, figures...))
	}
	b.columns(columns)
	return nil
}

func measureCommands(b *bench, path string) ([]figure, error) {
	whole, err := ingest.Summarize(path)
	if err != nil {
		return nil, err
	}
	middle := time.Duration((whole.FirstNs+whole.LastNs)/2 - whole.Describe().StartNs)
	oneCore, parquet := b.rocspm("report", path), b.path("run.parquet")
	oneCore.cores = 1
	u, err := b.bestOfEach(
		b.rocspm("report", path), oneCore, b.rocspm("convert", path, "-o", parquet),
		b.rocspm("report", path, "--from", middle.String(), "--to", (middle+10*time.Millisecond).String()),
		b.rocspm("report", path, "--format", "json"), b.rocspm("report", path, "-o", b.path("answers.parquet")),
		b.rocspm("report", path, "-o", b.path("run.html")), b.rocspm("convert", path, "-o", b.path("run.pftrace")),
		b.rocspm("convert", path, "-o", b.path("run.json")),
		b.rocspm("convert", path, "--resolution", "10ms", "-o", b.path("reduced.spm")))
	if err != nil {
		return nil, err
	}
	least, err := measureFloor(b, path, parquet)
	if err != nil {
		return nil, err
	}
	library, err := timeLibrary(b, path)
	if err != nil {
		return nil, err
	}
	script := []string{b.python, "-c", commandsScript, parquet, strconv.Itoa(b.runs)}
	theirs, err := b.once(command{cores: 2, args: script})
	var peer struct{ Sharing, Writing, Size float64 }
	if err == nil {
		err = json.Unmarshal([]byte(theirs.stdout), &peer)
	}
	if err != nil {
		return nil, fmt.Errorf("running the peers (-python names a Python that has them): %w", err)
	}
	report, convert := u[0].Wall.Seconds(), u[2].Wall.Seconds()
	inReports := func(d time.Duration) string { return text.Number(d.Seconds() / report) }
	return []figure{
		{"size, dispatches", text.Bytes(fileSize(path)) + ", " + text.Count(whole.Kernels)},
		{"`report`, and its memory", text.Duration(int64(u[0].Wall)) + ", " + mebibytes(u[0].Memory)},
		{"**against Polars and numpy sharing samples by time**", times(peer.Sharing / report)},
		{"**two cores against one**", times(u[1].Wall.Seconds() / report)},
		// With a share s that is serial, two cores are busy for 2/(1+s) times the elapsed time.
		{"share of its work that is serial", text.WholePercent(max(2*report/u[0].CPU.Seconds()-1, 0))},
		{"`convert` to Parquet, and its memory", text.Duration(int64(u[2].Wall)) + ", " + mebibytes(u[2].Memory)},
		{"**against the fastest peer writing the same tables**", times(peer.Writing / convert)},
		{"its floor, on one core", least.against(peer.Writing)},
		{"its table of samples against the size of Polars'", times(float64(fileSize(parquet)) / peer.Size)},
		{"`report` of 10 ms", text.Duration(int64(u[3].Wall))},
		{"JSON, in plain reports", inReports(u[4].Wall)},
		{"a table of answers", inReports(u[5].Wall)},
		{"**a page**", inReports(u[6].Wall)},
		{"**a .pftrace**", inReports(u[7].Wall)},
		{"a trace in JSON", inReports(u[8].Wall)},
		{"a reduced capture", inReports(u[9].Wall)},
		{"`output.ReadKernels` in Go", inReports(library)},
	}, nil
}

func timeLibrary(b *bench, path string) (time.Duration, error) {
	least := time.Duration(math.MaxInt64)
	for range b.runs {
		start := time.Now()
		if _, err := output.ReadKernels(path); err != nil {
			return 0, err
		}
		least = min(least, time.Since(start))
	}
	return least, nil
}
