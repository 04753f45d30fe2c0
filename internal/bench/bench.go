package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
)

// bench holds the settings and folders that all cases share.
type bench struct {
	ctx context.Context
	out io.Writer
	// dir is the folder for most files, which is best on tmpfs.
	dir string
	// disk is a folder on an ordinary file system.
	disk string
	// home holds the binary, because dir may be mounted noexec.
	home string
	// binary is the path of rocspm, built as it ships.
	binary string
	python string
	scale  float64
	runs   int
}

func (b *bench) prepare() (cleanUp func(), err error) {
	var made []string
	cleanUp = func() {
		for _, dir := range made {
			_ = os.RemoveAll(dir)
		}
	}
	for _, dir := range []*string{&b.home, &b.dir, &b.disk} {
		if *dir, err = os.MkdirTemp(*dir, "rocspm-bench"); err != nil {
			return cleanUp, err
		}
		made = append(made, *dir)
	}
	b.binary = filepath.Join(b.home, "rocspm")
	return cleanUp, b.build(b.binary)
}

const module = "github.com/rocspm/rocspm"

// build builds rocspm as it ships, but for any further flags of go build.
func (b *bench) build(binary string, flags ...string) error {
	args := slices.Concat([]string{"build", "-o", binary}, flags, []string{module})
	build := exec.CommandContext(b.ctx, "go", args...)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building rocspm: %w\n%s", err, out)
	}
	return nil
}

// path returns a place for one of the current case's files.
func (b *bench) path(name string) string { return filepath.Join(b.dir, "case", name) }

// seconds returns a scaled duration, as a flag's value.
func (b *bench) seconds(s float64) string {
	return time.Duration(s * b.scale * float64(time.Second)).Round(time.Millisecond).String()
}

// table prints a Markdown table. The first column is aligned to the left and the others to the right.
func (b *bench) table(header []string, rows [][]string) {
	fmt.Fprintf(b.out, "\n| %s |\n| --- |%s\n", strings.Join(header, " | "), strings.Repeat(" ---: |", len(header)-1))
	for _, row := range rows {
		fmt.Fprintf(b.out, "| %s |\n", strings.Join(row, " | "))
	}
}

// columns prints a table that has a column for each thing measured, and a row for each figure.
// Every column lists the same figures.
func (b *bench) columns(columns [][]figure) {
	var rows [][]string
	for i, f := range columns[0] {
		row := []string{f.name}
		for _, column := range columns {
			row = append(row, column[i].value)
		}
		rows = append(rows, row)
	}
	b.table(rows[0], rows[1:])
}

// figure is one named result, formatted for a table.
type figure struct{ name, value string }

func times(ratio float64) string { return text.Number(ratio) + "x" }
func mebibytes(n int64) string   { return fmt.Sprintf("%d MiB", n>>20) }

func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// removeFiles removes all the files of the current case, to make room for its next input.
func (b *bench) removeFiles() error {
	return errors.Join(os.RemoveAll(b.path("")), os.Mkdir(b.path(""), 0o700))
}
