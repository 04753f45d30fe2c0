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
	// OK means that nothing is wrong.
	OK Status = "ok"
	// Warn means that recording works, but with some limitation.
	Warn Status = "warn"
	// Fail means that recording does not work, or that its results cannot be trusted.
	Fail Status = "FAIL"
	// Unsettled means that the check could not be made.
	Unsettled Status = "unsettled"
)

// Finding is the outcome of one check. Unless it is OK, the detail includes the cure.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// FoundIn says where the search for AMD's runtime found it. Only that check sets it.
	FoundIn string `json:"found_in,omitempty"`
	// Comparison is set by the checks that have a known answer.
	*Comparison
}

func newFinding(check string, status Status, format string, args ...any) Finding {
	return Finding{Check: check, Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Examine checks the machine. It programs no GPU.
func Examine(o host.Options) []Finding {
	if o.Simulate != "" {
		if _, _, err := o.Select(); err != nil {
			return []Finding{checkGPUs(nil, err)}
		}
		unchecked := newFinding("machine", Unsettled, "simulated, so its driver and runtime are not checked")
		return []Finding{unchecked, compiler()}
	}
	gpus, _, unusable := o.Select()
	all, _ := o.List()
	return append([]Finding{checkGPUs(gpus, unusable), checkDriverVersion(), checkPermissions(all)},
		append(checkRuntime(), checkProfilerLock(gpus), checkVirtualization(all), compiler())...)
}

func checkGPUs(gpus []host.GPU, unusable error) Finding {
	if unusable != nil {
		return newFinding("gpus", Fail, "%v", unusable)
	}
	var names []string
	for _, g := range gpus {
		names = append(names, g.String())
	}
	return newFinding("gpus", OK, "%s", strings.Join(names, ", "))
}

func checkDriverVersion() Finding {
	const check, cure = "driver version", "install AMD's amdgpu-dkms " + kfd.MinDriverVersion + " or later"
	switch version, err := kfd.DriverVersion(); {
	case errors.Is(err, fs.ErrNotExist):
		return newFinding(check, Warn, "none is given: amdgpu is not loaded, or is the kernel's own, "+
			"which may have no SPM; %s", cure)
	case err != nil:
		return newFinding(check, Warn, "%v; %s", err, cure)
	case kfd.DriverTooOld(version):
		return newFinding(check, Fail, "%s is too old for SPM; %s", version, cure)
	default:
		return newFinding(check, OK, "%s", version)
	}
}

func checkPermissions(gpus []host.GPU) Finding {
	const check = "device permissions"
	driver, err := kfd.Open()
	if err != nil {
		return newFinding(check, Fail, "%v", err)
	}
	defer driver.Close()
	// The driver lists only GPUs that the cgroup allows, so a render node can fail only by its mode.
	for _, g := range gpus {
		if err := g.Access(); err != nil {
			return newFinding(check, Fail, "%v", err)
		}
	}
	return newFinding(check, OK, "/dev/kfd and the render nodes can be opened")
}

func checkRuntime() []Finding {
	library, err := rocm.Probe()
	loaded := Finding{Check: "runtime", Status: OK, Detail: library.Path, FoundIn: library.Place}
	switch {
	case err == nil:
		return []Finding{loaded, newFinding("SPM symbols", OK, "%s", strings.Join(library.SPM, ", "))}
	case errors.Is(err, rocm.ErrNoSPM):
		return []Finding{loaded, newFinding("SPM symbols", Fail, "%v", err)}
	}
	return []Finding{
		newFinding("runtime", Fail, "%v", err), newFinding("SPM symbols", Unsettled, "install the runtime first"),
	}
}

// checkProfilerLock takes the driver's profiler lock and releases it. That is the only reliable test, because a
// capability may apply only within a user namespace, and the driver may lack the call.
func checkProfilerLock(gpus []host.GPU) Finding {
	const check = "profiler lock"
	if len(gpus) == 0 {
		return newFinding(check, Unsettled, "there is no GPU to try it on")
	}
	// Unlocking switches counting off in all queues, so a recording in progress must be left alone.
	held, err := host.ClaimGPUs(gpus[:1], host.Job{}, "")
	if err != nil {
		return newFinding(check, Unsettled, "%v", err)
	}
	defer held.Release()
	var device spm.Device
	if device, err = gpus[0].Open(); err != nil {
		return newFinding(check, Unsettled, "%v", err)
	}
	defer device.Close()
	switch err := device.EnableCounting(); {
	case err == nil:
		return newFinding(check, OK, "it can be taken, so every process on the GPU will be counted")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, errors.ErrUnsupported):
		return newFinding(check, Warn, "only commands that rocspm starts, with its library, will be counted: %v", err)
	default:
		return newFinding(check, Fail, "record will be refused: %v", err)
	}
}

func checkVirtualization(gpus []host.GPU) Finding {
	const check = "virtualization"
	if len(gpus) == 0 {
		return newFinding(check, Unsettled, "there is no GPU to ask")
	}
	finding := newFinding(check, OK, "no GPU is an SR-IOV virtual function")
	for _, g := range gpus {
		if caveat := g.Caveat(); caveat != "" {
			finding = newFinding(check, Warn, "%s", caveat)
		} else if g.Virtual() {
			return newFinding(check, Fail, "%v is an SR-IOV virtual function, on which AMD refuses SPM; "+
				"use bare metal, or pass the whole GPU through", g)
		}
	}
	return finding
}

func compiler() Finding {
	library, err := inapp.Library()
	if err != nil {
		return newFinding("compiler", Warn, "kernels and markers will be missing: %v", err)
	}
	return newFinding("compiler", OK, "the in-app library is built: %s", library)
}
