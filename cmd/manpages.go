//go:build manpages

package cmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/rocspm/rocspm/internal/capture"
)

// The build tag keeps the generator and its Markdown parser out of the shipped program:
//
//	go run -tags manpages . manpages FOLDER
func init() { commands = append(commands, newManPages) }

func newManPages() *cobra.Command {
	return &cobra.Command{
		Use:    "manpages FOLDER",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			root := c.Root()
			root.DisableAutoGenTag = true
			root.InitDefaultVersionFlag()
			toMarkdown(root)
			header := &doc.GenManHeader{Source: "rocspm " + capture.Version(), Manual: "rocspm manual"}
			return doc.GenManTree(root, header, args[0])
		},
	}
}

var escapeMarkdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "`", "\\`", "[", `\[`)

// toMarkdown keeps help texts as they are when the generator reads them as Markdown.
func toMarkdown(c *cobra.Command) {
	lines := strings.Split(c.Long, "\n")
	for i, line := range lines {
		lines[i] = escapeMarkdown.Replace(line)
		if strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "\t") {
			lines[i] = "    " + line // a table or an example, kept as it is laid out
		}
	}
	c.Long = strings.Join(lines, "\n")
	c.Flags().VisitAll(func(f *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(f)
		if values := f.Value.Type(); strings.Contains(values, "|") {
			usage += ": " + strings.ReplaceAll(values, "|", ", ")
		}
		f.Usage = escapeMarkdown.Replace(usage)
	})
	for _, sub := range c.Commands() {
		toMarkdown(sub)
	}
}
