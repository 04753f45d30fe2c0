package host

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestCurrent(t *testing.T) {
	const step = "SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_NTASKS=2 "
	for env, want := range map[string]string{
		"": "false 0 1",
		"SLURM_PROCID=3 SLURM_NTASKS=8 SLURM_JOB_ID=7": "true 3 8",
		"SLURM_PROCID=3 PMI_RANK=1":                    "true 3 4",
		"PMI_RANK=1 PMI_SIZE=2":                        "true 1 2",
		"SLURM_PROCID=0 SLURM_NTASKS=1 " +
			"OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_LOCAL_RANK=1": "true 5 6",

		"RANK=3":                                              "false 0 1",
		"RANK=3 WORLD_SIZE=8":                                 "true 3 8",
		"HOROVOD_RANK=1 HOROVOD_SIZE=4":                       "true 1 4",
		"SLURM_PROCID=0 FLUX_TASK_RANK=2":                     "true 2 3",
		step + "RANK=0 WORLD_SIZE=1":                          "true 1 2",
		step + "RANK=9 WORLD_SIZE=16":                         "true 9 16",
		step + "RANK=0 WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none": "true 0 2",
	} {
		t.Run(env, func(t *testing.T) {
			for _, pair := range strings.Fields(env) {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			if j := CurrentJob(); fmt.Sprint(j.Launched, j.Rank, j.Size) != want {
				t.Errorf("got %+v, want %s", j, want)
			}
		})
	}
}

func TestIn(t *testing.T) {
	for list, want := range map[string]string{
		"": "true <nil>", "ALL": "true <nil>", "0, 4-7": "true <nil>",
		"0-4,6": "false <nil>", "7-4": "not a rank", "5,x": "not a rank",
	} {
		if got := fmt.Sprint(Job{Rank: 5}.In(list)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", list, got)
		}
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "881")
	t.Setenv("SCRATCH", "/scratch/%pid%")
	n := Names{Job{Rank: 3, Size: 8}, []string{"./bin/app", "../../x y", "$(z)"},
		time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
	for template, want := range map[string]string{
		"prof/%job%/%rank%_%size%.spm": "prof/881/3_8.spm",
		"%j_%r-%s.spm":                 "881_3-8.spm",
		"%rank%%nid%%p":                fmt.Sprint("33", os.Getpid()),
		"%env{SCRATCH}%/a":             "/scratch/%pid%/a",
		"%tag%-%arg1%-%launch_date%":   "app-x_y-2026-01-02",
		"%argt%":                       "app_.._.._x_y__z_",
		"50%%-100%.spm":                "50%-100%.spm",
		"%hostnme%":                    "not a template key",
		"%arg9%":                       "not a template key",
		"%env{ROCSPM_UNSET}%":          "not set",
	} {
		got, err := n.Expand(template)
		if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestHasExtension(t *testing.T) {
	for template, want := range map[string]bool{
		"out": false, "%hostname%": false, "out.%rank%": false, "out.%h": false, "a.v2-%env{X}%": false,
		"out.3": false, "a.b/out": false, "out.%rank%.spm": true, "%rank%.txt": true, "out.h5": true,
	} {
		if HasExtension(template) != want {
			t.Errorf("%s: want %v", template, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("%argv%%arg1%%%%h_", "../x")
	f.Fuzz(func(t *testing.T, template, arg string) {
		got, _ := Names{Command: []string{arg, arg}}.Expand(template)
		if !strings.Contains(template, "%env") && !strings.Contains(template, "%cwd") &&
			strings.Count(got, "/") != strings.Count(template, "/") {
			t.Errorf("%q with %q changed folders: %q", template, arg, got)
		}
	})
}
