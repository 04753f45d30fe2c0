"""Finding and running the rocspm program, and turning what it says into exceptions and warnings."""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

StrPath = str | os.PathLike[str]
Value = StrPath | float | datetime.timedelta
Option = Value | Sequence[Value] | None
"""The value of a flag. None leaves the flag out, and a list repeats it."""

_PACKAGE = Path(__file__).parent
_MFD_CLOEXEC = 1


class Error(Exception):
    """The program has failed. The text is its own message, and status is its exit status, if it ran."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class DataQualityWarning(UserWarning):
    """The figures may be wrong or incomplete, for the reason that the text gives."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    frame, level = sys._getframe(), 1
    internal = (f"{_PACKAGE}{os.sep}", contextlib.__file__, functools.__file__)
    while frame.f_back and frame.f_code.co_filename.startswith(internal):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataQualityWarning, stacklevel=level)


def program() -> str:
    """Return $ROCSPM_PROGRAM, or else the program that was installed with this package, or else that on PATH."""
    if named := os.environ.get("ROCSPM_PROGRAM"):
        return named
    if found := _installed() or shutil.which("rocspm"):
        return found
    raise Error("cannot find the rocspm program: install the wheel, put it on PATH, or name it in ROCSPM_PROGRAM")


@functools.cache
def _installed() -> str | None:
    """Find the wheel's program by its list of files, since a notebook often lacks its own environment on PATH."""
    site = _PACKAGE.parent
    for record in site.glob("rocspm-*.dist-info/RECORD"):
        for listed in re.findall(r"^(.*/rocspm),", record.read_text(), flags=re.MULTILINE):
            for path in (site / "bin/rocspm", site / listed):  # After 'pip install --target', the list is wrong.
                if path.is_file():
                    return str(path.resolve())
    return None


def flags(**options: Option) -> list[str]:
    """Turn keywords into flags, as kernel_trace="a" into --kernel-trace=a."""
    words = []
    for name, given in options.items():
        values = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        for value in values:
            if value is not None:
                words.append(f"--{name.replace('_', '-')}={_word(value)}")
    return words


def _word(value: Value) -> str:
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.9f}"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


class Said(NamedTuple):
    """What the program wrote to its standard error."""

    warnings: list[str]
    error: str
    captures: list[str]
    """The captures that it says it has written."""


class Process:
    """One run of the program. Its standard error goes to a file, so it never waits for us, even if we have died."""

    def __init__(self, args: Iterable[str], *, lasting: bool = False, output: IO[bytes] | None = None) -> None:
        """A lasting process gets none of our signals, and runs until it is told to finish.

        Its standard output is a pipe, or else the file output.
        """
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._child = subprocess.Popen(
                [program(), *args],
                stdin=subprocess.PIPE if lasting else subprocess.DEVNULL,
                stdout=output or subprocess.PIPE,
                stderr=self._stderr,
                start_new_session=lasting,
            )
        except BaseException as error:
            self._stderr.close()
            if isinstance(error, OSError):
                raise Error(f"cannot run the rocspm program: {error}") from None
            raise
        stdout = output or self._child.stdout
        assert stdout
        self.stdout: IO[bytes] = stdout

    def wait(self) -> None:
        self._child.wait()

    def running(self) -> bool:
        return self._child.poll() is None

    def interrupt(self) -> None:
        self._child.terminate()

    def finish(self) -> tuple[int, Said]:
        """Wait for the process, and return its status and what it said."""
        with self._stderr:
            if self._child.stdin:
                # A forked child may hold the pipe open, so closing it is not enough.
                with contextlib.suppress(BrokenPipeError), self._child.stdin as stdin:
                    stdin.write(b"\n")
            self.stdout.close()
            status = self._child.wait()
            self._stderr.seek(0)
            return status, _parse(self._stderr.read().decode(errors="replace"), status)


def _parse(text: str, status: int) -> Said:
    found, others = [], []
    for message in re.split(r"^(?=rocspm: |Warning: |Note: )", text, flags=re.MULTILINE):
        if warning := re.match(r"(?:rocspm: warning|Warning): (.*)", message):
            found.append(warning[1])
        elif message.startswith("rocspm: "):
            others.append(re.sub(r"^rocspm: |\nRun '.*' for usage\.$", "", message.rstrip()))
    captures = re.findall(r"^rocspm: wrote (.*\.spm) \(", text, flags=re.MULTILINE | re.IGNORECASE)
    if status == 0:
        return Said(found, "", captures)
    if status < 0 or not others:
        return Said(found, f"rocspm ended with status {status}\n{text[-2000:]}".strip(), captures)
    return Said(found, others[-1], captures)


def call(
    args: Iterable[str],
    read: Callable[[IO[bytes]], Any],
    tell: Callable[[str], None] = warn,
    output: IO[bytes] | None = None,
) -> Any:
    """Run the program, and return what read makes of its output. That is None if there is no whole result.

    The output is read as it comes or, if it goes to the file output, once the program has ended.
    """
    process = Process(args, output=output)
    try:
        if output:
            process.wait()
        result = read(process.stdout)
    except BaseException:
        process.interrupt()
        process.finish()
        raise
    status, said = process.finish()
    # The program gives what it can of a damaged capture, and then fails.
    salvaged = status == 1 and "the capture is damaged" in said.error
    if result is None or status != 0 and not salvaged:
        raise Error(said.error or "rocspm gave no result: is it older than this package?", status)
    for warning in said.warnings + [said.error] * salvaged:
        tell(warning)
    return result


def read_text(output: IO[bytes]) -> str | None:
    return output.read().decode(errors="replace") or None


def read_json(output: IO[bytes]) -> Any:
    try:
        return json.load(output)
    except ValueError:
        return None


def read_table(output: IO[bytes], keep: Callable[[pa.Table], pa.Table] | None = None) -> pa.Table | None:
    """Read an Arrow stream. keep chooses rows from each batch as it comes, so that the others take no memory."""
    with contextlib.suppress(OSError):  # A larger pipe only saves time.
        fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, 1 << 20)
    import pyarrow as pa  # This is slow, and a process that only records never needs it.

    try:
        stream = pa.ipc.open_stream(output)
        if keep is None:
            table = stream.read_all()
        else:
            kept = [keep(pa.Table.from_batches([batch])) for batch in stream]
            table = pa.concat_tables([stream.schema.empty_table(), *kept])
    except (pa.ArrowInvalid, OSError):
        table = None
    output.read()
    return table


def call_for_large_table(args: Iterable[str], tell: Callable[[str], None]) -> pa.Table:
    """Have the program write a table into memory that is then mapped, which saves the two copies of a pipe."""
    import pyarrow as pa

    def read(output: IO[bytes]) -> pa.Table | None:
        with contextlib.suppress(pa.ArrowInvalid, OSError), pa.memory_map(f"/proc/self/fd/{output.fileno()}") as mapped:
            return pa.ipc.open_stream(mapped).read_all()
        return None

    # Some builds of Python lack os.memfd_create, and glibc has it only from 2.27.
    create = getattr(ctypes.CDLL(None), "memfd_create", None)
    descriptor = create(b"rocspm", _MFD_CLOEXEC) if create else -1
    if descriptor < 0:
        return call(args, read_table, tell)
    with open(descriptor, "rb") as memory:
        return call(args, read, tell, memory)


def metadata(table: pa.Table) -> dict[str, Any]:
    """Return the description of the recording that a table carries."""
    described: dict[str, Any] = json.loads(table.schema.metadata[b"rocspm"])
    return described
