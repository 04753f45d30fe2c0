package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/sense"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// boardsCommand makes this program play the firmware of the boards in a tree of sysfs, until it is killed.
const boardsCommand = "play-boards"

const sensedGPUs = 8

func init() {
	register("sensors", "Reading the sensors and the users of eight GPUs", benchSensors)
	if len(os.Args) == 3 && os.Args[1] == boardsCommand {
		for began := time.Now(); os.Getppid() != 1; time.Sleep(sense.Period / 5) {
			for gpu := range sensedGPUs {
				_ = mockkfd.UsualBoard.Advance(mockkfd.BoardFolder(os.Args[2], gpu), time.Since(began))
			}
		}
		os.Exit(0)
	}
}

// benchSensors reads ordinary files, so it leaves out the time that a real driver takes to ask the firmware.
func benchSensors(b *bench) error {
	root := b.path("sys")
	err := mockkfd.WriteSysfs(root, mockkfd.Config{GPUs: slices.Repeat([]mockkfd.Model{mockkfd.MI300X}, sensedGPUs)})
	for queue := range 4 * sensedGPUs {
		err = errors.Join(err, mockkfd.AddQueue(root, 1+queue/4, queue, queue/4))
	}
	firmware := exec.CommandContext(b.ctx, "/proc/self/exe", boardsCommand, root)
	if err = errors.Join(err, os.Setenv("ROCSPM_SYSFS", root), firmware.Start()); err != nil {
		return err
	}
	defer func() { _, _, _ = firmware.Process.Kill(), firmware.Wait(), os.Unsetenv("ROCSPM_SYSFS") }()
	length, _ := time.ParseDuration(b.seconds(10))
	var rows [][]string
	for _, open := range []bool{true, false} {
		path := b.path("readings.spm")
		cpu, readings, err := senseFor(length, open, path)
		if err != nil {
			return err
		}
		each := length.Seconds() * sensedGPUs
		rows = append(rows, []string{
			map[bool]string{true: "sampling", false: "paused"}[open], text.Percent(cpu.Seconds() / length.Seconds()),
			text.Number(float64(readings) / each), text.SI(float64(fileSize(path))/each, "B/s"),
		})
	}
	b.table([]string{"state", "of a core", "readings a second, each GPU", "capture, each GPU"}, rows)
	return nil
}

// senseFor returns the CPU time that this process takes to put the GPUs' readings and users into a capture.
func senseFor(length time.Duration, open bool, path string) (cpu time.Duration, readings int, err error) {
	gpus, err := host.Options{}.List()
	if err != nil {
		return 0, 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	var waiting []capture.Record
	h := feed.Header()
	node := sense.New(gpus, sense.Options{
		Now: sys.BootNs, Write: func(records ...capture.Record) { waiting = append(waiting, records...) },
	})
	defer node.Close()
	var taps []*sense.Tap
	for _, gpu := range gpus {
		feed.AddDevice(h, gpu.GPU, 1e8)
		tap, notes := node.Add(gpu, nil, h.Device(gpu.Index))
		if taps = append(taps, tap); notes != nil {
			return 0, 0, fmt.Errorf("%s", notes[0].Text)
		}
	}
	out, err := capture.NewWriter(file, h, capture.WriterOptions{Workers: 1})
	if err != nil {
		return 0, 0, err
	}
	node.Watch()
	before := ownCPU()
	for i := 0; open && i < len(taps); i++ {
		taps[i].Open()
	}
	// A recorder flushes when it has samples to write anyway, so waking for that is no cost of the readings.
	for end := time.Now().Add(length); err == nil && time.Now().Before(end); waiting = waiting[:0] {
		time.Sleep(length / 20)
		for _, tap := range taps {
			tap.Flush()
		}
		for _, record := range waiting {
			if _, is := record.(*capture.Reading); is {
				readings++
			}
		}
		err = out.Write(waiting...)
	}
	return ownCPU() - before, readings, errors.Join(err, out.Close())
}
