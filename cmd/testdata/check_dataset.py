"""Query a dataset with DuckDB, pyarrow, Polars and a Dask cluster on this machine.

Usage: check_dataset.py EXPECTED.json FOLDER...
The JSON lists, for each host and GPU, [host, gpu, rank, wall offset, TCC_HIT_i0, SQ_WAVES_se0].
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import distributed
import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq

KEYS, SUMS = ["host", "gpu"], ["TCC_HIT_i0", "SQ_WAVES_se0"]


def totals(folder: str) -> Iterator[tuple[str, Any]]:
    """Yield each engine's sums by host and GPU."""
    files = f"read_parquet('{folder}/**/*.parquet', hive_partitioning = true)"
    yield "DuckDB", duckdb.sql(f"select host, gpu, sum({SUMS[0]}), sum({SUMS[1]}) from {files} group by all").df()
    grouped = pq.read_table(folder).group_by(KEYS).aggregate([(name, "sum") for name in SUMS])
    yield "pyarrow", grouped.select(KEYS + [f"{name}_sum" for name in SUMS]).to_pandas()
    scanned = pl.scan_parquet(folder).group_by(KEYS).agg(pl.col(SUMS).cast(pl.Int64).sum())
    yield "Polars", scanned.collect().to_pandas()
    frame = dd.read_parquet(folder)
    yield "Dask", frame.groupby(KEYS, observed=True)[SUMS].sum().compute().reset_index()


def check(folder: str, expected: list[list[Any]]) -> None:
    schemas = [pq.read_schema(path) for path in Path(folder).rglob("*") if path.is_file()]
    assert all(schema.equals(schemas[0]) for schema in schemas), schemas
    want = sorted((host, gpu, hits, waves) for host, gpu, _, _, hits, waves in expected)
    for engine, frame in totals(folder):
        got = sorted((h, g, a, 0 if pd.isna(b) else b) for h, g, a, b in frame.itertuples(index=False))
        assert got == want, (folder, engine, got, want)

    table = pl.read_parquet(folder)
    offset = (pl.col("wall_time").dt.epoch("ns") - pl.col("time_ns")).alias("offset")
    clocks = table.select(*KEYS, "rank", offset).unique().rows()
    assert sorted(clocks) == sorted(tuple(row[:4]) for row in expected), clocks
    lacking = table.filter(pl.col("SQ_WAVES_se0").is_null()).select(KEYS).unique().rows()
    assert sorted(lacking) == sorted(tuple(row[:2]) for row in expected if row[5] == 0), lacking
    one = dd.read_parquet(folder, filters=[("host", "==", expected[-1][0]), ("gpu", "==", expected[-1][1])])
    assert one.npartitions == 1 and one[SUMS[0]].sum().compute() == expected[-1][4]


def main() -> None:
    expected = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its status pages: any free port
    dask: Any = distributed  # it has no annotations
    with dask.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, dask.Client(cluster):
        for folder in sys.argv[2:]:
            check(folder, expected)


if __name__ == "__main__":
    main()
