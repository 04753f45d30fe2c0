package cmd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// rocprofAliases are rocprofv3's names for flags that rocspm has under its own.
var rocprofAliases = map[string]string{
	"spm":                 "events",
	"pmc":                 "events",
	"spm-sample-interval": "interval",
	"spm-gpu-index":       "device",
	"output-file":         "output",
	"profile-mpi-ranks":   "ranks",
	"selected-regions":    "paused",
}

// rocprofSwitches turn on what rocspm always does.
var rocprofSwitches = []string{"spm-beta-enabled", "spm-device-mode", "kernel-trace", "marker-trace"}

func (f *recordFlags) registerRocprof(flags *pflag.FlagSet) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(rocprofAliases[name], name))
	})
	flags.StringVar(&f.intervalUnit, "spm-sample-interval-unit", "sclk_cycles", "")
	flags.Lookup("spm-sample-interval-unit").Hidden = true
	for _, name := range rocprofSwitches {
		flag := flags.VarPF(ignored{}, name, "", "")
		flag.Hidden, flag.NoOptDefVal = true, "true"
	}
}

// ignored is a flag that takes any value and does nothing.
type ignored struct{}

func (ignored) String() string   { return "" }
func (ignored) Set(string) error { return nil }
func (ignored) Type() string     { return "bool" }

var (
	// listFlag matches the flags after which rocprofv3 takes several words.
	listFlag = regexp.MustCompile(`^(-e|--events|--spm|--pmc|--spm-gpu-index|-P|--collection-period)$`)
	// listWord matches a counter, an index or a period, which no command is likely to be called.
	listWord  = regexp.MustCompile(`^([A-Z]+_[\w\[\]:=,]+|[\d,]+|[\d.]+\w*:[\w.:]+)$`)
	truthWord = regexp.MustCompile(`^(?i:on|off|true|false|yes|no|0|1)$`)
)

func continuesList(word string, beforeDash bool) bool {
	return listWord.MatchString(word) || beforeDash && !strings.HasPrefix(word, "-") && !strings.Contains(word, "/")
}

// joinRocprofLists rewrites "--spm A B" as "--spm A,B", and "--spm-beta-enabled ON" with an equals
// sign, which is how pflag can take them. Before a "--", every word is known to be rocspm's.
func joinRocprofLists(args []string) []string {
	if len(args) == 0 || args[0] != "record" {
		return args
	}
	flags, dash := newRecord().Flags(), slices.Index(args, "--")
	joined := args[:1:1]
	i := 1
	for ; i < len(args) && args[i] != "--" && strings.HasPrefix(args[i], "-"); i++ {
		name := args[i]
		flag := flags.Lookup(strings.TrimPrefix(name, "--"))
		if len(name) == 2 {
			flag = flags.ShorthandLookup(name[1:])
		}
		switch {
		case flag == nil || i+1 == len(args):
			joined = append(joined, name)
		case flag.NoOptDefVal == "":
			i++
			value := args[i]
			for listFlag.MatchString(name) && i+1 < len(args) && continuesList(args[i+1], i+1 < dash) {
				i++
				value += "," + args[i]
			}
			joined = append(joined, name, value)
		case slices.Contains(rocprofSwitches, flag.Name) && truthWord.MatchString(args[i+1]) && i+2 < len(args):
			i++
			joined = append(joined, name+"="+args[i])
		default:
			joined = append(joined, name)
		}
	}
	return append(joined, args[i:]...)
}
