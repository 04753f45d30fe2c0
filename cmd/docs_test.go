package cmd

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/testenv"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```$")
	inlineCode  = regexp.MustCompile("`[^`]+`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// notInAnchor matches the characters that GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

	// invocation matches a command and its arguments, up to the end of the line, a comment or a shell operator.
	invocation = regexp.MustCompile("(?m)(?:\\brocspm |go run \\. |^`)([a-z][a-z-]*)" +
		"((?: +(?:'[^'\n]*'|[^\\s#|;&`']+))*)")
	flagWord = regexp.MustCompile(`^(?:--([a-z][\w-]*)|-([a-zA-Z]))(?:=|$)`)
)

// manualPages returns the text of each page of the manual, by its path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	root := testenv.Root()
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md")) // the pattern is well formed
	if len(paths) == 0 {
		t.Fatal("docs has no pages")
	}
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(root, "README.md"), filepath.Join(root, "CHANGELOG.md")) {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(content)
	}
	return pages
}

// brokenLinks returns the relative links of a page that lead to no file, or to no heading.
func brokenLinks(path string, pages map[string]string) (broken []string) {
	for _, match := range link.FindAllStringSubmatch(fencedCode.ReplaceAllString(pages[path], ""), -1) {
		if strings.Contains(match[1], "://") {
			continue
		}
		file, anchor, _ := strings.Cut(match[1], "#")
		target := path
		if file != "" {
			target = filepath.Join(filepath.Dir(path), file)
		}
		if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
			broken = append(broken, match[1])
		}
	}
	return broken
}

func anchors(page string) (all []string) {
	for _, match := range headingLine.FindAllStringSubmatch(fencedCode.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

// documentedFlags returns the flags that a page gives to rocspm's commands, as in "record --force", divided by
// whether the command has them. It reads whole command lines, and inline code such as `report --gaps`.
func documentedFlags(page string) (known, unknown []string) {
	byName := map[string]*cobra.Command{}
	for _, c := range newRoot().Commands() {
		c.InitDefaultHelpFlag()
		byName[c.Name()] = c
	}
	page = strings.ReplaceAll(page, "\\\n", " ")
	inline := inlineCode.FindAllString(fencedCode.ReplaceAllString(page, ""), -1)
	for _, match := range invocation.FindAllStringSubmatch(page+"\n"+strings.Join(inline, "\n"), -1) {
		c := byName[match[1]]
		if c == nil {
			continue
		}
		arguments, _, _ := strings.Cut(match[2], " -- ") // the rest is the application's
		for word := range strings.FieldsSeq(arguments) {
			switch name := flagWord.FindStringSubmatch(word); {
			case name == nil:
			case c.Flags().Lookup(name[1]) != nil || c.Flags().ShorthandLookup(name[2]) != nil:
				known = append(known, c.Name()+" "+word)
			default:
				unknown = append(unknown, c.Name()+" "+word)
			}
		}
	}
	return known, unknown
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manualPages(t)
	for path := range pages {
		if broken := brokenLinks(path, pages); broken != nil {
			t.Errorf("%s has links that lead nowhere: %q", filepath.Base(path), broken)
		}
	}
}

func TestTheManualsFlagsExist(t *testing.T) {
	for path, page := range manualPages(t) {
		known, unknown := documentedFlags(page)
		if unknown != nil {
			t.Errorf("%s gives flags that do not exist: %q", filepath.Base(path), unknown)
		}
		if filepath.Base(path) == "README.md" && !slices.Contains(known, "record --simulate") {
			t.Errorf("the README's first command was not checked, but only %q", known)
		}
	}
}

func TestMistakesInAPageAreFound(t *testing.T) {
	path := filepath.Join(testenv.Root(), "README.md")
	const page = "## `top` and the report's JSON\n" +
		"[a](#top-and-the-reports-json) [b](#top) [c](docs/none.md) [d](go.mod) [e](https://example.com/#x)\n\n" +
		"    rocspm record --fast -o 'a|b' \\\n  -Z -- ./app --its-own\n" +
		"    rocspm top --refresh=1s | grep -c x\n\n" +
		"Use `report --gaps --holes`, not `ls --all`.\n"
	broken := brokenLinks(path, map[string]string{path: page})
	if want := []string{"#top", "docs/none.md"}; !slices.Equal(broken, want) {
		t.Errorf("broken links are %q, want %q", broken, want)
	}
	_, unknown := documentedFlags(page)
	if want := []string{"record --fast", "record -Z", "report --holes"}; !slices.Equal(unknown, want) {
		t.Errorf("unknown flags are %q, want %q", unknown, want)
	}
}
