"""A run, and its tables."""

from __future__ import annotations

import datetime
import functools
import html
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple

from ._program import Error, Option, StrPath, call, call_for_large_table, flags, read_json, read_table, read_text, warn
from ._view import View

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.axes import Axes

Paths = StrPath | Iterable[StrPath]
Names = str | Sequence[str]
Time = str | float | datetime.timedelta
"""A time as the program takes it, such as "250us", or a number of seconds."""


class Recording(NamedTuple):
    """The captures of one recorder. There are several if they are its snapshots or pieces."""

    paths: list[str]
    start_ns: int
    resolution_ns: int
    simulated: bool


def open(
    path: Paths,
    *more: StrPath,
    kernel_trace: Paths | None = None,
    marker_trace: Paths | None = None,
    agent: Names | None = None,
    metric: Names | None = None,
    step: str | None = None,
    baseline: Paths | Run | None = None,
) -> Run:
    """Open a capture, or those of one job's ranks. Only their headers are read now.

    The keywords are the flags of 'rocspm report' of those names.
    """
    run = Run()
    run.paths = [Path(p) for p in _absolute(path) + _absolute(more)]
    if not run.paths:
        raise Error("there is no capture to open: the list of paths is empty")
    run._sources = flags(
        kernel_trace=_absolute(kernel_trace), marker_trace=_absolute(marker_trace), agent=agent, metric=metric
    )
    run._step, run._baseline = flags(step=step), flags(baseline=_absolute(baseline))
    _ = run._recordings
    return run


def _absolute(paths: Paths | Run | None) -> list[str]:
    """Return paths that a change of folder does not break, and that cannot be taken for flags."""
    if isinstance(paths, Run):
        return paths._inputs()
    listed = [paths] if isinstance(paths, (str, os.PathLike)) else paths or []
    return [str(Path(path).expanduser().absolute()) for path in listed]


