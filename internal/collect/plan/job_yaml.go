package plan

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
)

// readJSON blanks any comments. What is left is YAML, which also forgives single quotes and bare keys.
func (r *jobReader) readJSON(source string) {
	if !jsonComment.MatchString(source) {
		r.readYAML(source)
		return
	}
	if strings.Count(source, "[")+strings.Count(source, "{") > maxJobItems { // hujson has no limit on depth
		r.failf(1, "the file has more than %d lists and objects", maxJobItems)
		return
	}
	standard, err := hujson.Standardize([]byte(source + "\n"))
	if err != nil {
		r.syntaxError(source, err)
		return
	}
	r.readYAML(string(standard))
}

func (r *jobReader) readYAML(source string) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for r.err == nil {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			r.syntaxError(source, err)
		default:
			r.tidyKeys(&document)
			r.jobs(document.Content[0], 0)
		}
	}
}

var (
	jsonComment = regexp.MustCompile(`/[/*]`)
	parserError = regexp.MustCompile(`(?s)^(?:yaml: |hujson: )?(?:line (\d+)(?:, column \d+)?: )?(.*)`)
)

func (r *jobReader) syntaxError(source string, err error) {
	parts := parserError.FindStringSubmatch(err.Error())
	number, _ := strconv.Atoi(parts[1]) // YAML gives none for the first line
	lines := strings.Split(source, "\n")
	number = min(max(number, 1), len(lines))
	cure := ""
	tabbed := strings.HasPrefix(strings.TrimLeft(lines[number-1], " "), "\t")
	if tabbed && strings.HasPrefix(parts[0], "yaml") && strings.Contains(parts[2], "character") {
		cure = "; indent YAML with spaces, not tabs"
	}
	r.failf(number, "bad syntax in or just after %.60q: %.200s%s", lines[number-1], parts[2], cure)
}

// tidyKeys spells every key in lower case with underscores, so that YAML's << sees "SPM" and "spm" as one.
// Each value takes the place of its key, which decoding drops.
func (r *jobReader) tidyKeys(n *yaml.Node) {
	if n.Kind == yaml.MappingNode && len(n.Content) > 2*maxJobItems { // decoding compares every key with every other
		r.failf(n.Line, "the file has more than %d keys and names", maxJobItems)
	}
	lines := map[string]int{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child.Value = strings.ReplaceAll(strings.ToLower(strings.Trim(child.Value, " -")), "-", "_")
			if earlier := lines[child.Value]; earlier > 0 {
				r.failf(child.Line, "%.40s was already given on line %d", child.Value, earlier)
			}
			lines[child.Value] = child.Line
			n.Content[i+1].Line, n.Content[i+1].Column = child.Line, child.Column
		}
		r.tidyKeys(child)
	}
}

// visit resolves an alias and enforces the limits. It returns nil for a null, and after an error.
func (r *jobReader) visit(n *yaml.Node, depth int) *yaml.Node {
	if depth > maxJobDepth {
		r.failf(n.Line, "nested more than %d deep", maxJobDepth)
	}
	if !r.count(n.Line) || n.ShortTag() == "!!null" {
		return nil
	}
	return cmp.Or(n.Alias, n)
}

// jobs reads a job, a list of them, or an object that holds either under "jobs".
func (r *jobReader) jobs(n *yaml.Node, depth int) {
	switch n := r.visit(n, depth); {
	case n == nil:
	case n.Kind == yaml.ScalarNode:
		r.failf(n.Line, "expected a job, as in 'jobs: [{spm: [SQ_WAVES]}]', and found %.40q", n.Value)
	case n.Kind == yaml.SequenceNode:
		for _, job := range n.Content {
			r.jobs(job, depth+1)
		}
	default:
		for _, s := range r.settings(n, depth+1) {
			if r.count(s.value.Line) {
				r.apply(s)
			}
		}
	}
}

// setting is one key of a job.
type setting struct {
	key   string
	value *yaml.Node
	depth int
}

// settings returns the keys of a mapping, with those that are merged into it, in the order of the file.
func (r *jobReader) settings(n *yaml.Node, depth int) (all []setting) {
	var values map[string]yaml.Node
	if err := n.Decode(&values); err != nil {
		r.failf(n.Line, "%.200s", strings.Join(strings.Fields(err.Error()), " "))
	}
	for key, value := range values {
		all = append(all, setting{key, &value, depth})
	}
	slices.SortFunc(all, func(a, b setting) int {
		return cmp.Or(a.value.Line-b.value.Line, a.value.Column-b.value.Column)
	})
	return all
}

// scalars returns a value, or the values of a list, leaving out nulls.
func (r *jobReader) scalars(s setting) (all []*yaml.Node) {
	switch n := r.visit(s.value, s.depth); {
	case n == nil:
	case n.Kind == yaml.ScalarNode:
		all = append(all, n)
	case n.Kind == yaml.MappingNode:
		r.failf(n.Line, "%s takes a value or a list of values, not keys (is there a space after a colon?)", s.key)
	default:
		for _, item := range n.Content {
			all = append(all, r.scalars(setting{s.key, item, s.depth + 1})...)
		}
	}
	return all
}

func (r *jobReader) names(s setting) (names []Name) {
	for _, value := range r.scalars(s) {
		names = append(names, r.words(value.Value, value.Line)...)
	}
	return names
}
