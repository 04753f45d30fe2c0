package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/rocspm/rocspm/internal/base/text"
)

func init() { register("convert", "`convert` beside pyarrow, Polars and DuckDB", benchConvert) }

//go:embed peers.py
var peersScript string

// peers is the JSON that peers.py prints: the time that other libraries take to write and read a table.
type peers struct {
	Versions string
	Writers  []struct {
		Name    string
		Seconds float64
		Size    int64
		// Tuned is true for a run that does not use the library's default settings.
		Tuned bool
	}
	Readers []struct {
		Name         string
		Ours, Theirs float64
	}
}

// conversion holds the measurements of convert for one shape.
type conversion struct {
	values, rawBytes         float64
	columns                  int
	raw, packed, portable    usage
	tmpfs, arrow, pack       usage
	parquetSize, captureSize float64
	rawFloor, packedFloor    floor
	peers
}

func benchConvert(b *bench) error {
	var speed, size [][]figure
	var versions string
	for _, s := range shapes {
		c, err := measureConversion(b, s)
		if err != nil {
			return err
		}
		speed = append(speed, c.speed(s))
		size = append(size, c.size(s))
		versions = c.Versions
	}
	b.columns(speed)
	b.columns(size)
	fmt.Fprintf(b.out, "\n%s.\n", versions)
	return nil
}

// measureConversion keeps its files on the disk, where captures usually are, and in the page cache.
func measureConversion(b *bench, s shape) (*conversion, error) {
	dir, err := os.MkdirTemp(b.disk, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	in := func(name string) string { return filepath.Join(dir, name) }
	raw, packed, parquet, arrow := in("raw.spm"), in("packed.spm"), in("ours.parquet"), b.path("ours.arrow")
	summary, err := b.noisyCapture(b.path("raw.spm"), s, s.size, true)
	if err == nil {
		err = repeatCapture(b, raw, b.path("raw.spm"), 1)
	}
	if err != nil {
		return nil, err
	}
	syscall.Sync() // so that no writing back disturbs the runs
	portable := b.rocspm("convert", raw, "-o", parquet)
	portable.env = []string{"GODEBUG=cpu.avx2=off"}
	commands := []command{
		b.rocspm("convert", raw, "-o", packed), portable, b.rocspm("convert", packed, "-o", parquet),
		b.rocspm("convert", raw, "-o", parquet), b.rocspm("convert", b.path("raw.spm"), "-o", b.path("ours.parquet")),
	}
	for i := range commands {
		commands[i].cores = 1 // as the peers have one thread
	}
	u, err := b.bestOfEach(commands...)
	var toArrow usage
	if err == nil {
		toArrow, err = b.best(b.rocspm("convert", raw, "-o", arrow))
	}
	if err != nil {
		return nil, err
	}
	c := &conversion{
		values: float64(summary.Values), rawBytes: float64(summary.RawBytes),
		columns: int(summary.Values / summary.Samples),
		pack:    u[0], portable: u[1], packed: u[2], raw: u[3], tmpfs: u[4], arrow: toArrow,
		parquetSize: float64(fileSize(parquet)), captureSize: float64(fileSize(packed)),
	}
	if c.rawFloor, err = measureFloor(b, raw, parquet); err == nil {
		c.packedFloor, err = measureFloor(b, packed, parquet)
	}
	if err := errors.Join(err, os.Remove(raw), os.Remove(b.path("raw.spm"))); err != nil {
		return nil, err
	}
	c.peers, err = measurePeers(b, arrow, parquet)
	return c, err
}

// measurePeers times the peers as they write the table in an Arrow file, and as they read our Parquet file of
// it.
func measurePeers(b *bench, arrow, parquet string) (p peers, err error) {
	theirs, err := b.once(command{
		env:  []string{"POLARS_MAX_THREADS=1"},
		args: []string{b.python, "-c", peersScript, arrow, parquet, filepath.Dir(parquet), strconv.Itoa(b.runs)},
	})
	if err != nil {
		return p, fmt.Errorf("running the peers (-python names a Python that has them): %w", err)
	}
	err = json.Unmarshal([]byte(theirs.stdout), &p)
	return p, err
}

// fastest returns the CPU seconds of the fastest writer.
func (p *peers) fastest() float64 {
	seconds := math.Inf(1)
	for _, w := range p.Writers {
		seconds = min(seconds, w.Seconds)
	}
	return seconds
}

// compare returns the figures for the size of our file, and for reading it.
func (p *peers) compare(size float64) []figure {
	smallest := math.Inf(1)
	for _, w := range p.Writers {
		if !w.Tuned {
			smallest = min(smallest, float64(w.Size))
		}
	}
	figures := []figure{{"**Parquet against the smallest default**", times(size / smallest)}}
	for _, r := range p.Readers {
		name := r.Name + "'s time to read ours against pyarrow's file"
		figures = append(figures, figure{name, times(r.Ours / r.Theirs)})
	}
	return figures
}

func (c *conversion) speed(s shape) []figure {
	rate := func(seconds float64) string { return text.Number(c.values / seconds / 1e6) }
	figures := []figure{
		{"million values per CPU second", s.name},
		{"counter columns, values", fmt.Sprintf("%d, %s", c.columns, text.SI(c.values, ""))},
		{"rocspm, raw capture to Parquet", rate(c.raw.CPU.Seconds())},
		{"rocspm, the same on tmpfs", rate(c.tmpfs.CPU.Seconds())},
		{"rocspm, the same without AVX2", rate(c.portable.CPU.Seconds())},
		{"rocspm, packed capture to Parquet", rate(c.packed.CPU.Seconds())},
		{"rocspm, raw capture to Arrow on tmpfs", rate(c.arrow.CPU.Seconds())},
		{"rocspm, raw capture to packed", rate(c.pack.CPU.Seconds())},
	}
	fastest := c.fastest()
	for _, w := range c.Writers {
		figures = append(figures, figure{w.Name, rate(w.Seconds)})
	}
	return append(figures,
		figure{"memory, from a packed capture", mebibytes(c.packed.Memory)},
		figure{"driver data converted per CPU second", text.SI(c.rawBytes/c.raw.CPU.Seconds(), "B")},
		figure{"**raw capture to Parquet against the fastest peer**",
			times(fastest / c.raw.CPU.Seconds())},
		figure{"packed capture to Parquet against the fastest peer", times(fastest / c.packed.CPU.Seconds())},
		figure{"the floor for a raw capture", c.rawFloor.against(fastest)},
		figure{"the floor for a packed one", c.packedFloor.against(fastest)})
}

func (c *conversion) size(s shape) []figure {
	perValue := func(size float64) string { return text.Number(size / c.values) }
	figures := []figure{
		{"bytes per value, with timestamps", s.name},
		{"raw capture", perValue(c.rawBytes)},
		{"packed capture", perValue(c.captureSize)},
		{"rocspm's Parquet", perValue(c.parquetSize)},
	}
	for _, w := range c.Writers {
		figures = append(figures, figure{w.Name, perValue(float64(w.Size))})
	}
	return append(figures, c.compare(c.parquetSize)...)
}
