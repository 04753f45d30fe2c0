package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
)

// Limits on a job file.
const (
	maxJobSize  = 1 << 20
	maxJobItems = 20_000 // keys and words, with YAML aliases written out
	maxJobDepth = 16     // of lists and merged keys
	maxNotes    = 20
)

// Job is what a file for rocprofv3's -i asks for. Settings that it does not give are empty.
type Job struct {
	Passes               [][]Name // never empty
	Interval             string   // as --interval takes it
	OutputDirectory      string   // may hold rocprofv3's templates
	OutputFile           string   // likewise; it has no extension
	CollectionPeriods    []string // each DELAY:DURATION:REPEAT
	CollectionPeriodUnit string
	GPUs                 []string
	Ranks                []string
	// Notes name the settings that were ignored, each with its file and line.
	Notes []string
}

// ReadJob reads a text, YAML or JSON job file. Errors name the file and the line.
func ReadJob(path string) (*Job, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(text.NewReader(file), maxJobSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return parseJob(path, data)
}

// jobReader gathers a Job from one file. Its first error sticks, and ends the walk.
type jobReader struct {
	Job
	path  string
	items int
	err   error
}

// jobsKey tells YAML or JSON from the text format, in a file whose name does not.
var jobsKey = regexp.MustCompile(`(?im)^\s*(jobs\s*:|[{\[-])`)

// plainSpace leaves one kind of line end, and undoes the no-break spaces of text pasted from a web page.
var plainSpace = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00A0", " ")

func parseJob(path string, data []byte) (*Job, error) {
	switch {
	case len(data) > maxJobSize:
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a job file", path, maxJobSize>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s is not text, as a .txt, .yaml or .json job file is: %w", path, text.ErrNUL)
	}
	// Bytes that are not UTF-8 can only belong to a comment, in some legacy encoding.
	source := plainSpace.Replace(strings.ToValidUTF8(string(data), "\uFFFD"))
	r := &jobReader{path: path}
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".json":
		r.readJSON(source)
	case extension == ".yaml", extension == ".yml", extension != ".txt" && jobsKey.MatchString(source):
		r.readYAML(source)
	default:
		r.readText(source)
	}
	if r.err != nil {
		return nil, r.err
	}
	if len(r.Passes) == 0 {
		problem := path + ": no counters: a text file needs a line such as 'pmc: SQ_WAVES', " +
			"and a YAML or JSON job the key spm or pmc"
		return nil, errors.New(strings.Join(append([]string{problem}, r.Notes...), "\n"))
	}
	return &r.Job, nil
}

func (r *jobReader) readText(source string) {
	for i, line := range strings.Split(source, "\n") {
		line, _, _ = strings.Cut(line, "#")
		key, value, _ := strings.Cut(line, ":")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "":
		case "pmc", "spm":
			r.addPass(r.words(value, i+1))
		case "gpu", "range", "kernel": // rocprof-compute writes them empty
			if strings.TrimSpace(value) == "" {
				continue
			}
			fallthrough
		default:
			r.notef(i+1, "skipped %.40q: only lines that begin with 'pmc:' count", strings.TrimSpace(line))
		}
	}
}

// words returns the names in some text on a line.
func (r *jobReader) words(list string, line int) (names []Name) {
	for _, word := range splitWords(list) {
		if !r.count(line) {
			break
		}
		names = append(names, Name{Text: word, Where: r.where(line)})
	}
	return names
}

func (r *jobReader) addPass(pass []Name) {
	if len(pass) > 0 {
		r.Passes = append(r.Passes, pass)
	}
}

func (r *jobReader) where(line int) string { return fmt.Sprintf("%s:%d", r.path, line) }

func (r *jobReader) failf(line int, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %w", r.where(line), fmt.Errorf(format, args...))
	}
}

func (r *jobReader) notef(line int, format string, args ...any) {
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, r.where(line)+": "+fmt.Sprintf(format, args...))
	} else if len(r.Notes) == maxNotes {
		r.Notes = append(r.Notes, r.where(line)+": further notes are left out")
	}
}

// count notes one more item, and reports whether the file is still within its limits and free of errors.
func (r *jobReader) count(line int) bool {
	r.items++
	if r.items > maxJobItems {
		r.failf(line, "the file has more than %d keys and names", maxJobItems)
	}
	return r.err == nil
}
