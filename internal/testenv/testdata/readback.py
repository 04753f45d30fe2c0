"""Check that pyarrow, DuckDB, Polars and fastparquet all read the expected table from some files.

Usage: readback.py EXPECTED.json FILE...
The JSON has "columns", a list of [name, Arrow type, values], and may have "units" and "metadata".
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import duckdb
import fastparquet
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq


def read(path: str, schema: Any) -> Iterator[tuple[str, Any]]:
    """Yield each reader's name and its table, pyarrow first."""
    if path.endswith(".parquet"):
        yield "pyarrow", pq.read_table(path)
        yield "DuckDB", pa.table(duckdb.read_parquet(path).arrow())
        yield "Polars", pl.read_parquet(path).to_arrow()
        yield "fastparquet", pa.Table.from_pandas(fastparquet.ParquetFile(path).to_pandas(), preserve_index=False)
    elif path.endswith(".csv"):
        options = pyarrow.csv.ConvertOptions(
            column_types=schema, strings_can_be_null=True, quoted_strings_can_be_null=False
        )
        lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
        yield "pyarrow", pyarrow.csv.read_csv(path, parse_options=lines, convert_options=options)
    else:
        is_file = path.endswith(".arrow")
        reader = pa.ipc.open_file if is_file else pa.ipc.open_stream
        table = reader(path).read_all()
        table.validate(full=True)
        yield "pyarrow", table
        yield "DuckDB", pa.table(duckdb.from_arrow(table).arrow())
        yield "Polars", (pl.read_ipc if is_file else pl.read_ipc_stream)(path).to_arrow()


def check_statistics(path: str) -> None:
    """Compare the statistics of every column chunk with its values."""
    file = pq.ParquetFile(path)
    for group in range(file.num_row_groups):
        for i, column in enumerate(file.read_row_group(group).columns):
            stats = file.metadata.row_group(group).column(i).statistics
            assert stats.null_count == column.null_count, (group, i)
            if column.null_count == len(column):
                continue
            got = (stats.min, stats.max)
            if pa.types.is_timestamp(column.type):
                column, got = column.cast(pa.int64()), (stats.min_raw, stats.max_raw)
            values = column.drop_null().to_pylist()
            assert got == (min(values), max(values)), (group, i, got)


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        expected = json.load(file)
    types = {"timestamp": pa.timestamp("ns", "UTC")}
    want = pa.table(
        {name: pa.array(values, types.get(kind, kind)) for name, kind, values in expected["columns"]}
    )
    order = [(name, "ascending") for name in expected["order"]]  # a stable sort
    want = want.sort_by(order)
    for path in sys.argv[2:]:
        for reader, got in read(path, want.schema):
            where = f"{reader} on {path}"
            if path.endswith(".csv"):
                assert set(got["simulated"].to_pylist()) <= {1}, where
                got = got.drop_columns("simulated")
            elif reader == "pyarrow":
                assert got.schema.types == want.schema.types, (where, got.schema)
                metadata = json.loads(got.schema.metadata[b"rocspm"])
                for key, value in (expected["metadata"] or {}).items():
                    assert metadata[key] == value, (where, key, metadata[key])
                for name, unit in (expected["units"] or {}).items():
                    assert got.schema.field(name).metadata[b"unit"].decode() == unit, where
            assert got.column_names == want.column_names, (where, got.column_names)
            got = got.cast(want.schema).sort_by(order)
            for name in want.column_names:
                assert got[name].equals(want[name]), (where, name, got[name], want[name])
        if path.endswith(".parquet"):
            check_statistics(path)


if __name__ == "__main__":
    main()
