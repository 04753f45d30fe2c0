package rocm

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

// place is somewhere that the runtime may be installed.
type place struct {
	// name describes the place in messages.
	name string
	// paths are the libraries to try, in order.
	paths []string
}

// places lists where to look, in order. A privileged process consults no variable, and must know a
// file's path before it loads it.
func places(opt string, privileged bool) []place {
	var versioned []string
	for _, prefix := range newest(opt, "rocm-*") {
		versioned = append(versioned, inROCm(prefix)...)
	}
	system := []place{{opt + "/rocm or its core*", inROCm(opt + "/rocm")}, {opt + "/rocm-*", versioned}}
	if privileged {
		return append([]place{{loaderCache, cached(soname)}}, system...)
	}
	return slices.Concat([]place{{"the loader's path", []string{soname}}}, callersPlaces(), system)
}

// callersPlaces lists the places that the user's environment names.
func callersPlaces() []place {
	var all []place
	add := func(name, root string, find func(string) []string) {
		if root != "" {
			all = append(all, place{name + " (" + root + ")", find(root)})
		}
	}
	add("$ROCM_PATH", os.Getenv("ROCM_PATH"), inROCm)
	add("$VIRTUAL_ENV", os.Getenv("VIRTUAL_ENV"), inPython)
	add("$CONDA_PREFIX", os.Getenv("CONDA_PREFIX"), inConda)
	for _, site := range filepath.SplitList(os.Getenv("PYTHONPATH")) {
		add("$PYTHONPATH", site, inSite)
	}
	for _, prefix := range pythonPrefixes() {
		add("the Python on $PATH", prefix, inPython)
	}
	add("Python's user site", userBase(), inPython)
	return all
}

// pythonPrefixes returns where the interpreters on $PATH are installed, without running them. Both
// ends of a link count: a virtual environment links to its base, whose packages it may use.
func pythonPrefixes() []string {
	var prefixes []string
	for _, name := range []string{"python", "python3"} {
		link, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		target, _ := filepath.EvalSymlinks(link)
		for _, program := range []string{link, target} {
			if prefix := filepath.Dir(filepath.Dir(program)); program != "" && !slices.Contains(prefixes, prefix) {
				prefixes = append(prefixes, prefix)
			}
		}
	}
	return prefixes
}

// userBase is the prefix of pip install --user.
func userBase() string {
	home, base := os.Getenv("HOME"), os.Getenv("PYTHONUSERBASE")
	switch {
	case os.Getenv("PYTHONNOUSERSITE") != "":
		return ""
	case base == "" && home != "":
		return filepath.Join(home, ".local")
	}
	return base
}

// inROCm looks in a native install. The newer ones have no lib unless a meta package adds it.
func inROCm(prefix string) []string {
	var paths []string
	for _, dir := range append([]string{prefix}, newest(prefix, "core*")...) {
		paths = append(paths, existing(dir, "lib/"+soname, "lib64/"+soname)...)
	}
	return paths
}

func inConda(prefix string) []string {
	return append(inPython(prefix), existing(prefix, "lib/"+soname)...)
}

// inPython looks in the packages of a Python, of a distribution's (under local), or of pyenv's.
func inPython(prefix string) []string {
	var paths []string
	for _, libs := range []string{"lib*", "local/lib*", "versions/*/lib"} {
		for _, site := range newest(prefix, libs+"/python3*/*-packages") {
			paths = append(paths, inSite(site)...)
		}
	}
	return paths
}

// inSite looks in AMD's wheel, and in the PyTorch wheels that carry a runtime of their own.
func inSite(site string) []string {
	return existing(site, "_rocm_sdk_core/lib/"+soname, "torch/lib/"+soname, "torch/lib/libhsa-runtime64.so")
}

func existing(dir string, names ...string) []string {
	var paths []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// newest returns the paths under root that match a pattern, the highest version first.
func newest(root, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(root), pattern) // root may hold a * or [ of its own
	slices.SortStableFunc(paths, func(a, b string) int { return kfd.CompareVersions(b, a) })
	for i, path := range paths {
		paths[i] = filepath.Join(root, path)
	}
	return paths
}

const loaderCache = "/etc/ld.so.cache"

// cached returns the paths that ldconfig has noted for a library. Every format of its cache holds
// them as C strings.
func cached(name string) []string {
	data, _ := os.ReadFile(loaderCache) // without one, there are none
	var paths []string
	for text := range bytes.SplitSeq(data, []byte{0}) {
		if path := string(text); filepath.IsAbs(path) && strings.HasSuffix(path, "/"+name) {
			paths = append(paths, path)
		}
	}
	return paths
}
