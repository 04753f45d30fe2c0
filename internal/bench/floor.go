package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
)

// floor is a lower bound on the cost of a conversion: the CPU time to start, to read the input and to write the
// output, without decoding, checking or encoding anything.
type floor struct{ start, read, write time.Duration }

// against formats the parts of the floor, and the greatest speed-up that it allows over a peer that took the
// given seconds.
func (f floor) against(peer float64) string {
	ms := func(d time.Duration) string { return text.Number(d.Seconds() * 1e3) }
	return fmt.Sprintf("%s + %s + %s ms: %s", ms(f.start), ms(f.read), ms(f.write),
		times(peer/(f.start+f.read+f.write).Seconds()))
}

// measureFloor times starting rocspm, reading an input into the cache, and writing as much as an output has.
func measureFloor(b *bench, input, output string) (floor, error) {
	version := b.rocspm("--version")
	version.cores = 1
	u, err := b.best(version)
	f := floor{u.CPU, math.MaxInt64, math.MaxInt64}
	block := make([]byte, 512<<10)
	for run := 0; err == nil && run < b.runs; run++ {
		err = errors.Join(
			keepLeast(&f.read, func() error { return readThrough(input, block[:128<<10]) }),
			keepLeast(&f.write, func() error { return writeBlocks(output+".floor", block, fileSize(output)) }),
			os.Remove(output+".floor"))
	}
	return f, err
}

func keepLeast(least *time.Duration, work func() error) error {
	start := cpuTime()
	err := work()
	*least = min(*least, cpuTime()-start)
	return err
}

func cpuTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // cannot fail with a valid clock and pointer
	return time.Duration(now.Nano())
}

func readThrough(path string, block []byte) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	for err == nil {
		_, err = in.Read(block)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func writeBlocks(path string, block []byte, size int64) error {
	out, err := outfile.Create(path, outfile.Options{})
	if err != nil {
		return err
	}
	for err == nil && out.Size() < size {
		err = out.WriteAll(block, block, block, block)
	}
	return errors.Join(err, out.Close())
}
