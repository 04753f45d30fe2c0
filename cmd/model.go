package cmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/plan"
)

// modelFlag adds --gpu. note is appended to its help.
func modelFlag(c *cobra.Command, model *string, note string) {
	c.Flags().StringVar(model, "gpu", "",
		"`model`: a product (mi300x), a partition (mi300x-cpx) or a target (gfx942)"+note)
	complete(c, "gpu", counters.Models()...)
}

// completionModel returns the product that a half-typed command line is about.
func completionModel(c *cobra.Command) counters.Product {
	gpu, _ := c.Flags().GetString("gpu")
	simulated, _ := c.Flags().GetString("simulate")
	model, _, _ := strings.Cut(cmp.Or(gpu, simulated), ":")
	p, err := counters.Lookup(model)
	if err != nil {
		p, _ = host.LocalModel()
	}
	return p
}

// completeCounters completes the last name of a comma-separated list.
func completeCounters(c *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	product := completionModel(c)
	for _, counter := range product.Counters() {
		names = appendCompletion(names, typed, counter.Name, counter.Description)
	}
	if c.Flags().Lookup("metric") != nil { // a command that can define metrics takes their names too
		for _, m := range plan.Metrics(product) {
			names = appendCompletion(names, typed, m.Name, m.Title)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// appendCompletion offers a name if it begins with the last item of the list that has been typed so far.
func appendCompletion(names []cobra.Completion, typed, name, description string) []cobra.Completion {
	last := strings.LastIndexByte(typed, ',') + 1
	if !strings.HasPrefix(strings.ToUpper(name), strings.ToUpper(typed[last:])) {
		return names
	}
	return append(names, cobra.CompletionWithDesc(typed[:last]+name, description))
}
