// Package rocpd reads rocpd, the SQLite format that rocprofv3 writes. Database.Samples returns its SPM samples
// as a recording, and Database.Read passes on its kernels, markers and copies as a trace.
//
// The tables change from one version of rocprofv3 to the next, so this package reads the views above them, and
// asks for each column by name. It never writes to a database.
package rocpd

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// Database is an open file, which is never written to. It must be closed.
type Database struct {
	ctx context.Context
	// name is what error messages call the file.
	name string
	// size is the number of bytes in the file and its journal. It bounds the rows that a view may return.
	size int64
	pool *sql.DB
	conn *sql.Conn
}

// Open opens a database file in place.
func Open(ctx context.Context, path string) (*Database, error) {
	d := &Database{ctx: ctx, name: path}
	return d.checkOpened(d.openInPlace(path))
}

func (d *Database) openInPlace(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	// SQLite makes files beside a database that it only reads, unless it is promised that nothing changes.
	// But it then ignores a journal, which may hold the latest rows.
	mode := "mode=ro&immutable=1"
	for _, suffix := range [...]string{"", "-wal", "-journal"} {
		if info, err := os.Stat(path + suffix); err == nil && info.Size() > 0 {
			d.size += info.Size()
			if suffix != "" {
				mode = "mode=ro"
			}
		}
	}
	return d.connect(path, mode)
}

// OpenCopy opens a database that comes from a pipe or from gzip, by way of a temporary file.
func OpenCopy(ctx context.Context, in io.Reader, name string) (*Database, error) {
	d := &Database{ctx: ctx, name: name}
	return d.checkOpened(d.openCopy(in))
}

// openCopy copies the database to a temporary file. It connects to that file and unlinks it while it is still
// empty, so that a crash cannot leave a large file behind.
func (d *Database) openCopy(in io.Reader) error {
	file, err := os.CreateTemp("", "rocspm-")
	if err != nil {
		return fmt.Errorf("%w: set TMPDIR to a folder with free space", err)
	}
	defer file.Close()
	err = d.connect(file.Name(), "mode=ro&nolock=1")
	if err = errors.Join(err, os.Remove(file.Name())); err != nil {
		return err
	}
	d.size, err = io.Copy(file, in)
	if err == nil {
		const journalKindAt = 18
		_, err = file.WriteAt([]byte{1, 1}, journalKindAt) // turn WAL mode off, or SQLite would create its files
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok && pathErr.Op == "write" {
		return fmt.Errorf("no copy fits in %s: %w: set TMPDIR to a folder with free space", os.TempDir(), pathErr.Err)
	}
	return err
}

func (d *Database) connect(path, mode string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if d.pool, err = sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: mode}).String()); err != nil {
		return err
	}
	d.conn, err = d.pool.Conn(d.ctx)
	return err
}

// checkOpened returns the database if err is nil and the file is rocprofv3's. Otherwise it closes the database.
func (d *Database) checkOpened(err error) (*Database, error) {
	if err != nil {
		err = fmt.Errorf("cannot read %s: %w", d.name, err)
	} else {
		err = d.identify()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// identify checks that the file is in the rocpd format, and otherwise says what it is.
func (d *Database) identify() error {
	names, err := d.list("SELECT name FROM sqlite_master LIMIT 100000")
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(wanted, func(name string) bool { return slices.Contains(names, name) })
	}
	switch {
	case err != nil:
		return err
	case has("rocpd_op", "rocpd_api"):
		return fmt.Errorf("%s is a .rpd file of rocmProfileData, which is not rocprofv3's rocpd: "+
			"trace with rocprofv3 --kernel-trace, or with torch.profiler", d.name)
	case has("kernels", "regions", "spm_counters"):
		return nil
	case has("a", "kern", "ops", "hsa", "hip"):
		return fmt.Errorf("%s is the older rocprof's database, which is not rocprofv3's rocpd: "+
			"give the results.csv beside it to --kernel-trace", d.name)
	}
	return fmt.Errorf("%s is an SQLite database, but not rocprofv3's rocpd: it has no view named kernels", d.name)
}

// Close frees the database.
func (d *Database) Close() {
	if d.conn != nil {
		_ = d.conn.Close() // it was only read
	}
	if d.pool != nil {
		_ = d.pool.Close()
	}
}

// list runs a query that selects one column of names, and returns them in lower case.
func (d *Database) list(query string) (names []string, err error) {
	var name string
	err = d.forEachRow(query, []any{&name}, func() error {
		names = append(names, strings.ToLower(name))
		return nil
	})
	return names, err
}

// forEachRow runs a query. It scans each row into the given pointers, and then calls row.
func (d *Database) forEachRow(query string, into []any, row func() error) error {
	rows, err := d.conn.QueryContext(d.ctx, query)
	if err != nil {
		return d.explain(err)
	}
	defer rows.Close()
	for count := int64(0); rows.Next(); count++ {
		if count > d.size {
			return fmt.Errorf("%s has a view with more rows than the file has bytes: it is not as rocprofv3 wrote it",
				d.name)
		}
		if err := rows.Scan(into...); err != nil {
			return d.explain(err)
		}
		if err := row(); err != nil {
			return err
		}
	}
	return d.explain(rows.Err())
}

func (d *Database) explain(err error) error {
	if err == nil || d.ctx.Err() != nil {
		return context.Cause(d.ctx)
	}
	return fmt.Errorf("cannot read %s: %w: it is damaged, or rocprofv3 has not finished writing it", d.name, err)
}