class Run:
    """The captures of one run, from rocspm.open or rocspm.record. In a cell, it shows its budget and actions.

    Times in tables are nanoseconds on CLOCK_BOOTTIME, ratios are fractions, and what was not sampled is null.
    The arguments start and stop count from the start of the recording.
    """

    def __init__(self) -> None:
        self.paths: list[Path] = []
        self._sources: list[str] = []
        self._step: list[str] = []
        self._baseline: list[str] = []
        self._recording = False
        self._warned: set[str] = set()

    @property
    def path(self) -> Path:
        """The capture, or the first of several."""
        return self.paths[0]

    @functools.cached_property
    def report(self) -> dict[str, Any]:
        """The JSON of 'rocspm report'."""
        return self._report_json()

    def kernels(
        self,
        *,
        by: Literal["name", "grid", "class", "operator", "range"] = "name",
        kernel: str | None = None,
        range: str | None = None,
        start: Time | None = None,
        stop: Time | None = None,
    ) -> pa.Table:
        """Return the report's row for each kernel, with its verdict, gain, metrics and their errors.

        kernel and range are regular expressions.
        """
        return self._report(read_table, output="-", by=by, kernel=kernel, range=range, **_window(start, stop))

    def ranges(self, *, kernel: str | None = None, start: Time | None = None, stop: Time | None = None) -> pa.Table:
        """Return a row and a verdict for the kernels of each range's name. It is kernels(by="range")."""
        return self.kernels(by="range", kernel=kernel, start=start, stop=stop)

    def calls(self, *, kernel: str | None = None, start: Time | None = None, stop: Time | None = None) -> pa.Table:
        """Return a row for each call of a kernel, with its times, launch size, range and metrics."""
        return self._each(lambda r: self._convert(r, *flags(table="kernels", kernel=kernel, **_window(start, stop))))

    def steps(self, *, start: Time | None = None, stop: Time | None = None) -> pa.Table:
        """Return a row for each step, with a column for each part of its budget."""
        return self._each(lambda r: self._convert(r, *self._step, *flags(table="steps", **_window(start, stop))))

    def samples(
        self,
        *,
        every: Time | None = None,
        start: Time | None = None,
        stop: Time | None = None,
        kernel: str | None = None,
        range: str | None = None,
        columns: Names | None = None,
        detail: Literal["gpu", "xcc", "instance"] = "gpu",
    ) -> pa.Table:
        """Return counters and metrics over time. Samples outside the chosen time are not read.

        By default a row is 100 us of one GPU. With kernel or range, which are regular expressions, it is 10 us, and
        only the rows that lie wholly inside such a call or range are kept. detail="xcc" or "instance" gives single
        samples, unless every is given too.
        """
        shape: dict[str, Option] = {"detail": detail, "every": every, "columns": columns}
        if kernel is None and range is None:
            return self._each(lambda r: self._convert(r, *flags(**shape, **_window(start, stop))))
        from ._during import samples_during

        if every is None and detail == "gpu":
            shape["every"] = "10us"
        return self._each(lambda r: samples_during(self, r, kernel, range, shape, _window(start, stop)))

    def plot(
        self,
        kind: Literal["samples", "fold", "sweep"] = "samples",
        *,
        metrics: Names | None = None,
        kernel: str | None = None,
        range: str | None = None,
        every: Time | None = None,
        start: Time | None = None,
        stop: Time | None = None,
    ) -> Axes:
        """Draw samples over time, the fold of a kernel, or a bar for each range. It needs matplotlib.

        There is a panel for each of metrics. The first is returned, and its attribute figure is the whole.
        """
        try:
            from . import _plot
        except ModuleNotFoundError as error:
            raise ImportError("plot needs matplotlib: pip install matplotlib") from error
        kinds = {"samples": _plot.samples, "fold": _plot.fold, "sweep": _plot.sweep}
        if kind not in kinds:
            raise ValueError(f"cannot plot {kind!r}: use one of {', '.join(kinds)}")
        names = metrics.split(",") if isinstance(metrics, str) else list(metrics or [])
        return kinds[kind](self, _plot.Choice(names, kernel, range, every, start, stop))

    def view(self, *, height: int = 900, proxy: str | None = None, **options: Option) -> View:
        """Serve the page of 'rocspm view', which a notebook shows in the cell. Other keywords are its flags.

        proxy is the address under which the browser reaches this host's ports, such as "/proxy/{port}/". That of
        JupyterHub or VS Code is found without it.
        """
        return View([*self._sources, *self._step, *self._baseline, *flags(**options), *self._inputs()], height, proxy)

    def __repr__(self) -> str:
        return f"<rocspm.Run {', '.join(map(str, self.paths))}>"

    def __str__(self) -> str:
        return self._text if self.paths and not self._recording else repr(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.3">{html.escape(str(self))}</pre>'

    @functools.cached_property
    def _text(self) -> str:
        text: str = self._report(read_text)
        return text

    @functools.cached_property
    def _recordings(self) -> list[Recording]:
        paths = self._inputs()
        return [
            Recording([paths[i] for i in r["files"]], r["start_ns"], r["resolution_ns"], r["simulated"])
            for r in call(["python", "describe", *paths], read_json)
        ]

    def _limits(self, start: Time | None, stop: Time | None) -> tuple[int, int]:
        """Return two times in nanoseconds, as the program reads them."""
        window = call(["python", "describe", *flags(**_window(start, stop)), self._inputs()[0]], read_json)[0]["window"]
        return window["From"], window["To"] or 1 << 62

    def _inputs(self) -> list[str]:
        if self._recording:
            raise Error("the recording has not ended: read it after the with block")
        if not self.paths:
            raise Error("there is no capture to read: another rank of this job has recorded the GPUs")
        return [str(path) for path in self.paths]

    def _warn(self, message: str) -> None:
        """Give each warning once. Commands differ in whether they make a sentence of it."""
        key = message.lower().rstrip(".")
        if key not in self._warned:
            warn(message)
            self._warned.add(key)

    def _report(self, read: Callable[[IO[bytes]], Any], **options: Option) -> Any:
        words = [*self._sources, *self._step, *self._baseline, *flags(**options), *self._inputs()]
        return call(["report", *words], read, self._warn)

    def _report_json(self, **options: Option) -> dict[str, Any]:
        report: dict[str, Any] = self._report(read_json, format="json", **options)
        for caveat in report["caveats"]:
            if caveat.get("warning"):
                self._warn(caveat["text"])
        return report

    def _convert(
        self, recording: Recording, *words: str, keep: Callable[[pa.Table], pa.Table] | None = None
    ) -> pa.Table:
        # The table of samples has no use for traces.
        of_events = any(word.startswith("--table=") for word in words)
        sources = [word for word in self._sources if of_events or word.startswith("--metric=")]
        args = ["convert", "--output=-", *sources, *words, *recording.paths]
        if keep is None:
            return call_for_large_table(args, self._warn)
        return call(args, functools.partial(read_table, keep=keep), self._warn)

    def _each(self, table_of: Callable[[Recording], pa.Table]) -> pa.Table:
        """Join the tables of all the recordings. If there are several, the column capture tells them apart."""
        tables = [table_of(recording) for recording in self._recordings]
        if len(tables) == 1:
            return tables[0]
        import pyarrow as pa

        named = [t.add_column(0, "capture", pa.repeat(r.paths[0], len(t))) for t, r in zip(tables, self._recordings)]
        return pa.concat_tables(named, promote_options="permissive")


def _window(start: Time | None, stop: Time | None) -> dict[str, Any]:
    return {"from": start, "to": stop}
