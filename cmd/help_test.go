package cmd

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryFlagIsUnderOneHeading(t *testing.T) {
	for _, c := range newRoot().Commands() {
		help := groupedFlags(c)
		if _, rest, found := strings.Cut(help, "Other flags:"); found {
			t.Errorf("%s has flags that help.go does not place:%s", c.Name(), rest)
		}
		c.LocalFlags().VisitAll(func(f *pflag.Flag) {
			listed := strings.Count(help, "\n      --"+f.Name+" ") +
				strings.Count(help, "\n  -"+f.Shorthand+", --"+f.Name+" ")
			if listed != 1 && !f.Hidden {
				t.Errorf("%s lists --%s %d times", c.Name(), f.Name, listed)
			}
		})
	}
}
