"""The in-app library, which names this process's kernels and ranges to a recorder."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import os
import sys
import threading
import time
from collections.abc import Callable

from ._program import Error, call, read_json

_lock = threading.Lock()
_loaded: ctypes.CDLL | None = None

# Recent releases of these bring a rocprofiler-sdk tool, beside which the runtime skips our library unless told not to.
_FRAMEWORKS = ("torch", "jax", "tensorflow")


def preloaded() -> bool:
    """Report whether 'rocspm record' has started this process."""
    return "ROCSPM_CHANNEL" in os.environ and "librocspm-trace.so" in os.environ.get("LD_PRELOAD", "")


def loaded() -> ctypes.CDLL | None:
    return _loaded


def load() -> ctypes.CDLL:
    """Load the library, if that has not been done. Until a recording begins, it connects to nothing."""
    global _loaded
    with _lock:
        if _loaded is not None:
            return _loaded
        if preloaded():
            _loaded = ctypes.CDLL(None)
            return _loaded
        try:
            # In the global scope, it also gets the ROCTx calls of libraries that are loaded later.
            library = ctypes.CDLL(call(["python", "library"], read_json), ctypes.RTLD_GLOBAL)
            library.rocspm_has_runtime.restype = library.rocspm_attach.restype = ctypes.c_bool
            library.rocspm_kernels_launched.restype = library.rocspm_kernels_finished.restype = ctypes.c_uint64
            library.rocspm_expect_recorders()
        except (OSError, AttributeError) as error:
            raise Error(f"cannot load the in-app library: {error}") from None
        _loaded = library
        return library


def load_if_there_is_a_gpu() -> None:
    """Be in place before the ROCm runtime starts. Any failure is left for record to report."""
    has_gpu = os.path.exists("/dev/kfd") or "ROCSPM_SYSFS" in os.environ
    if not preloaded() and (not has_gpu or os.environ.get("ROCSPM_NO_TRACE")):
        return
    with contextlib.suppress(Exception):
        load()
        if any(name in sys.modules or importlib.util.find_spec(name) for name in _FRAMEWORKS):
            os.environ.setdefault("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1")


def runtime_has_started() -> bool:
    """Report whether this process has started the ROCm runtime, without loading or starting one."""
    with open("/proc/self/maps", "rb") as maps:
        paths = {os.fsdecode(line.split(maxsplit=5)[-1].strip()) for line in maps if b"libhsa-runtime64" in line}
    for path in paths:
        with contextlib.suppress(OSError, AttributeError):
            major_version = 0  # HSA_SYSTEM_INFO_VERSION_MAJOR
            runtime = ctypes.CDLL(path, os.RTLD_NOLOAD)
            if runtime.hsa_system_get_info(major_version, ctypes.byref(ctypes.c_uint64())) == 0:
                return True
    return False


def await_kernels(library: ctypes.CDLL, seconds: float, wanted: Callable[[], bool]) -> None:
    """Wait until the kernels that have been launched so far are done, for a limited time and while that is wanted."""
    launched, deadline = library.rocspm_kernels_launched(), time.monotonic() + seconds
    while library.rocspm_kernels_finished() < launched and time.monotonic() < deadline and wanted():
        time.sleep(0.001)
