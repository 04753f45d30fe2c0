package cmd

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value   *string
	allowed []string
}

// choiceFlag adds a flag whose default is the first allowed word.
func choiceFlag(c *cobra.Command, value *string, name, usage string, allowed ...string) {
	*value = allowed[0]
	c.Flags().Var(choice{value, allowed}, name, usage)
	complete(c, name, allowed...)
}

// complete makes shell completion offer a fixed list of words for a flag.
func complete(c *cobra.Command, flag string, words ...string) {
	// This fails only for a flag that does not exist or has its words already.
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(s string) error {
	s = strings.ToLower(s)
	if !slices.Contains(c.allowed, s) {
		return usagef("use one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = s
	return nil
}

// show prints a driver's result, as JSON if that is the format and otherwise with the result's Print method.
func show(c *cobra.Command, format string, result interface{ Print(io.Writer) error }) error {
	if format == "json" {
		return printJSON(c.OutOrStdout(), result)
	}
	return result.Print(c.OutOrStdout())
}

// printJSON writes v indented, for people and for jq.
func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
