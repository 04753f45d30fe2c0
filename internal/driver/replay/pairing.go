package replay

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/ingest/trace"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

var (
	// kernelTraceName and markerTraceName match the files of a folder that each flag takes.
	kernelTraceName = regexp.MustCompile(`(?i)(\.json|\.db|(kernel|memory_copy)_trace\.csv)(\.gz)?$`)
	markerTraceName = regexp.MustCompile(`(?i)(\.json|\.db|(marker|hip)_api_trace\.csv)(\.gz)?$`)
	// rankInName finds the rank in a path such as "traces/rank_3.json".
	rankInName = regexp.MustCompile(`(?i)(?:^|[^a-z])rank[-_]?(\d+)`)
)

// traceFile is a trace that has yet to be given to a recording.
type traceFile struct {
	path string
	// markers says that it was given to --marker-trace, and inFolder that only its folder was named.
	markers, inFolder bool
}

// suitor is a recording that a trace may go with.
type suitor struct {
	*Recording
	whole  *capture.Summary
	traces ingest.Traces
	// agents has every --agent. Those of the recording's own traces go into traces.
	agents map[trace.Agent]int
}

// pair gives each recording the traces that were made with it, if there is any choice: that is, if there are several
// recordings, or a folder of traces.
func (c *Console) pair(ctx context.Context, all Recordings, e *Events) error {
	notes, err := all.pair(ctx, e)
	c.tell(notes)
	return err
}

func (all Recordings) pair(ctx context.Context, e *Events) (notes []string, err error) {
	files, err := e.files()
	if err != nil || len(files) == 0 || len(all) == 1 && !e.namesFolder() {
		return nil, err
	}
	suitors := make([]*suitor, len(all))
	for i, r := range all {
		if suitors[i], err = newSuitor(ctx, r, e); err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		note, err := f.assign(ctx, suitors)
		if err != nil {
			return nil, err
		} else if note != "" {
			notes = append(notes, note)
		}
	}
	for agent := range suitors[0].agents {
		if !slices.ContainsFunc(suitors, func(s *suitor) bool { _, used := s.traces.Agents[agent]; return used }) {
			return notes, fmt.Errorf("--agent names %s, which no kernel trace has", agent)
		}
	}
	var bare []string
	for _, s := range suitors {
		if s.imported = new(importing(s.traces)); s.traces.Empty() {
			bare = append(bare, s.name())
		}
	}
	if len(bare) == len(all) {
		return nil, fmt.Errorf("none of the traces goes with a capture:\n  %s", strings.Join(notes, "\n  "))
	} else if len(bare) > 0 {
		notes = append(notes, fmt.Sprintf("No trace goes with %s.", few(bare)))
	}
	return notes, nil
}

func newSuitor(ctx context.Context, r *Recording, e *Events) (*suitor, error) {
	src, err := r.open()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	s := &suitor{Recording: r, traces: ingest.Traces{Agents: map[trace.Agent]int{}}}
	s.agents, _ = parseAgents(e.Agents) // Events.options has accepted them
	s.whole, err = capture.Copy(ctx, capture.Discard, src, nil)
	return s, capture.UnlessDamage(err)
}

