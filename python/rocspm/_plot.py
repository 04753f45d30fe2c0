"""Drawing a run's tables with matplotlib. A null is a gap in a line, and never a zero."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from ._program import Error, metadata
from ._run import Run, Time, _window

# The first of these that a recording has are drawn, unless the user names others.
_HEADLINE = ("memory_bandwidth", "mfma_util", "valu_util", "occupancy", "gpu_busy")
_PANELS = 3
_POINTS = 1000
_BARS = 40


class Choice(NamedTuple):
    """The arguments of Run.plot."""

    metrics: list[str]
    kernel: str | None
    range: str | None
    every: Time | None
    start: Time | None
    stop: Time | None


def samples(run: Run, choice: Choice) -> Axes:
    if choice.kernel is not None:
        raise ValueError('to look inside a kernel, use plot("fold", kernel=...)')
    every = choice.every or (None if choice.range else _fitting_bin(run, choice))
    table = run.samples(every=every, start=choice.start, stop=choice.stop, range=choice.range)
    units = {m["name"]: _unit(m) for m in metadata(table)["table"]["metrics"]}
    counters = [name for name in metadata(table)["events"] if name in table.column_names]
    names = _choose(choice.metrics, [name for name in units if name in table.column_names] + counters)
    panels = _panels(run, len(names), choice.range or _name(run))
    for recording in run._recordings:
        path, several = recording.paths[0], len(run._recordings) > 1
        rows = table.filter(pc.equal(table["capture"], path)) if several else table
        for gpu in sorted(pc.unique(rows["gpu"]).to_pylist()):
            own = rows.filter(pc.equal(rows["gpu"], gpu))
            label = f"{os.path.basename(path)} GPU {gpu}" if several else f"GPU {gpu}"
            for panel, name in zip(panels, names):
                panel.plot(*_staircase(own, name, recording.start_ns), linewidth=1, label=_plain(label))
    for panel, name in zip(panels, names):
        _label(panel, name, units.get(name, "count"))
    panels[-1].set_xlabel("time from the start of the recording (ms)")
    if len(panels[0].lines) > 1:
        panels[0].legend(fontsize="small", ncols=4)
    return panels[0]


def _name(run: Run) -> str:
    return run.path.name + (f" and {len(run.paths) - 1} more" if len(run.paths) > 1 else "")


def _fitting_bin(run: Run, choice: Choice) -> str:
    """Return a length of bin that gives about _POINTS points."""
    first, last = run._limits(choice.start, choice.stop)
    if choice.stop is None:
        about = metadata(run._convert(run._recordings[0], "--table=steps", "--times-only", "--to=1ns"))
        last = about["last_ns"] - about["start_ns"]
    # A reduced capture has only multiples of its resolution.
    unit = math.lcm(*(recording.resolution_ns or 10_000 for recording in run._recordings))
    return f"{max(math.ceil((last - first) / _POINTS / unit), 1) * unit}ns"


def _unit(metric: dict[str, Any]) -> str:
    """Return the unit of a metric that a table or a report describes. That of a share is a percent sign."""
    return metric["unit"] or ("%" if metric.get("ratio") or metric.get("peak") else "")


def _staircase(rows: Any, name: str, start_ns: int) -> tuple[list[float], list[float]]:
    """Return a line that is level over each bin, and broken where rows are missing."""
    xs: list[float] = []
    ys: list[float] = []
    last = None
    for end, length, value in zip(rows["time_ns"].to_pylist(), rows["duration_ns"].to_pylist(), _floats(rows[name])):
        if last is not None and end - length != last:
            xs.append(xs[-1])
            ys.append(math.nan)
        xs += [(end - length - start_ns) / 1e6, (end - start_ns) / 1e6]
        ys += [value, value]
        last = end
    return xs, ys


def fold(run: Run, choice: Choice) -> Axes:
    window = _window(choice.start, choice.stop)
    report = run._report_json(fold=True, kernel=choice.kernel or ".", range=choice.range, **window)
    kernel = next((k for k in report["kernels"] if k.get("fold")), None)
    if kernel is None:
        why = report.get("kernel_notes", [])
        raise Error(" ".join([f"no kernel that matches {choice.kernel or '.'!r} has a fold.", *why]))
    folded = kernel["fold"]
    units = {s["name"]: _unit(s) for gpu in report["gpus"] for s in gpu["statistics"]}
    names = _choose(choice.metrics, folded["metrics"])
    panels = _panels(run, len(names), f"{_shorten(kernel['short_name'])}: mean and spread of {kernel['calls']} calls")
    offsets = [ns / 1e3 for ns in folded["offset_ns"]]
    for panel, name in zip(panels, names):
        means, spreads = _floats(folded["metrics"][name]), _floats(folded["spread"][name])
        panel.plot(offsets, means)
        lows, highs = ([mean + sign * spread for mean, spread in zip(means, spreads)] for sign in (-1, 1))
        panel.fill_between(offsets, lows, highs, alpha=0.25, linewidth=0)
        _label(panel, name, units.get(name, ""))
    panels[-1].set_xlabel("time from the start of the call (us)")
    return panels[0]


def sweep(run: Run, choice: Choice) -> Axes:
    table = run.ranges(kernel=choice.kernel, start=choice.start, stop=choice.stop)
    rows = [
        r for r in table.to_pylist() if r["calls"] and r["range_calls"] and re.search(choice.range or "", r["name"])
    ]
    if not rows:
        raise Error("no range has kernels: launch them inside 'with rocspm.range(name):'")
    title = f"The {_BARS} longest of {len(rows)} ranges" if len(rows) > _BARS else "Kernels by range"
    rows = sorted(rows[:_BARS], key=lambda row: _by_numbers(row["name"]))
    described = metadata(table)["table"]["metrics"]
    units = {m["name"]: _unit(m) for m in described if not m["counter"]}
    times = [name for name in table.column_names if name.endswith("_ns")]
    names = _choose(choice.metrics, [*units, *times]) if choice.metrics else ["", *_choose([], units)[: _PANELS - 1]]
    panels = _panels(run, len(names), title)
    for panel, name in zip(panels, names):
        values = _floats(row[name] if name else row["duration_ns"] / row["range_calls"] for row in rows)
        for x in (x for x, value in enumerate(values) if math.isnan(value)):
            panel.text(x, 0, " no value", rotation=90, ha="center", va="bottom", color="grey")
        if name in units:
            panel.bar(range(len(rows)), values, yerr=_floats(row.get(f"{name}_error") for row in rows))
            _label(panel, name, units[name])
        else:
            panel.bar(range(len(rows)), [ns / 1e9 for ns in values])
            _label(panel, name.removesuffix("_ns") + " time" if name else "kernel time in\none pass", "s")
    verdicts = [(row["verdict"] or "no verdict").replace("_", " ") for row in rows]
    between = "\n" if len(rows) <= 8 else ": "
    labels = [_plain(_shorten(row["name"]) + between + verdict) for row, verdict in zip(rows, verdicts)]
    panels[-1].set_xticks(range(len(rows)), labels, rotation=0 if len(rows) <= 8 else 90)
    return panels[0]


def _by_numbers(name: str) -> list[tuple[str, int]]:
    """Order names so that tile=32 comes before tile=128."""
    return [(text, int(digits or 0)) for text, digits in re.findall(r"([^0-9]*)([0-9]{0,18})", name)]


def _choose(wanted: list[str], known: Collection[str]) -> list[str]:
    for name in wanted:
        if name not in known:
            raise Error(f"this recording has no metric {name!r} to plot; it has {', '.join(known)}")
    names = wanted or ([name for name in _HEADLINE if name in known] or list(known))[:_PANELS]
    return names


def _floats(values: Iterable[Any]) -> list[float]:
    plain = values.to_pylist() if hasattr(values, "to_pylist") else values
    return [math.nan if value is None else value for value in plain]


def _panels(run: Run, count: int, title: str) -> list[Axes]:
    if count == 0:
        raise Error("this recording has no metric to plot")
    figure, grid = plt.subplots(count, sharex=True, squeeze=False, figsize=(9, 1 + 1.7 * count), layout="constrained")
    simulated = any(recording.simulated for recording in run._recordings)
    figure.suptitle(_plain(title) + (" (simulated, not measured)" if simulated else ""))
    return list(grid[:, 0])


def _label(panel: Axes, name: str, unit: str) -> None:
    panel.set_ylabel(_plain(name))
    top = panel.dataLim.ymax
    panel.set_ylim(min(panel.dataLim.ymin, 0), 1.08 * top if top > 0 else None)
    if unit:
        panel.yaxis.set_major_formatter(PercentFormatter(1) if unit == "%" else EngFormatter(unit))
    panel.spines[["top", "right"]].set_visible(False)


def _shorten(name: str) -> str:
    return name if len(name) <= 40 else f"{name[:24]}…{name[-15:]}"


def _plain(text: str) -> str:
    """Keep matplotlib from reading a user's name as a formula."""
    return text.replace("$", r"\$")
