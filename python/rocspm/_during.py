"""Choosing the rows of samples that lie inside some kernels or ranges. No figure changes."""

from __future__ import annotations

import bisect
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from ._program import Error, Option, flags, metadata

if TYPE_CHECKING:
    from ._run import Recording, Run

Span = tuple[int, int]
"""A beginning and an end, in nanoseconds on CLOCK_BOOTTIME."""

# Spans that are further apart than this are read separately, but in no more than so many parts.
_FAR_NS = 100_000_000
_MOST_PARTS = 16


def samples_during(
    run: Run,
    recording: Recording,
    kernel: str | None,
    range: str | None,
    shape: dict[str, Option],
    window: dict[str, Any],
) -> pa.Table:
    if kernel is not None and range is not None:
        raise ValueError("choose samples by kernel or by range, not by both")
    if kernel is not None:
        listed = run._convert(recording, *flags(table="kernels", times_only=True, kernel=kernel, **window))
        spans = _spans_by_gpu(listed.filter(pc.is_valid(listed["gpu"])), "begin_ns", "end_ns")
    else:
        listed = run._convert(recording, *flags(table="ranges", times_only=True, **window))
        spans = _spans_of_ranges(listed, range or "")
    if not spans:
        what = f"kernel matches {kernel!r}" if kernel is not None else f"range matches {range!r}"
        raise Error(f"{recording.paths[0]}: no {what} in the chosen time")

    def keep(rows: pa.Table) -> pa.Table:
        return pa.concat_tables(_inside(rows.filter(pc.equal(rows["gpu"], gpu)), spans[gpu]) for gpu in spans)

    start_ns, parts = metadata(listed)["start_ns"], []
    limits = run._limits(window["from"], window["to"])
    for begin, end in _parts(_union([span for some in spans.values() for span in some])):
        begin = max(begin - start_ns, limits[0])
        end = max(min(end - start_ns, limits[1]), begin + 1)
        part = flags(**shape, **{"from": f"{begin}ns", "to": f"{end}ns"})
        parts.append(run._convert(recording, *part, keep=keep))
    rows = pa.concat_tables(parts)
    if len(rows) == 0:
        run._warn(f"no row lies wholly inside {kernel or range!r}: give a shorter 'every', or plot the kernel's fold")
    return rows


def _spans_of_ranges(ranges: pa.Table, pattern: str) -> dict[int, list[Span]]:
    """Return when the kernels of some ranges ran. A whole name is not a pattern, so tile=16 leaves out tile=160."""
    chosen = ranges.filter(pc.equal(ranges["name"], pattern))
    if len(chosen) == 0:
        try:
            chosen = ranges.filter(pc.match_substring_regex(ranges["name"], pattern))
        except pa.ArrowInvalid as error:
            raise Error(f"range {pattern!r}: {error}") from None
    spans = _spans_by_gpu(chosen.filter(pc.is_valid(chosen["gpu"])), "gpu_begin_ns", "gpu_end_ns")
    if spans or len(chosen) == 0:
        return spans
    # No kernel is known to have run in them, which leaves their times on the host.
    on_host = _union(list(zip(chosen["begin_ns"].to_pylist(), chosen["end_ns"].to_pylist())))
    return {device["gpu"]: on_host for device in metadata(ranges)["devices"]}


def _spans_by_gpu(table: pa.Table, begin: str, end: str) -> dict[int, list[Span]]:
    spans: dict[int, list[Span]] = {}
    for gpu, first, last in zip(*(table[name].to_pylist() for name in ("gpu", begin, end))):
        spans.setdefault(gpu, []).append((first, last))
    return {gpu: _union(some) for gpu, some in spans.items()}


def _union(spans: list[Span], gap_ns: int = 0) -> list[Span]:
    """Sort spans, and join those that are no further apart than a gap."""
    joined: list[Span] = []
    for begin, end in sorted(spans):
        if joined and begin - joined[-1][1] <= gap_ns:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((begin, end))
    return joined


def _parts(spans: list[Span]) -> list[Span]:
    gap_ns = _FAR_NS
    while len(spans := _union(spans, gap_ns)) > _MOST_PARTS:
        gap_ns *= 2
    return spans


def _inside(table: pa.Table, spans: list[Span]) -> pa.Table:
    """Keep the rows of one GPU that lie inside a span. A row that has only its end counts by that."""
    if len(table) == 0:
        return table
    table = table.sort_by("time_ns").combine_chunks()
    ends, pieces = _numbers(table["time_ns"]), []
    lengths = _numbers(table["duration_ns"]) if "duration_ns" in table.column_names else None
    near = slice(max(bisect.bisect(spans, (ends[0],)) - 1, 0), bisect.bisect(spans, (ends[-1],)))
    for begin, end in spans[near]:
        first, last = bisect.bisect_right(ends, begin), bisect.bisect_right(ends, end)
        while lengths is not None and first < last and ends[first] - lengths[first] < begin:
            first += 1
        if first < last:
            pieces.append(table.slice(first, last - first))
    return pa.concat_tables(pieces).combine_chunks() if pieces else table.slice(0, 0)


def _numbers(column: pa.ChunkedArray) -> memoryview:
    """Give a column of integers as a sequence, without making an object of each."""
    array = column.cast(pa.int64()).combine_chunks()
    return memoryview(array.buffers()[1]).cast("B")[8 * array.offset : 8 * (array.offset + len(array))].cast("q")
