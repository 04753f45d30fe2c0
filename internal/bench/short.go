package main

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() {
	register("short", "`convert` of the simulator's own recording of 3 s, beside the peers", benchShort)
}

var sixCounters = shape{name: "4 TCC and 2 SQ counters", flags: []string{
	"-e", "TCC_HIT,TCC_MISS,TCC_EA0_RDREQ,TCC_EA0_WRREQ,SQ_WAVES,SQ_WAVE_CYCLES",
}}

// benchShort also converts a capture with kernels, whose tables the peers do not make.
func benchShort(b *bench) error {
	dir, err := os.MkdirTemp(b.disk, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	in := func(name string) string { return filepath.Join(dir, name) }
	plain, traced, parquet, arrow := in("plain.spm"), in("traced.spm"), in("ours.parquet"), b.path("ours.arrow")
	for _, c := range []command{
		b.record(sixCounters, model, b.seconds(3), plain, "--no-trace"),
		b.record(sixCounters, model, b.seconds(3), traced), b.rocspm("convert", plain, "-o", arrow),
	} {
		if _, err := b.once(c); err != nil {
			return err
		}
	}
	syscall.Sync()
	commands := []command{b.rocspm("convert", traced, "-o", parquet), b.rocspm("convert", plain, "-o", parquet)}
	commands[0].cores, commands[1].cores = 1, 1
	u, err := b.bestOfEach(commands...)
	if err != nil {
		return err
	}
	least, err := measureFloor(b, plain, parquet)
	if err != nil {
		return err
	}
	p, err := measurePeers(b, arrow, parquet)
	if err != nil {
		return err
	}
	b.columns([][]figure{append([]figure{
		{"", sixCounters.name},
		{"CPU time", text.Duration(int64(u[1].CPU))},
		{"**against the fastest peer**", times(p.fastest() / u[1].CPU.Seconds())},
		{"the same, with tables of kernels and ranges", times(p.fastest() / u[0].CPU.Seconds())},
		{"the floor", least.against(p.fastest())},
	}, p.compare(float64(fileSize(parquet)))...)})
	return nil
}
