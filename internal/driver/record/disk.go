package record

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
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

// lastWarning is the most time before a disk's limit at which the user is warned of it.
const lastWarning = 10 * time.Minute

// disk is a file system that some outputs are on.
type disk struct {
	// folder is one that exists there.
	folder string
	paths  []string
	// growth is about how many bytes those files gain in each second of sampling.
	growth float64
	// free is the space that was free at the start, and spared the part of it that is left to others.
	free, spared int64
	// forRest is kept free too, until the capture of the rest of the run is begun.
	forRest atomic.Int64
	// warned is set once the user has been told that the disk will end the recording.
	warned bool
}

// findDisks groups the outputs and the recovery capture by file system. It passes over pipes, devices,
// and disks that give no size.
func (c *Config) findDisks(h *capture.Header) (disks []*disk) {
	byDevice := map[uint64]*disk{}
	add := func(path string, growth float64) {
		folder, device := folderOf(path)
		if byDevice[device] == nil {
			free, known := freeSpace(folder)
			if !known {
				return
			}
			byDevice[device] = &disk{folder: folder, free: free, spared: min(free/sparedPart, mostSpared)}
			if d := byDevice[device]; c.continues() {
				d.forRest.Store(min((free-d.spared)/restPart, mostForRest))
			}
			disks = append(disks, byDevice[device])
		}
		d := byDevice[device]
		d.paths, d.growth = append(d.paths, path), d.growth+growth
	}
	for _, path := range c.Outputs {
		if !write.IsStream(path) {
			add(path, c.growth(h, path))
		}
	}
	if recovery := c.recovery(); recovery.path != "" {
		add(recovery.path, write.Growth(recovery.path, h, recovery.options(c.Export)))
	}
	return disks
}

// growth returns about how many bytes some outputs gain in each second of sampling.
func (c *Config) growth(h *capture.Header, paths ...string) (rate float64) {
	for _, path := range paths {
		rate += write.Growth(path, h, c.Export)
	}
	return rate
}

// folderOf returns the nearest folder above a file that exists, and the device that it is on.
func folderOf(path string) (folder string, device uint64) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	var stat unix.Stat_t
	for folder = filepath.Dir(path); unix.Stat(folder, &stat) != nil && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
	}
	return folder, stat.Dev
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
		if each := (free - d.spared - d.forRest.Load()) / int64(len(d.paths)); known && each < room {
			least, room = d, each
		}
	}
	return least, room
}

// whyLow says what is being kept free.
func (d *disk) whyLow() string {
	return fmt.Sprintf("to leave %s free on the disk of %s", text.Bytes(d.spared), d.paths[0])
}

// lasts returns how much sampling a disk has room for, and whether the recording may want more.
func (c *Config) lasts(d *disk) (_ time.Duration, fills bool) {
	room := d.free - d.spared - d.forRest.Load()
	if c.onlyRing() || c.MaxSize > 0 && c.Rotate == 0 && c.MaxSize <= room/int64(len(d.paths)) {
		return never, false
	}
	if most := c.mostKept(d.growth); most > 0 && most <= float64(room) {
		return never, false
	}
	seconds := float64(room) / d.growth
	if !(seconds < longest.Seconds()) {
		return never, false
	}
	lasts := time.Duration(seconds * 1e9)
	return lasts, lasts < c.Schedule.sampled()
}

// mostKept returns about how many bytes the pieces of --keep take, at a growth in bytes a second. Without that flag,
// it returns 0.
func (c *Config) mostKept(growth float64) float64 {
	return float64(c.Keep) * min(growth*c.Rotate.Seconds(), float64(cmp.Or(c.MaxSize, math.MaxInt64)))
}

// warnOfDisks tells, at the start, of each disk that has no room for as long a recording as the user has asked for.
// Nothing can be said yet of a recording that lasts as long as its command.
func (r *recorder) warnOfDisks() {
	for _, d := range r.disks {
		if lasts, fills := r.lasts(d); fills && (r.Schedule.sampled() != never || r.Rotate > 0) {
			r.warnOfDisk(d, d.growth, "after about "+roughly(lasts))
		}
	}
}

// watchDisks follows what others write, and warns when a disk is really about to end the recording: the files have
// taken over half of their room, and at their rate so far will soon have taken the rest.
func (r *recorder) watchDisks() {
	for _, d := range r.growing().destinations() {
		if d.quota != nil {
			d.quota.readDisks()
		}
	}
	d, room := tightest(r.disks)
	size := r.outputs.size()
	if d == nil || room <= 0 || room > size || r.onlyRing() || r.MaxSize > 0 && r.MaxSize <= size+room ||
		r.rest.Load() != nil {
		return
	}
	elapsed := r.elapsed()
	left := time.Duration(float64(elapsed) * float64(room) / float64(size))
	if _, _, over := r.Schedule.At(elapsed + left); left < lastWarning && !over {
		r.warnOfDisk(d, float64(size)/elapsed.Seconds(), "in about "+roughly(left))
	}
}

// warnOfDisk says once when a disk will end the recording. growth is in bytes a second.
func (r *recorder) warnOfDisk(d *disk, growth float64, when string) {
	if d.warned {
		return
	}
	d.warned = true
	if r.continues() {
		r.console.Warnf("at about %s an hour, the disk will have no room for single samples %s, and the rest of "+
			"the run will be kept as sums over %s; to keep more, use --resolution 10ms or a longer --interval",
			text.SI(3600*growth, "B"), when, text.Duration(int64(restResolution)))
		return
	}
	cure := "--resolution 10ms, --ring or a longer --interval"
	if r.Export.Resolution != 0 {
		cure = "a coarser --resolution"
	}
	if r.Rotate > 0 && r.Keep == 0 {
		cure = "--keep"
	} else if r.Rotate > 0 {
		cure = "a lower --keep, or a coarser --resolution"
	}
	r.console.Warnf("at about %s an hour, %s %s, %s; for a longer one, use %s",
		text.SI(3600*growth, "B"), r.atDiskLimit("will"), when, d.whyLow(), cure)
}

// atDiskLimit says what becomes of the recording when its disk has no more room. verb is "will" or "would".
func (c *Config) atDiskLimit(verb string) string {
	switch {
	case c.Keep > 0:
		return "the recording " + verb + " keep fewer pieces than --keep asks"
	case c.Prometheus != "":
		return "the recording on disk " + verb + " stop"
	}
	return "the recording " + verb + " stop"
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
