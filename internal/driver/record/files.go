package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rocspm/rocspm/internal/base/outfile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/write"
)

// announce tells the user of the files that were closed without an error.
func announce(c *console, files *write.Files) {
	for _, f := range files.All {
		if f.Err() == nil {
			c.Notef("wrote %s (%s)", text.Line(f.Path()), text.Bytes(f.Size()))
		}
	}
	for _, table := range files.EventTables() {
		c.Notef("wrote %s", table)
	}
	for _, warning := range files.Warnings() {
		c.Warnf("%s", warning)
	}
}

// explainCollision gives the cure for an output that another rank may have taken, which is not --force.
func (r *recorder) explainCollision(err error) error {
	if err == nil || len(r.SharedNames) == 0 {
		return err
	}
	name := r.SharedNames[0]
	extension := filepath.Ext(name)
	cure := "give each its own with %rank%, as in -o " + strings.TrimSuffix(name, extension) + ".%rank%" + extension
	for _, path := range r.SharedNames {
		if _, statErr := os.Stat(path); statErr == nil && errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and every rank that records has that name: %s", path, cure)
		}
	}
	if errors.Is(err, outfile.ErrBusy) {
		return fmt.Errorf("%w; every rank that records has that name, so %s", err, cure)
	}
	return err
}
