"""Time pyarrow, Polars and DuckDB on one table, each on one thread, and print JSON.

Usage: peers.py TABLE.arrow OURS.parquet FOLDER RUNS
Each writes the table from its own memory, and reads our file and pyarrow's. Times are CPU seconds.
POLARS_MAX_THREADS must be 1.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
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
        "pyarrow, delta": partial(pq.write_table, table, **delta),
        "pyarrow": partial(pq.write_table, table),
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


def same_rows(got: Any, want: Any) -> bool:
    """Compare two tables in which the rows of each XCC are in order."""
    if got.num_rows != want.num_rows or got.column_names != want.column_names:
        return False
    ours, theirs = (pc.sort_indices(table["xcc"]) for table in (got, want))
    return all(a.take(ours).equals(b.take(theirs)) for a, b in zip(got.columns, want.columns))


def measure_readers(table: Any, db: Any, ours: str, folder: str, runs: int) -> list[dict[str, object]]:
    readers: dict[str, Callable[[str], Any]] = {
        "pyarrow": pq.read_table,
        "DuckDB": lambda path: pa.table(db.read_parquet(path).arrow()),
        "Polars": pl.read_parquet,
    }
    results = []
    for name, read in readers.items():
        if not same_rows(pa.table(read(ours)), table):
            sys.exit(f"{name} read other values from {ours}")
        paths = {"ours": ours, "theirs": os.path.join(folder, "pyarrow.parquet")}
        rounds = [{key: cpu_seconds(partial(read, path)) for key, path in paths.items()} for _ in range(runs)]
        result: dict[str, object] = {key: min(seconds[key] for seconds in rounds) for key in paths}
        results.append({"name": name, **result})
    return results


def main() -> None:
    source, ours, folder, runs = sys.argv[1:]
    pa.set_cpu_count(1)
    db = duckdb.connect(config={"threads": 1})
    db.execute("set enable_progress_bar = false")
    table = pa.ipc.open_file(pa.memory_map(source)).read_all()
    writers = measure_writers(table, db, folder, int(runs))
    readers = measure_readers(table, db, ours, folder, int(runs))
    versions = f"pyarrow {pa.__version__}, Polars {pl.__version__}, DuckDB {duckdb.__version__}"
    json.dump({"versions": versions, "writers": writers, "readers": readers}, sys.stdout)


if __name__ == "__main__":
    main()
