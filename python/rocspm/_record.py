"""Recording a part of this process, and naming the parts of that."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import _library
from ._program import Error, Option, Process, Said, StrPath, flags, warn
from ._run import Run

# At the end of a block, kernels that are still queued are waited for this long. After an exception it is briefer.
_PATIENCE_SECONDS = 60
_HASTE_SECONDS = 0.2

_TOO_LATE = (
    "kernels cannot be named, because this process used the GPU before 'import rocspm' could load the in-app library. "
    "Restart the notebook's kernel or the script, and import rocspm first, without ROCSPM_NO_TRACE. "
    "Samples are recorded all the same, but without CAP_PERFMON they may not count this process's work."
)

_recording = threading.Lock()


@contextlib.contextmanager
def record(
    path: StrPath | None = None,
    *,
    output: StrPath | None = None,
    events: str | Sequence[str] | None = None,
    preset: str | Sequence[str] | None = None,
    device: int | str | Sequence[int | str] | None = None,
    simulate: str | None = None,
    force: bool = False,
    **options: Option,
) -> Iterator[Run]:
    """Record the GPUs while a block runs, and give the Run, which can be read once the block has ended.

    The capture is saved at path (or output), or else under a new name in the current folder. Any keyword is the flag
    of 'rocspm record' of that name, such as interval="10us". However the block ends, the GPUs are released and the
    capture is kept.
    """
    if _library.preloaded():
        raise Error("'rocspm record' is recording this process already: leave out either that or rocspm.record()")
    if path is not None and output is not None:
        raise TypeError("path and output both name the capture: give one of them")
    if (path := path or output) is not None:
        path = os.path.expanduser(path)
        if not path.lower().endswith(".spm"):
            raise Error(f"{path} cannot be read as a capture: end its name with .spm")
    if options.get("rotate"):
        raise Error("a block is recorded into one capture: to rotate files, run 'rocspm record --rotate'")
    words = flags(
        output=path, events=events, preset=preset, device=device, simulate=simulate, force=force or None, **options
    )
    if not _recording.acquire(blocking=False):
        raise Error("this process is being recorded already: use rocspm.range to name the parts of a recording")
    try:
        library = None if options.get("no_trace") else _library_for(real=simulate is None)
        with _recorder(words, library) as run:
            yield run
    finally:
        _recording.release()


def _library_for(*, real: bool) -> ctypes.CDLL | None:
    """Load the library, and warn if it cannot do its work."""
    try:
        library = _library.load()
    except Error as error:
        warn(f"kernels and ranges will be missing: {error}")
        return None
    if real and not library.rocspm_has_runtime() and _library.runtime_has_started():
        warn(_TOO_LATE)
    return library


@contextlib.contextmanager
def _recorder(words: list[str], library: ctypes.CDLL | None) -> Iterator[Run]:
    """Run a recorder, whose command is a stand-in that ends when we ask it to, or when we die."""
    pid, folder, run, failed = os.getpid(), Path.cwd(), Run(), True
    run._recording = True
    recorder = Process(["python", "record", str(pid), "--no-summary", *words], lasting=True)
    started = None
    try:
        line = recorder.stdout.readline()  # The stand-in is started once the GPUs are being sampled.
        if line.startswith(b"{"):
            started = json.loads(line)
            run.paths = [folder / file for file in started["files"] if file.lower().endswith(".spm")][:1]
            if library and started["channel"] and not library.rocspm_attach(started["channel"].encode()) and run.paths:
                warn("kernels and ranges will be missing: the in-app library cannot reach the recorder")
            yield run
        failed = False
    finally:
        if os.getpid() == pid:  # A forked child leaves the recording to its parent.
            try:
                if library:
                    _library.await_kernels(library, _HASTE_SECONDS if failed else _PATIENCE_SECONDS, recorder.running)
            finally:
                status, said = _finish(recorder, library, run)
            # A recorder with a short duration may have finished before the stand-in could ask it for its files.
            run.paths = run.paths or [folder / file for file in said.captures[:1]]
    # This is not reached after the user's own exception, which must not be hidden. The capture keeps the warnings.
    if os.getpid() == pid:
        if status != 0 or not started:
            raise Error(said.error or "the recorder ended without recording", status)
        for warning in said.warnings:
            run._warn(warning)


def _finish(recorder: Process, library: ctypes.CDLL | None, run: Run) -> tuple[int, Said]:
    try:
        return recorder.finish()
    finally:
        run._recording = False
        if library:
            library.rocspm_detach()


@contextlib.contextmanager
def range(name: str) -> Iterator[None]:
    """Name a block, or as a decorator a function. The kernels that this thread launches in it belong to the range.

    Ranges nest. They also work under 'rocspm record -- python app.py', and do nothing while nobody records.
    """
    library = _library.loaded()
    if library is None:
        yield
        return
    library.roctxRangePushA(str(name).replace("\0", "\ufffd").encode(errors="replace"))
    try:
        yield
    finally:
        library.roctxRangePop()
