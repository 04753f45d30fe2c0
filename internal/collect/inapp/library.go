package inapp

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"debug/elf"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	libraryName    = "librocspm-trace.so"
	compileTimeout = time.Minute
)

//go:embed c
var sources embed.FS

// Library returns the path of the in-app library: the one installed with the program, or else one that is compiled
// into the user's cache on first use. An installed one is copied there if LD_PRELOAD cannot hold its path.
func Library() (string, error) {
	build := func(path string) error { return compile(path) }
	if installed := installedLibrary(); installed != "" {
		if preloadable(installed) {
			return installed, nil
		}
		build = func(path string) error { return copyLibrary(path, installed) }
	}
	dir, err := cacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, libraryName)
	if isLibrary(path) {
		return path, nil
	}
	defer lockForBuild(dir)()
	if !isLibrary(path) {
		if err := build(path); err != nil {
			return "", err
		}
	}
	return path, nil
}

// installedLibrary returns the library that came with the program, or "". A wheel puts it under libexec.
func installedLibrary() string {
	program, err := os.Executable()
	for _, folder := range []string{"../lib/rocspm", "../libexec/rocspm"} {
		if path := filepath.Join(filepath.Dir(program), folder, libraryName); err == nil && isLibrary(path) {
			return path
		}
	}
	return ""
}

// copyLibrary makes a copy that appears whole, or not at all.
func copyLibrary(to, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	draft := to + "." + rand.Text()
	defer os.Remove(draft)
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, to)
}

// isLibrary reports whether a file is a shared library. One that was cut short is not, since
// ELF's section table comes last.
func isLibrary(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Type == elf.ET_DYN
}

// preloadable reports whether LD_PRELOAD, which has no quoting, can hold a path.
func preloadable(path string) bool { return !strings.ContainsAny(path, ": $") }

// cacheDir returns a private folder for this build of the library. Compute nodes often have no
// home that can be written, so the temporary folder is the second choice.
func cacheDir() (string, error) {
	var roots []string
	if root := os.Getenv("ROCSPM_CACHE_DIR"); root != "" {
		roots = []string{root}
	} else {
		if cache, err := os.UserCacheDir(); err == nil {
			roots = append(roots, filepath.Join(cache, "rocspm"))
		}
		roots = append(roots, filepath.Join(os.TempDir(), fmt.Sprintf("rocspm-cache-%d", os.Geteuid())))
	}
	var first error
	for _, root := range roots {
		dir, err := filepath.Abs(filepath.Join(root, "trace-"+buildKey()))
		if err == nil {
			if err = makePrivate(dir); err == nil {
				return dir, nil
			}
		}
		first = cmp.Or(first, err)
	}
	return "", fmt.Errorf("no place for the in-app library: %w; set ROCSPM_CACHE_DIR to a folder of your own", first)
}

// buildKey is a digest of all that the library depends on. That includes the processor, since machines
// that share a home may differ in theirs.
func buildKey() string {
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOARCH, compileFlags)
	for _, name := range sourceFiles("*") {
		data, _ := sources.ReadFile(name)
		fmt.Fprintf(hash, "%s %d %s", name, len(data), data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

func sourceFiles(pattern string) []string {
	names, _ := fs.Glob(sources, "c/"+pattern)
	return names
}

// makePrivate makes a folder whose content no other user can have chosen, or can swap later:
// applications will run what is in it.
func makePrivate(dir string) error {
	if !preloadable(dir) {
		return fmt.Errorf("LD_PRELOAD cannot hold the space, colon or $ in %q", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var own, parent unix.Stat_t
	var mount unix.Statfs_t
	err := errors.Join(unix.Lstat(dir, &own), unix.Stat(filepath.Dir(dir), &parent), unix.Statfs(dir, &mount))
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	user := uint32(os.Geteuid())
	switch {
	case own.Uid != user || own.Mode&0o022 != 0:
		return fmt.Errorf("other users can write to %s", dir)
	case parent.Uid != user && parent.Uid != 0, parent.Mode&0o002 != 0 && parent.Mode&unix.S_ISVTX == 0:
		return fmt.Errorf("other users can write to %s", filepath.Dir(dir))
	case mount.Flags&unix.ST_NOEXEC != 0:
		return fmt.Errorf("%s is mounted noexec", dir)
	}
	return nil
}

// lockForBuild lets one of many ranks compile while the others wait. That only saves work: where locks
// fail or take too long, each compiles in a folder of its own and renames the result into place.
func lockForBuild(dir string) (done func()) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return func() {}
	}
	deadline := time.Now().Add(compileTimeout)
	for unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
	}
	return func() { _ = file.Close() }
}
