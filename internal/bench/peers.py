"""Time pyarrow, Polars and DuckDB on one table, each on one thread, and print JSON.

Usage: peers.py TABLE.arrow OURS.parquet FOLDER RUNS
Each writes the table from its own memory, and reads our file and pyarrow's. Times are CPU seconds.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    result = work()
    seconds = time.process_time() - start
    del result  # freeing it is not part of the work
    return seconds


def measure_writers(table: Any, db: Any, folder: str, runs: int) -> list[dict[str, object]]:
    frame = pl.DataFrame(table).rechunk()
    db.from_arrow(table).create("samples")
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED", "compression": "none"}
    writers: dict[str, Callable[[str], object]] = {
        "pyarrow": partial(pq.write_table, table),
        "pyarrow, delta": partial(pq.write_table, table, **delta),
        "Polars": frame.write_parquet,
        "DuckDB": db.table("samples").write_parquet,
    }
    results = []
    fastest = float("inf")
    for name, write in writers.items():
        path = os.path.join(folder, name + ".parquet")
        seconds = float("inf")
        for _ in range(runs):
            if os.path.exists(path):
                os.remove(path)
            seconds = min(seconds, cpu_seconds(partial(write, path)))
            if seconds > 1.5 * fastest:  # more runs would not make it the fastest
                break
        fastest = min(fastest, seconds)
        results.append({"name": name, "seconds": seconds, "size": os.path.getsize(path), "tuned": "," in name})
    db.execute("drop table samples")
    return results


def measure_readers(table: Any, db: Any, ours: str, theirs: str, runs: int) -> list[dict[str, object]]:
    readers: dict[str, Callable[[str], Any]] = {
        "pyarrow": pq.read_table,
        "Polars": pl.read_parquet,
        "DuckDB": lambda path: pa.table(db.read_parquet(path).arrow()),
    }
    order = [("xcc", "ascending"), ("gpu_ticks", "ascending")]
    want = table.sort_by(order)
    results = []
    for name, read in readers.items():
        if not pa.table(read(ours)).cast(table.schema).sort_by(order).equals(want):
            sys.exit(f"{name} read other values from {ours}")
        pairs = [[cpu_seconds(partial(read, path)) for path in (ours, theirs)] for _ in range(runs)]
        results.append({"name": name, "ours": min(p[0] for p in pairs), "theirs": min(p[1] for p in pairs)})
    return results


def main() -> None:
    source, ours, folder, runs = sys.argv[1:]
    pa.set_cpu_count(1)
    db = duckdb.connect(config={"threads": 1})
    db.execute("set enable_progress_bar = false")
    with pa.OSFile(source) as file:
        table = pa.ipc.open_file(file).read_all()
    writers = measure_writers(table, db, folder, int(runs))
    readers = measure_readers(table, db, ours, os.path.join(folder, "pyarrow.parquet"), int(runs))
    versions = f"pyarrow {pa.__version__}, Polars {pl.__version__}, DuckDB {duckdb.__version__}"
    json.dump({"versions": versions, "writers": writers, "readers": readers}, sys.stdout)


if __name__ == "__main__":
    main()
