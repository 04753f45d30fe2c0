package record

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write"
)

// files is one *write.Files, repeated for each output.
//
// Deprecated: use *write.Files.
type files []*write.Files

func (all files) Write(records ...capture.Record) error { return all[0].Write(records...) }
func (all files) Close() error                          { return all[0].Close() }
func (all files) failure() error                        { return all[0].Err() }
func (all files) size() int64                           { return all[0].Size() }
func (all files) announce(c *console)                   { announce(c, all[0]) }

func (all files) abort() {
	if all != nil {
		all[0].Abort()
	}
}

// createFiles makes all the outputs, or none. When one fails later, the others go on.
func createFiles(h *capture.Header, paths []string, options write.Options) (files, error) {
	options.Live = true
	created, err := write.CreateAll(paths, h, options)
	if err != nil {
		return nil, err
	}
	return slices.Repeat(files{created}, max(len(paths), 1)), nil
}

// announce tells the user of the files that were closed without an error.
func announce(c *console, files *write.Files) {
	for _, f := range files.All {
		if f.Err() == nil {
			c.printf("wrote %s (%s)", text.Line(f.Path()), text.Bytes(f.Size()))
		}
	}
	for _, table := range files.EventTables() {
		c.printf("wrote %s", table)
	}
	for _, warning := range files.Warnings() {
		c.printf("warning: %s", warning)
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
	if strings.Contains(err.Error(), "already being written") {
		return fmt.Errorf("%w; every rank that records has that name, so %s", err, cure)
	}
	return err
}
