"""Time the peers of report and convert on the tables that rocspm wrote, and print JSON.

Usage: commands.py SAMPLES.parquet RUNS
Times are elapsed seconds, on all the cores that the process may use.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq


def least_seconds(work: Callable[[], object], runs: int) -> float:
    least = float("inf")
    for _ in range(runs):
        start = time.perf_counter()
        work()
        least = min(least, time.perf_counter() - start)
    return least


def share_by_time(samples: str, kernels: str) -> pl.DataFrame:
    """Give each kernel's name the counts of its calls, with every sample spread evenly over its time."""
    scan = pl.scan_parquet(samples)
    instances: dict[str, list[str]] = {}
    for column in scan.collect_schema():
        if column[0].isupper():
            instances.setdefault(re.sub(r"(_se\d+)?(_i\d+)?$", "", column), []).append(column)
    sums = [pl.sum_horizontal(columns).alias(counter) for counter, columns in instances.items()]
    rows = scan.select("gpu", "xcc", "time_ns", *sums).collect(engine="streaming")
    calls = pl.read_parquet(kernels, columns=["gpu", "name", "begin_ns", "end_ns"]).partition_by("gpu", as_dict=True)
    origin = rows["time_ns"][0]
    parts = []
    for (gpu, _), xcc in rows.partition_by("gpu", "xcc", as_dict=True).items():
        own = calls[(gpu,)]
        times = (xcc["time_ns"] - origin).to_numpy()
        totals = xcc.select(pl.col(list(instances)).cum_sum().cast(pl.Float64))
        begins, ends = ((own[edge] - origin).to_numpy() for edge in ("begin_ns", "end_ns"))
        counts = {
            total.name: np.interp(ends, times, total.to_numpy()) - np.interp(begins, times, total.to_numpy())
            for total in totals
        }
        parts.append(pl.DataFrame({"name": own["name"], **counts}).group_by("name").sum())
    return pl.concat(parts).group_by("name").sum()


def write_all(tables: list[Any], write: Callable[[Any, str], object], folder: str) -> None:
    for number, table in enumerate(tables):
        write(table, os.path.join(folder, f"peer{number}.parquet"))


def fastest_writer(paths: list[str], runs: int) -> tuple[float, int]:
    """Write tables that are in memory already. Return the seconds, and the size of the first as Polars writes it."""
    folder = os.path.dirname(paths[0])
    frames = [pl.read_parquet(path) for path in paths]
    by_polars = least_seconds(partial(write_all, frames, pl.DataFrame.write_parquet, folder), runs)
    size = os.path.getsize(os.path.join(folder, "peer0.parquet"))
    tables = [frame.to_arrow() for frame in frames]

    def with_deltas(table: Any, path: str) -> None:
        integers = {field.name: "DELTA_BINARY_PACKED" for field in table.schema if "int" in str(field.type)}
        others = [name for name in table.column_names if name not in integers]
        pq.write_table(table, path, use_dictionary=others, column_encoding=integers, compression="none")

    return min(by_polars, least_seconds(partial(write_all, tables, with_deltas, folder), 1)), size


def main() -> None:
    samples, runs = sys.argv[1], int(sys.argv[2])
    kernels, ranges, steps = (samples.replace(".parquet", f".{kind}.parquet") for kind in ("kernels", "ranges", "steps"))
    sharing = least_seconds(partial(share_by_time, samples, kernels), runs)
    writing, size = fastest_writer([path for path in (samples, kernels, ranges, steps) if os.path.exists(path)], runs)
    json.dump({"sharing": sharing, "writing": writing, "size": size}, sys.stdout)


if __name__ == "__main__":
    main()
