package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

// A Parquet file has no footer until it is closed, a page is made at the end, and a ring is in memory. So that no
// recording is lost whole, one whose outputs have no capture among them keeps a recovery capture beside them, such as
// run.partial.spm. It is removed once they are whole. After a kill or a failure it stays, and converts to them.

const (
	// ringRecoveryResolution is that of a flight recording's recovery capture, which covers the whole run.
	ringRecoveryResolution = 100 * time.Millisecond
	// coarsestRecovery bounds the time that a kill can cost a reduced recovery capture.
	coarsestRecovery = time.Second
)

// recoveryPlan describes a recovery capture. The zero value is for a recording that needs none.
type recoveryPlan struct {
	path string
	// resolution is 0 if the capture holds every sample.
	resolution time.Duration
}

// recovery plans the recovery capture. It is reduced if the outputs are much smaller than the samples, since
// a full one would fill the disk long before they do.
func (c *Config) recovery() recoveryPlan {
	// A stream's reader has all that was written, unless the format needs a footer.
	at := slices.IndexFunc(c.Outputs, func(path string) bool {
		return !write.IsStream(path) || !write.Grows(path) || c.onlyRing()
	})
	if at < 0 || hasCapture(c.Outputs) && !c.onlyRing() {
		return recoveryPlan{}
	}
	plan := recoveryPlan{path: strings.TrimSuffix(c.Outputs[at], filepath.Ext(c.Outputs[at])) + ".partial.spm"}
	switch width := c.Export.Shape.Width(); {
	case c.Export.Resolution != 0:
		plan.resolution = c.Export.Resolution
	case c.onlyRing():
		plan.resolution = ringRecoveryResolution
	case width >= capture.MinResolution && !slices.ContainsFunc(c.Outputs, write.IsDrawing):
		plan.resolution = dividing(width, coarsestRecovery)
	}
	return plan
}

// dividing returns the longest time, up to most, of which width is a multiple. If there is none of a useful length,
// it returns most.
func dividing(width, most time.Duration) time.Duration {
	for parts := (width + most - 1) / most; width/parts >= most/100; parts++ {
		if width%parts == 0 {
			return width / parts
		}
	}
	return min(width, most)
}

// options returns how the capture is written. It is no output of the user's, so their limit on size is not its own.
func (p recoveryPlan) options(export write.Options) write.Options {
	return write.Options{Live: true, Decoded: true, Resolution: p.resolution, Workers: export.Workers}
}

// createRecovery never replaces a file, which may be all that is left of an earlier run, and takes a number instead.
// If only the output itself may be written in its folder, the capture goes to the temporary folder.
func (o *outputs) createRecovery(plan recoveryPlan) error {
	stem, moved := strings.TrimSuffix(plan.path, ".spm"), false
	for path, n := plan.path, 1; ; {
		files, err := write.CreateAll([]string{path}, o.header, plan.options(o.export))
		switch {
		case err == nil:
			d := o.disk
			if plan.resolution != 0 {
				d = o.reduced
			}
			d.recovery, o.capture, o.temporary = files, files.All[0], true
			return nil
		case errors.Is(err, fs.ErrExist):
			n++
			path = fmt.Sprintf("%s-%d.spm", stem, n)
		case (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) && !moved:
			stem, moved = filepath.Join(os.TempDir(), filepath.Base(stem)), true
			path = stem + ".spm"
		default:
			return fmt.Errorf("a capture is kept beside the outputs until they are whole, but rocspm %w", err)
		}
	}
}

// settleRecovery removes the recovery capture, unless the outputs have failed and it has samples to offer.
func (o *outputs) settleRecovery(c *console, failed bool) {
	if !o.temporary {
		return
	}
	if failed && o.disk.summary.Samples+o.reduced.summary.Samples > 0 {
		c.Notef("the recording is kept in %s (%s): 'rocspm convert' makes any output from it",
			text.Line(o.capture.Path()), text.Bytes(o.capture.Size()))
		return
	}
	if err := os.Remove(o.capture.Path()); err != nil {
		c.Warnf("cannot remove the recovery capture: %v", err)
	}
}