// importing returns the events of some traces.
func importing(t ingest.Traces) events.Imported {
	return events.Imported{Kernels: len(t.Kernels) > 0, Markers: len(t.Markers) > 0, Read: t.Read}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (e *Events) namesFolder() bool {
	return slices.ContainsFunc(slices.Concat(e.KernelTraces, e.MarkerTraces), isFolder)
}

// chooseTraces takes from a folder those of the one capture that is converted to files.
func (c *Convert) chooseTraces() error {
	if !c.Events.namesFolder() || ingest.IsStream(c.Inputs[0]) {
		return nil
	}
	ctx, stop := c.UntilSignal()
	defer stop()
	recordings, err := OpenRecordings(ctx, c.Inputs, nil)
	if err != nil {
		return err
	}
	defer recordings.Close()
	err = c.pair(ctx, recordings, &c.Events)
	c.Write.Events = recordings[0].request(c.Write.Events)
	return err
}

// files lists the traces, with those in a folder, at any depth, in the folder's place.
func (e *Events) files() (files []traceFile, _ error) {
	for i, path := range slices.Concat(e.KernelTraces, e.MarkerTraces) {
		markers, name, before := i >= len(e.KernelTraces), kernelTraceName, len(files)
		if !isFolder(path) {
			files = append(files, traceFile{path: path, markers: markers})
			continue
		}
		if markers {
			name = markerTraceName
		}
		err := fs.WalkDir(os.DirFS(path), ".", func(below string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && name.MatchString(below) {
				files = append(files, traceFile{filepath.Join(path, below), markers, true})
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("cannot list the traces in %s: %w", path, err)
		} else if len(files) == before {
			return nil, fmt.Errorf("the folder %s holds no trace: no .json or .db file, and none of rocprofv3's "+
				"CSV files of that kind. Name the files themselves", path)
		}
	}
	return files, nil
}

// paths returns every file that may be read, so that no output takes the place of one.
func (e *Events) paths() (paths []string) {
	files, _ := e.files() // pair reports an error
	for _, f := range files {
		paths = append(paths, f.path)
	}
	return paths
}

// assign adds the file to its recording's traces. A folder may also hold other files, and the traces of other runs:
// those are left out, with a note.
func (f traceFile) assign(ctx context.Context, all []*suitor) (note string, err error) {
	if ingest.IsStream(f.path) {
		return "", usage.Errorf("%s can be read only once, and a trace is read twice to find its capture: "+
			"save it as a file", f.path)
	}
	origin, err := ingest.OriginOf(ctx, f.path)
	var suitors []*suitor
	switch {
	case err != nil:
	case f.inFolder && !f.markers && len(origin.Agents) == 0 && !strings.Contains(f.path, "memory_copy"):
		return f.path + " holds no kernels, and is left out.", nil
	default:
		suitors, err = f.narrow(origin, all)
	}
	switch {
	case err != nil && f.inFolder && ctx.Err() == nil:
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return "Left out: " + cause + ".", nil
	case err != nil:
		return "", err
	case len(suitors) > 1:
		return "", fmt.Errorf("cannot tell which capture %s goes with: its host, rank, time and GPU fit %s alike. "+
			"Put the capture's name or its host's in the trace's path, as in %s/%s",
			f.path, few(namesOf(suitors)), suitors[0].stem(), filepath.Base(f.path))
	case f.markers:
		suitors[0].traces.Markers = append(suitors[0].traces.Markers, f.path)
	default:
		suitors[0].traces.Kernels = append(suitors[0].traces.Kernels, f.path)
		for _, agent := range origin.Agents {
			if gpu, given := suitors[0].agents[agent]; given {
				suitors[0].traces.Agents[agent] = gpu
			}
		}
	}
	return "", nil
}

// narrow returns the recordings that a trace fits best. Another time or another host rules one out. The rest of the
// evidence only chooses among those that are left, since one recorder may serve many ranks, and a process that sees
// a single GPU calls it GPU 0.
func (f traceFile) narrow(o *trace.Origin, all []*suitor) ([]*suitor, error) {
	left := keep(all, func(s *suitor) bool { return o.During(s.header, s.whole) })
	if len(left) == 0 {
		return nil, fmt.Errorf("%s is from another run: it shares no time with %s\nMake them in one run, "+
			"with 'rocspm record --no-trace' around the traced program", f.path, few(namesOf(all)))
	}
	left = keep(left, func(s *suitor) bool {
		same, known := o.OnHost(s.header)
		return same || !known || len(s.agents) > 0
	})
	if len(left) == 0 {
		return nil, fmt.Errorf("%s was traced on host %.80q, and no capture of that time is of that host\n"+
			"If the host has two names, as with a container, say which GPU is which with --agent", f.path, o.Host)
	}
	rank := o.Rank
	if found := rankInName.FindAllStringSubmatch(f.path, -1); rank < 0 && found != nil {
		rank, _ = strconv.Atoi(found[len(found)-1][1]) // too large a number is no capture's rank
	}
	for _, fits := range []func(*suitor) bool{
		func(s *suitor) bool { same, _ := o.OnHost(s.header); return same },
		func(s *suitor) bool { return o.Rank >= 0 && s.header.Rank == o.Rank },
		func(s *suitor) bool { return hasWord(f.path, s.stem()) },
		func(s *suitor) bool { return hasWord(f.path, s.header.Host) },
		func(s *suitor) bool { return s.header.Rank == rank },
		func(s *suitor) bool { return o.OnGPU(s.header) },
	} {
		if fitting := keep(left, fits); len(fitting) > 0 {
			left = fitting
		}
	}
	if len(left) > 1 && o.Rank >= 0 && left[0].header.Rank != o.Rank && !o.OnGPU(left[0].header) {
		return nil, fmt.Errorf("%s is of rank %d, and no capture of that time has that rank or its GPU\n"+
			"Leave it out, or put its capture's name in its path", f.path, o.Rank)
	}
	return left, nil
}

func keep(all []*suitor, fits func(*suitor) bool) []*suitor {
	return slices.DeleteFunc(slices.Clone(all), func(s *suitor) bool { return !fits(s) })
}

// stem is the name of the recording's file, without its folder and extension.
func (s *suitor) stem() string {
	name := filepath.Base(s.parts[0].name)
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// hasWord reports whether a path has a word, with no letter or digit just before or after it.
func hasWord(path, word string) bool {
	if word == "" || !strings.Contains(path, word) {
		return false
	}
	found, _ := regexp.MatchString(`(^|[^\pL\pN])`+regexp.QuoteMeta(word)+`($|[^\pL\pN])`, path) // false if invalid
	return found
}

func namesOf(all []*suitor) (names []string) {
	for _, s := range all {
		names = append(names, s.name())
	}
	return names
}

// few lists the first of some captures, and counts the rest.
func few(names []string) string {
	const most = 3
	if len(names) > most+1 {
		names = append(names[:most:most], text.Plural(len(names)-most, "other capture"))
	}
	return text.List(names)
}
