package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v15/parquet/file"
	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

func init() {
	register("record", "`record` on two cores, which also run the simulated GPU", benchRecord)
}

func benchRecord(b *bench) error {
	const slack = " --buffer-size 128MiB" // the default buffers last only 25 ms at 3 GB/s
	var rows [][]string
	for _, r := range []struct {
		shape
		rate    float64 // bytes a second from the driver; 0 for the default interval
		format  string
		seconds float64
		flags   string
	}{
		{defaultSet, 0, "spm", 1, ""},
		{defaultSet, 0, "spm", 10, ""},
		{defaultSet, 0, "parquet", 10, ""},
		{defaultSet, 1e9, "parquet", 10, ""},
		{defaultSet, 2e9, "spm", 10, slack},
		{defaultSet, 3e9, "spm", 10, slack},
		{oneCounter, 3e9, "spm", 10, slack},
	} {
		h, err := b.header(r.shape)
		if err != nil {
			return err
		}
		device, stream := h.Devices[0], h.Streams[0]
		output := filepath.Join(b.disk, "out."+r.format)
		command := b.record(r.shape, model, b.seconds(r.seconds), output, strings.Fields(r.flags)...)
		interval := "default"
		if r.rate > 0 {
			const meanClock = 0.8 // of the peak: a little under that of the simulated workload
			interval = strconv.Itoa(int(meanClock*device.ClockHz*float64(device.XCCs*stream.SegmentSize)/r.rate) &^ 31)
			command.args = append(command.args, "--interval", interval)
		}
		u, err := b.once(command)
		if err != nil {
			return err
		}
		got, err := readTotals(output, r.format)
		if err != nil {
			return err
		}
		seconds := float64(got.LastNs-got.FirstNs) / 1e9
		rows = append(rows, []string{
			fmt.Sprintf("%s to .%s%s", r.name, r.format, r.flags), interval, b.seconds(r.seconds),
			text.SI(float64(got.Samples)*float64(stream.SegmentSize)/seconds, "B/s"), text.Count(got.Lost),
			text.Count(got.Summed),
			text.Number(u.own().Seconds() / seconds), text.Number(u.Simulator.Seconds() / seconds),
			mebibytes(u.Memory), text.SI(float64(fileSize(output))/seconds, "B/s"),
		})
		if err := removeOutput(output); err != nil {
			return err
		}
	}
	b.table([]string{
		"", "interval", "length", "driver data", "samples lost", "summed", "recorder's cores", "simulator's", "memory",
		"output",
	}, rows)
	limit, err := diskLimit(b)
	fmt.Fprintf(b.out, "\nThe disk takes %s.\n", text.SI(limit, "B/s"))
	return err
}

// diskLimit returns the bytes a second that the disk takes in long writes, past the page cache.
func diskLimit(b *bench) (float64, error) {
	path := filepath.Join(b.disk, "limit")
	defer os.Remove(path)
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_DIRECT, 0o600)
	if err != nil {
		return 0, fmt.Errorf("measuring the disk (-disk names a folder on one): %w", err)
	}
	defer out.Close()
	block, err := unix.Mmap(-1, 0, 8<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON) // aligned
	if err != nil {
		return 0, err
	}
	_, _ = rand.Read(block)
	start, size := time.Now(), 0.0
	for ; err == nil && size < 2e9*b.scale; size += float64(len(block)) {
		_, err = out.Write(block)
	}
	err = errors.Join(err, out.Sync())
	return size / time.Since(start).Seconds(), errors.Join(err, unix.Munmap(block))
}

// totals holds the keys of an output's metadata that the benchmark reports.
type totals struct {
	Samples int64 `json:"samples"`
	Lost    int64 `json:"lost_samples"`
	Summed  int64 `json:"summed_samples"`
	FirstNs int64 `json:"first_ns"`
	LastNs  int64 `json:"last_ns"`
}

func readTotals(path, format string) (t totals, err error) {
	if format == "spm" {
		s, err := ingest.Summarize(path)
		if err != nil {
			return t, err
		}
		return totals{s.Samples, s.LostSamples, s.SummedSamples, s.FirstNs, s.LastNs}, nil
	}
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return t, err
	}
	defer reader.Close()
	err = json.Unmarshal([]byte(*reader.MetaData().KeyValueMetadata().FindValue(columnar.MetadataKey)), &t)
	return t, err
}
