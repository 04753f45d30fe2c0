package record

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

const (
	// A recording leaves to others a fifth of the space that it found free, or mostSpared if that is less.
	sparedPart = 5
	mostSpared = 10e9
	// diskPeriod is how often the free space is read again, for what others have written.
	diskPeriod = 500 * time.Millisecond
)

// disk is a file system that some outputs are on.
type disk struct {
	folder       string // one that exists there
	paths        []string
	free, spared int64 // at the start
}

// disksOf groups outputs by file system. It passes over pipes, devices, and disks that give no size.
func disksOf(paths []string) (disks []*disk) {
	byDevice := map[uint64]*disk{}
	for _, path := range paths {
		if info, err := os.Stat(path); path == write.Stdout || err == nil && !info.Mode().IsRegular() {
			continue
		}
		folder := path
		if target, err := filepath.EvalSymlinks(path); err == nil {
			folder = target
		}
		var stat unix.Stat_t
		folder = filepath.Dir(folder)
		for unix.Stat(folder, &stat) != nil && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
		d := byDevice[stat.Dev]
		if d == nil {
			free, known := freeSpace(folder)
			if !known {
				continue
			}
			d = &disk{folder: folder, free: free, spared: min(free/sparedPart, mostSpared)}
			byDevice[stat.Dev] = d
			disks = append(disks, d)
		}
		d.paths = append(d.paths, path)
	}
	return disks
}

func freeSpace(folder string) (bytes int64, known bool) {
	var fs unix.Statfs_t
	if unix.Statfs(folder, &fs) != nil || fs.Blocks == 0 {
		return 0, false
	}
	return int64(min(fs.Bavail*uint64(fs.Bsize), math.MaxInt64/2)), true
}

// tightest returns the disk with the least room for each of its outputs, and that room. It may return nil.
func tightest(disks []*disk) (least *disk, room int64) {
	room = math.MaxInt64 / 2
	for _, d := range disks {
		free, known := freeSpace(d.folder)
		if each := (free - d.spared) / int64(len(d.paths)); known && each < room {
			least, room = d, each
		}
	}
	return least, room
}

// whyLow says what is being kept free.
func (d *disk) whyLow() string {
	return fmt.Sprintf("to leave %s free on the disk of %s", text.Bytes(d.spared), d.paths[0])
}

// growth returns about how many bytes some outputs gain in each second of sampling.
func (c *Config) growth(h *capture.Header, paths []string) (rate float64) {
	for _, path := range paths {
		rate += write.Growth(path, h, c.Export)
	}
	return rate
}

// lasts returns how much sampling a disk has room for, and whether the recording may want more.
func (c *Config) lasts(h *capture.Header, d *disk) (_ time.Duration, fills bool) {
	room := d.free - d.spared
	if c.onlyRing() || c.MaxSize > 0 && c.MaxSize <= room/int64(len(d.paths)) {
		return never, false
	}
	seconds := float64(room) / c.growth(h, d.paths)
	if !(seconds < longest.Seconds()) {
		return never, false
	}
	lasts := time.Duration(seconds * 1e9)
	return lasts, lasts < c.Schedule.sampled()
}

// warnOfDisks tells of each disk that the recording would fill within an hour.
func (r *recorder) warnOfDisks() {
	for _, d := range r.writer.disks {
		if lasts, fills := r.lasts(r.header, d); fills && lasts < time.Hour {
			cure := "--resolution 10ms, --ring or a longer --interval"
			if r.Export.Resolution != 0 {
				cure = "a coarser --resolution"
			}
			r.console.Warnf("at about %s an hour, the recording will stop after about %s, %s; for a longer one, use %s",
				text.SI(3600*r.growth(r.header, d.paths), "B"), roughly(lasts), d.whyLow(), cure)
		}
	}
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return text.Plural(int(d.Seconds()), "second")
	case d < 2*time.Hour:
		return text.Plural(int(d.Minutes()), "minute")
	}
	return text.Plural(int(d.Hours()), "hour")
}
