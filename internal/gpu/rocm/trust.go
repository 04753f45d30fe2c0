package rocm

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// checkTrust returns an error if the user who started this process could change a library, a folder
// that it takes other libraries from, or one of those. It loads nothing, since that would run code.
func checkTrust(library string) error {
	if os.Getuid() == 0 { // root has nothing to gain
		return nil
	}
	for files, i := []string{library}, 0; i < len(files); i++ {
		if err := checkPath(files[i]); err != nil {
			return err
		}
		needed, dirs, err := imports(files[i])
		if err != nil {
			return err
		}
		for _, dir := range dirs {
			if err := checkPath(dir); err != nil {
				return err
			}
		}
		for _, file := range locate(needed, dirs) {
			if !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return nil
}

// imports returns the libraries that a library needs, and the folders that it names for them.
func imports(path string) (needed, dirs []string, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	defer file.Close()
	entries := map[elf.DynTag][]string{}
	for _, tag := range []elf.DynTag{elf.DT_NEEDED, elf.DT_RPATH, elf.DT_RUNPATH} {
		if entries[tag], err = file.DynString(tag); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	origin := strings.NewReplacer("${ORIGIN}", filepath.Dir(path), "$ORIGIN", filepath.Dir(path))
	for _, list := range slices.Concat(entries[elf.DT_RPATH], entries[elf.DT_RUNPATH]) {
		dirs = append(dirs, filepath.SplitList(origin.Replace(list))...)
	}
	return entries[elf.DT_NEEDED], dirs, nil
}

// locate returns every file that the loader might take for the needed libraries.
func locate(needed, dirs []string) []string {
	var files []string
	for _, name := range needed {
		if strings.Contains(name, "/") {
			files = append(files, name)
			continue
		}
		for _, dir := range dirs {
			// Folders such as $ORIGIN/../lib would otherwise give a file ever new names.
			if dir, err := filepath.EvalSymlinks(dir); err == nil {
				files = append(files, existing(dir, name)...)
			}
		}
		for _, path := range cached(name) {
			files = append(files, existing("/", path)...)
		}
	}
	return files
}

// checkPath follows a path as the kernel would, and returns an error if the caller owns a step of it,
// could replace or create one, or can write to its end.
func checkPath(path string) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%q depends on the current folder", path)
	}
	exposed := func(at string) error { return fmt.Errorf("you can change %s", at) }
	// access(2) asks on behalf of the real user, without the capabilities.
	writable := func(at string) bool { return unix.Access(at, unix.W_OK) == nil }
	const mostLinks = 40
	at, links := "/", 0
	for steps := strings.Split(path, "/"); len(steps) > 0; {
		next := filepath.Join(at, steps[0])
		steps = steps[1:]
		var dir, entry unix.Stat_t
		if unix.Lstat(at, &dir) != nil || unix.Lstat(next, &entry) != nil {
			break // what is missing can be made only in at
		}
		switch {
		case int(entry.Uid) == os.Getuid():
			return exposed(next)
		case writable(at) && dir.Mode&unix.S_ISVTX == 0: // in a sticky folder only its owner can replace it
			return exposed(at)
		case entry.Mode&unix.S_IFMT != unix.S_IFLNK:
			at = next
			continue
		}
		links++
		target, err := os.Readlink(next)
		if err != nil || links > mostLinks {
			return fmt.Errorf("the link %s cannot be followed", next)
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		steps = append(strings.Split(target, "/"), steps...)
	}
	if writable(at) {
		return exposed(at)
	}
	return nil
}
