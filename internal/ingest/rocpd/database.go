// Package rocpd reads the SQLite databases that rocprofv3 writes. It asks their views for columns by name,
// since the tables behind them change from one version to the next.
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
	ctx  context.Context
	name string // for messages
	size int64
	pool *sql.DB
	conn *sql.Conn
}

// Open opens a database where it lies.
func Open(ctx context.Context, path string) (*Database, error) {
	d := &Database{ctx: ctx, name: path}
	return d.ready(d.openInPlace(path))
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
	return d.ready(d.openCopy(in))
}

// openCopy connects to the file while it is empty, so that it has no name by the time that it is large.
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
		_, err = file.WriteAt([]byte{1, 1}, journalKindAt) // not WAL, whose files SQLite would make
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

// ready returns the database if it was opened, and is rocprofv3's.
func (d *Database) ready(err error) (*Database, error) {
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

// list returns a column of names, in lower case.
func (d *Database) list(query string) (names []string, err error) {
	var name string
	err = d.each(query, []any{&name}, func() error {
		names = append(names, strings.ToLower(name))
		return nil
	})
	return names, err
}

// each scans every row of a query, and calls row.
func (d *Database) each(query string, into []any, row func() error) error {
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
