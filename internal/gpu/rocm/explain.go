package rocm

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/rocspm/rocspm/internal/gpu/kfd"
)

const (
	cureDriver = "install AMD's amdgpu-dkms driver, version " + kfd.MinDriverVersion + " or later"
	cureBusy   = "wait for it to end, or find it with: sudo fuser -v /dev/kfd"
)

func explainInit(gpu kfd.GPU, err error) error {
	if denied := gpu.Access(); denied != nil {
		return denied
	}
	return fmt.Errorf("the ROCm runtime did not start (%w); "+
		"check that rocminfo works, and that ROCm is new enough for this GPU", err)
}

func explainAgent(err error) error {
	if !errors.Is(err, errNoAgent) {
		return fmt.Errorf("the ROCm runtime cannot say which GPU is which (%w); install a newer ROCm", err)
	}
	if list, set := os.LookupEnv("ROCR_VISIBLE_DEVICES"); set {
		return fmt.Errorf("%w: ROCR_VISIBLE_DEVICES=%q hides it; add it there, or unset the variable", err, list)
	}
	return fmt.Errorf("%w; check that rocminfo shows it, and that ROCm is new enough for it", err)
}

func explainLock(err error) error {
	switch {
	case errors.Is(err, errForgone):
		return err
	case errors.Is(err, syscall.EPERM):
		return fmt.Errorf("the driver's profiler lock needs CAP_PERFMON (%w); run as root, start the container with "+
			"--cap-add PERFMON, or grant it with: sudo setcap cap_perfmon+ep \"$(command -v rocspm)\"", err)
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("the GPU is busy: another profiler holds its lock (%w); %s", err, cureBusy)
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%w; %s", err, cureDriver)
	}
	return fmt.Errorf("taking the driver's profiler lock: %w", err)
}

func explainAcquire(err error) error {
	switch {
	case errors.Is(err, syscall.EBUSY):
		return fmt.Errorf("the GPU is busy: another profiler is using its SPM unit (%w); %s", err, cureBusy)
	case errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.ENOTTY), errors.Is(err, syscall.EOPNOTSUPP):
		driver := "the amdgpu driver"
		if version, err := kfd.DriverVersion(); err == nil {
			driver += " " + version
		}
		return fmt.Errorf("%s has no SPM support for this GPU (%w); %s", driver, err, cureDriver)
	}
	return fmt.Errorf("cannot claim the GPU's SPM unit (%w); see dmesg for what amdgpu says", err)
}
