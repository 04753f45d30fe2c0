package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rocspm/rocspm/internal/base/secret"
	"github.com/rocspm/rocspm/internal/gpu/sys"
)

// key matches %name%, %env{NAME}%, a short form that no letter follows, and %% for a percent sign.
var key = regexp.MustCompile(`%env\{(\w+)\}%|%([a-z]{2}[a-z_]*\d*)%|%([hpjrs])(\b|_)|%%`)

var unsafeInName = regexp.MustCompile(`[^\pL\pN._+=,-]+`)

// maxArgumentText keeps a command line from making a name that no file system takes.
const maxArgumentText = 100

// Names expands rocprofv3's output templates.
type Names struct {
	Job     Job
	Command []string // the application's
	Launch  time.Time
}

// Default is the output's name, without an extension, when none is given. No two recorders get the same.
func (n Names) Default() string {
	if n.Job.Launched {
		return "rocspm-%hostname%-%launch_time%-rank%rank%-%pid%"
	}
	return "rocspm-%hostname%-%launch_time%-%pid%"
}

// Lasting is Default for a recording that is to go on after a restart. In a pod it names the node, since the pod's
// own name changes.
func (n Names) Lasting() string {
	if n.Job.Launched {
		return n.Default()
	}
	return "rocspm-" + words(sys.NodeName()) + ".spm"
}

// Expand fills in a template.
func (n Names) Expand(template string) (string, error) {
	var failure error
	path := key.ReplaceAllStringFunc(template, func(match string) string {
		groups := key.FindStringSubmatch(match)
		if variable := groups[1]; variable != "" {
			if os.Getenv(variable) == "" {
				failure = fmt.Errorf("%s in %q: the variable is not set; export it, or leave it out", match, template)
			}
			return os.Getenv(variable)
		}
		value, known := n.value(groups[2] + groups[3])
		if !known {
			failure = fmt.Errorf("%s in %q is not a template key: "+
				"use %%hostname%%, %%rank%%, %%job%%, %%pid%%, %%env{NAME}%% or "+
				"another of rocprofv3's, and %%%% for a percent sign", match, template)
		}
		return value + groups[4]
	})
	return path, failure
}

func (n Names) value(name string) (string, bool) {
	n.Command = secret.Mask(n.Command) // a file's name is shared with the file
	program, args := "rocspm", []string(nil)
	if len(n.Command) > 0 {
		program, args = n.Command[0], n.Command[1:]
	}
	switch name {
	case "":
		return "%", true
	case "hostname", "h":
		host, _ := os.Hostname()
		return words(host), true
	case "pid", "p":
		return strconv.Itoa(os.Getpid()), true
	case "ppid":
		return strconv.Itoa(os.Getppid()), true
	case "pgid":
		return strconv.Itoa(syscall.Getpgrp()), true
	case "psid":
		session, _ := unix.Getsid(0)
		return strconv.Itoa(session), true
	case "psize":
		siblings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", os.Getppid()))
		return strconv.Itoa(max(1, len(strings.Fields(string(siblings))))), true
	case "job", "j":
		return words(cmp.Or(JobID(), "0")), true
	case "rank", "r":
		return strconv.Itoa(n.Job.Rank), true
	case "size", "s":
		return strconv.Itoa(n.Job.Size), true
	case "nid": // the rank if there are several, else the process
		if n.Job.Size > 1 && !n.Job.Unranked {
			return n.value("rank")
		}
		return n.value("pid")
	case "cwd":
		dir, err := os.Getwd()
		return dir, err == nil
	case "launch_date":
		return n.Launch.Format(time.DateOnly), true
	case "launch_time":
		return n.Launch.Format("2006-01-02_15.04.05"), true
	case "argv":
		return words(append([]string{program}, args...)...), true
	case "argt":
		return words(append([]string{filepath.Base(program)}, args...)...), true
	case "args":
		return words(args...), true
	case "tag":
		return words(filepath.Base(program)), true
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(name, "arg")); err == nil && i < len(n.Command) {
		return words(n.Command[i]), true
	}
	return "", false
}

// words joins text into part of one file name: it can neither enter nor leave a folder.
func words(parts ...string) string {
	name := []rune(strings.TrimLeft(unsafeInName.ReplaceAllString(strings.Join(parts, "_"), "_"), "._"))
	return string(name[:min(len(name), maxArgumentText)])
}

// NamesRank reports whether a template gives each rank a name of its own.
func (n Names) NamesRank(template string) bool {
	own := []string{"nid", "pid", "p"}
	if !n.Job.Unranked {
		own = append(own, "rank", "r")
	}
	return slices.ContainsFunc(key.FindAllStringSubmatch(template, -1), func(groups []string) bool {
		return slices.Contains(own, groups[2]+groups[3])
	})
}

// HasExtension reports whether a template ends in what could be meant as a format. In out.%rank% or
// llama-3.1, the dot is only part of the name.
func HasExtension(template string) bool {
	extension := filepath.Ext(template)
	return strings.Trim(extension, ".0123456789") != "" && !key.MatchString(extension) || extension == "."
}
