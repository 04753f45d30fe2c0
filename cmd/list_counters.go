package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/plan"
)

type listFlags struct {
	gpu, format string
	blocks      []string
}

func newListCounters() *cobra.Command {
	var f listFlags
	c := &cobra.Command{
		Use:   "list-counters [PATTERN]",
		Short: "List what a GPU can sample",
		Long: `List the blocks, counters, metrics and presets of a GPU model. No GPU is needed.

PATTERN is part of a name (mfma), a wildcard (TCC_*_32B) or a regular expression
(hit|miss), in any letter case. If no name matches, descriptions are searched.`,
		Example: `  rocspm list-counters --gpu mi300x
  rocspm list-counters --gpu mi355x --block TCC rdreq`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(c *cobra.Command, args []string) error { return f.run(c, strings.Join(args, "")) },
	}
	modelFlag(c, &f.gpu, "; by default this machine's")
	c.Flags().StringSliceVar(&f.blocks, "block", nil, "only the counters of these `blocks`, such as SQ or TCC")
	choiceFlag(c, &f.format, "format", "what to print", "table", "json", "csv")
	return c
}

func (f *listFlags) run(c *cobra.Command, pattern string) error {
	product, err := f.product(c)
	if err != nil {
		return usagef("%w", err)
	}
	match, err := plan.Matcher(pattern)
	if err != nil {
		return usagef("cannot read the pattern %q: %w", pattern, err)
	}
	list := plan.NewCatalog(product)
	if len(f.blocks) > 0 {
		if err := list.KeepBlocks(f.blocks); err != nil {
			return usagef("%w", err)
		}
	}
	if pattern != "" {
		if err := list.Search(pattern, match); err != nil {
			return err
		}
	}
	switch f.format {
	case "json":
		return printJSON(c.OutOrStdout(), list)
	case "csv":
		return list.WriteCSV(c.OutOrStdout())
	}
	return list.WriteTables(c.OutOrStdout())
}

func (f *listFlags) product(c *cobra.Command) (counters.Product, error) {
	if c.Flags().Changed("gpu") {
		return counters.Lookup(f.gpu)
	}
	p, found := host.LocalModel()
	if !found {
		fmt.Fprintf(c.ErrOrStderr(),
			"No supported GPU was found, so this is the list for %s. Choose another with --gpu.\n", p.Name)
	}
	return p, nil
}
