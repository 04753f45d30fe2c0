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
	// Registration fails only for an unknown or repeated flag, which Var has just excluded.
	_ = c.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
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

// printJSON writes v indented, for people and for jq.
func printJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
