package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"

	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

func init() {
	register("record", "`record` on two cores, which also run the simulated GPU", benchRecord)
}

func benchRecord(b *bench) error {
	var rows [][]string
	for _, r := range []struct {
		shape
		rate    float64 // bytes a second from the driver; 0 for the default interval
		format  string
		seconds float64
	}{
		{defaultSet, 0, "spm", 1},
		{defaultSet, 0, "spm", 10},
		{defaultSet, 0, "parquet", 2},
		{defaultSet, 0, "parquet", 10},
		{defaultSet, 1e9, "spm", 10},
		{defaultSet, 1e9, "parquet", 10},
		{defaultSet, 2e9, "spm", 10},
		{oneCounter, 3e9, "spm", 10},
	} {
		h, err := b.header(r.shape)
		if err != nil {
			return err
		}
		device, stream := h.Devices[0], h.Streams[0]
		output := b.path("out." + r.format)
		command := b.record(r.shape, model, b.seconds(r.seconds), output)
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
			fmt.Sprintf("%s to .%s", r.name, r.format), interval, b.seconds(r.seconds),
			text.SI(float64(got.Samples)*float64(stream.SegmentSize)/seconds, "B/s"), text.Count(got.Lost),
			text.Number(u.own().Seconds() / seconds), text.Number(u.Simulator.Seconds() / seconds),
			mebibytes(u.Memory), text.Bytes(fileSize(output)),
		})
		if err := os.Remove(output); err != nil {
			return err
		}
	}
	b.table([]string{
		"", "interval", "length", "driver data", "samples lost", "recorder's cores", "simulator's", "memory", "file",
	}, rows)
	return nil
}

// totals is some keys of an output's metadata.
type totals struct {
	Samples int64 `json:"samples"`
	Lost    int64 `json:"lost_samples"`
	FirstNs int64 `json:"first_ns"`
	LastNs  int64 `json:"last_ns"`
}

func readTotals(path, format string) (t totals, err error) {
	if format == "spm" {
		s, err := ingest.Summarize(path)
		if err != nil {
			return t, err
		}
		return totals{s.Samples, s.LostSamples, s.FirstNs, s.LastNs}, nil
	}
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return t, err
	}
	defer reader.Close()
	err = json.Unmarshal([]byte(*reader.MetaData().KeyValueMetadata().FindValue(columnar.MetadataKey)), &t)
	return t, err
}
