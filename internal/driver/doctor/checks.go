// Package doctor finds out whether a machine can record, and whether what rocspm assumes about the
// hardware holds on it.
package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/gpu/kfd"
	"github.com/rocspm/rocspm/internal/gpu/rocm"
	"github.com/rocspm/rocspm/spm"
)

// Status is the outcome of a check.
type Status string

// The outcomes.
const (
	OK        Status = "ok"
	Warn      Status = "warn"      // recording works, with less
	Fail      Status = "FAIL"      // it does not, or cannot be trusted
	Unsettled Status = "unsettled" // the check could not be made
)

// Finding is the outcome of one check. Unless it is OK, the detail includes the cure.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	FoundIn string `json:"found_in,omitempty"` // the place that the runtime came from
}

func found(check string, status Status, format string, args ...any) Finding {
	return Finding{Check: check, Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Examine checks the machine. It programs no GPU.
func Examine(o host.Options) []Finding {
	if o.Simulate != "" {
		if _, _, err := o.Select(); err != nil {
			return []Finding{presence(nil, err)}
		}
		unchecked := found("machine", Unsettled, "simulated, so its driver and runtime are not checked")
		return []Finding{unchecked, compiler()}
	}
	gpus, _, unusable := o.Select()
	all, _ := o.List()
	return append([]Finding{presence(gpus, unusable), driverVersion(), permissions(all)},
		append(runtimeFindings(), profilerLock(gpus), virtualization(all), compiler())...)
}

func presence(gpus []host.GPU, unusable error) Finding {
	if unusable != nil {
		return found("gpus", Fail, "%v", unusable)
	}
	var names []string
	for _, g := range gpus {
		names = append(names, g.String())
	}
	return found("gpus", OK, "%s", strings.Join(names, ", "))
}

func driverVersion() Finding {
	const check, cure = "driver version", "install AMD's amdgpu-dkms " + kfd.MinDriverVersion + " or later"
	switch version, err := kfd.DriverVersion(); {
	case errors.Is(err, fs.ErrNotExist):
		return found(check, Warn, "none is given: amdgpu is not loaded, or is the kernel's own, "+
			"which may have no SPM; %s", cure)
	case err != nil:
		return found(check, Warn, "%v; %s", err, cure)
	case kfd.DriverTooOld(version):
		return found(check, Fail, "%s is too old for SPM; %s", version, cure)
	default:
		return found(check, OK, "%s", version)
	}
}

func permissions(gpus []host.GPU) Finding {
	const check = "device permissions"
	driver, err := kfd.Open()
	if err != nil {
		return found(check, Fail, "%v", err)
	}
	defer driver.Close()
	// The driver lists only GPUs that the cgroup allows, so a render node can fail only by its mode.
	for _, g := range gpus {
		if err := g.Access(); err != nil {
			return found(check, Fail, "%v", err)
		}
	}
	return found(check, OK, "/dev/kfd and the render nodes can be opened")
}

func runtimeFindings() []Finding {
	library, err := rocm.Probe()
	loaded := Finding{Check: "runtime", Status: OK, Detail: library.Path, FoundIn: library.Place}
	switch {
	case err == nil:
		return []Finding{loaded, found("SPM symbols", OK, "%s", strings.Join(library.SPM, ", "))}
	case errors.Is(err, rocm.ErrNoSPM):
		return []Finding{loaded, found("SPM symbols", Fail, "%v", err)}
	}
	return []Finding{found("runtime", Fail, "%v", err), found("SPM symbols", Unsettled, "install the runtime first")}
}

// profilerLock takes the lock and gives it back, which is the only sure test: a capability can be
// of a user namespace, and the driver can lack the call.
func profilerLock(gpus []host.GPU) Finding {
	const check = "profiler lock"
	if len(gpus) == 0 {
		return found(check, Unsettled, "there is no GPU to try it on")
	}
	// Unlocking switches counting off in all queues, so a recording in progress must be left alone.
	held, err := host.ClaimGPUs(gpus[:1], host.Job{}, "")
	if err != nil {
		return found(check, Unsettled, "%v", err)
	}
	defer held.Release()
	var device spm.Device
	if device, err = gpus[0].Open(); err != nil {
		return found(check, Unsettled, "%v", err)
	}
	defer device.Close()
	switch err := device.EnableCounting(); {
	case err == nil:
		return found(check, OK, "it can be taken, so every process on the GPU will be counted")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, errors.ErrUnsupported):
		return found(check, Warn, "only commands that rocspm starts, with its library, will be counted: %v", err)
	default:
		return found(check, Fail, "record will be refused: %v", err)
	}
}

func virtualization(gpus []host.GPU) Finding {
	const check = "virtualization"
	if len(gpus) == 0 {
		return found(check, Unsettled, "there is no GPU to ask")
	}
	finding := found(check, OK, "no GPU is an SR-IOV virtual function")
	for _, g := range gpus {
		if caveat := g.Caveat(); caveat != "" {
			finding = found(check, Warn, "%s", caveat)
		} else if g.Virtual() {
			return found(check, Fail, "%v is an SR-IOV virtual function, on which AMD refuses SPM; "+
				"use bare metal, or pass the whole GPU through", g)
		}
	}
	return finding
}

func compiler() Finding {
	library, err := inapp.Library()
	if err != nil {
		return found("compiler", Warn, "kernels and markers will be missing: %v", err)
	}
	return found("compiler", OK, "the in-app library is built: %s", library)
}
