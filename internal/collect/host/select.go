package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Select returns the GPUs to work on, by index. Of those that were not named, the ones that
// cannot run SPM are passed over, with the reasons in skipped, as long as another can.
func (o Options) Select() (gpus []GPU, skipped []error, err error) {
	all, err := o.List()
	if err != nil {
		return nil, nil, err
	}
	var wanted []GPU
	if len(o.Devices) > 0 {
		wanted, err = named(all, o.Devices)
	} else {
		wanted, err = visible(all)
	}
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(wanted, func(a, b GPU) int { return cmp.Compare(a.Index, b.Index) })
	for _, g := range slices.CompactFunc(wanted, func(a, b GPU) bool { return a.Index == b.Index }) {
		if err := g.Usable(); err != nil {
			skipped = append(skipped, err)
		} else {
			gpus = append(gpus, g)
		}
	}
	if len(gpus) == 0 || len(skipped) > 0 && len(o.Devices) > 0 {
		return nil, nil, errors.Join(skipped...)
	}
	return gpus, skipped, nil
}

// One returns the GPU that was named, or else the first that Select would.
func (o Options) One() (GPU, error) {
	gpus, _, err := o.Select()
	if err != nil {
		return GPU{}, err
	}
	if len(gpus) > 1 && len(o.Devices) > 0 {
		return GPU{}, fmt.Errorf("--device names %d GPUs: this works on one at a time", len(gpus))
	}
	return gpus[0], nil
}

// named resolves the values of --device.
func named(all []GPU, names []string) ([]GPU, error) {
	var gpus []GPU
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		before := len(gpus)
		for _, g := range all {
			// The partitions of a board can share a UUID, which then names them all.
			uuid := strings.ToLower(g.UUID)
			if name != "" && slices.Contains([]string{
				"all", strconv.Itoa(g.Index), g.PCI, strings.TrimPrefix(g.PCI, "0000:"),
				uuid, strings.TrimPrefix(uuid, "gpu-"),
			}, name) {
				gpus = append(gpus, g)
			}
		}
		if len(gpus) == before {
			return nil, fmt.Errorf("no GPU %q: give an index from 0 to %d, a PCI address or a UUID, "+
				"as 'rocspm devices' lists them", name, len(all)-1)
		}
	}
	return gpus, nil
}

// visible returns the GPUs that a HIP application started from here would see. The runtime applies
// its variable first, and HIP's indices count within what is left.
func visible(gpus []GPU) ([]GPU, error) {
	hip := "HIP_VISIBLE_DEVICES"
	if _, set := os.LookupEnv(hip); !set {
		hip = "CUDA_VISIBLE_DEVICES"
	}
	for _, variable := range []string{"ROCR_VISIBLE_DEVICES", hip} {
		list, set := os.LookupEnv(variable)
		if !set {
			continue
		}
		before := len(gpus)
		gpus = filter(gpus, list)
		if len(gpus) == 0 {
			return nil, fmt.Errorf("%s=%q leaves the application none of %d GPUs: "+
				"correct it, or name a GPU with --device", variable, list, before)
		}
	}
	return gpus, nil
}

// filter reads a list of indices and UUIDs up to its first bad entry, as the runtimes do.
func filter(gpus []GPU, list string) []GPU {
	var kept []GPU
	for item := range strings.SplitSeq(list, ",") {
		item = strings.ToUpper(strings.TrimSpace(item))
		var matches []GPU
		for i, g := range gpus {
			index, err := strconv.Atoi(item)
			if err == nil && index == i || len(item) > len("GPU-") && strings.HasPrefix(strings.ToUpper(g.UUID), item) {
				matches = append(matches, g)
			}
		}
		if len(matches) != 1 {
			break
		}
		if !slices.ContainsFunc(kept, func(g GPU) bool { return g.Index == matches[0].Index }) {
			kept = append(kept, matches[0])
		}
	}
	return kept
}
