package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rocspm/rocspm/internal/textfile"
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
	Notes                []string // on what was passed over, each with its file and line
}

// ReadJob reads a text, YAML or JSON job file. Errors name the file and the line.
func ReadJob(path string) (*Job, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(textfile.NewReader(file), maxJobSize+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return parseJob(path, data)
}

// jobReader gathers a Job from one file.
type jobReader struct {
	Job
	path  string
	items int
}

// jobsKey tells YAML or JSON from the text format, in a file whose name does not.
var jobsKey = regexp.MustCompile(`(?im)^\s*(jobs\s*:|[{\[-])`)

func parseJob(path string, data []byte) (*Job, error) {
	switch {
	case len(data) > maxJobSize:
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a job file", path, maxJobSize>>20)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, fmt.Errorf("%s is not text: a job file is .txt, .yaml or .json", path)
	}
	// What is not UTF-8 can only be meant for a comment, in some legacy encoding.
	source := strings.ToValidUTF8(string(data), "\uFFFD")
	source = strings.ReplaceAll(source, "\u00A0", " ") // pasted from a web page
	r := &jobReader{path: path}
	var err error
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".json":
		err = r.readYAML(withoutComments(source))
	case extension == ".yaml", extension == ".yml", extension != ".txt" && jobsKey.MatchString(source):
		err = r.readYAML(source)
	default:
		err = r.readText(source)
	}
	if err != nil {
		return nil, err
	}
	if len(r.Passes) == 0 {
		problem := path + ": no counters: a text file needs a line such as 'pmc: SQ_WAVES', and a YAML or JSON job the key spm or pmc"
		return nil, errors.New(strings.Join(append([]string{problem}, r.Notes...), "\n"))
	}
	return &r.Job, nil
}

func (r *jobReader) readText(source string) error {
	for i, line := range strings.Split(source, "\n") {
		line, _, _ = strings.Cut(line, "#")
		key, value, _ := strings.Cut(line, ":")
		switch strings.ToLower(strings.TrimSpace(key)) {
		case "":
		case "pmc", "spm":
			var pass []Name
			for _, word := range Words(value) {
				if err := r.count(i + 1); err != nil {
					return err
				}
				pass = append(pass, Name{Text: word, Where: r.where(i + 1)})
			}
			r.addPass(pass)
		default:
			r.notef(i+1, "skipped %.40q: only lines that begin with 'pmc:' count", strings.TrimSpace(line))
		}
	}
	return nil
}

func (r *jobReader) addPass(pass []Name) {
	if len(pass) > 0 {
		r.Passes = append(r.Passes, pass)
	}
}

func (r *jobReader) where(line int) string { return fmt.Sprintf("%s:%d", r.path, line) }

func (r *jobReader) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s: %w", r.where(line), fmt.Errorf(format, args...))
}

func (r *jobReader) notef(line int, format string, args ...any) {
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, r.errorf(line, format, args...).Error())
	} else if len(r.Notes) == maxNotes {
		r.Notes = append(r.Notes, r.where(line)+": further notes are left out")
	}
}

func (r *jobReader) count(line int) error {
	if r.items++; r.items > maxJobItems {
		return r.errorf(line, "the file has more than %d keys and names", maxJobItems)
	}
	return nil
}

var jsonComment = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|//.*|(?s:/\*.*?\*/)`)

// withoutComments blanks the comments that people put in JSON, and keeps the lines where they are.
func withoutComments(source string) string {
	return jsonComment.ReplaceAllStringFunc(source, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
}
