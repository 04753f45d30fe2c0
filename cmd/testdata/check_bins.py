"""Work the tables of --detail xcc and gpu out again in SQL, from the lossless one.

Usage: check_bins.py FOLDER
"""

import json
import os
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

COUNTERS = ["TCC_HIT", "TCC_MISS", "TCC_READ", "TCC_WRITE", "TCC_REQ", "SQ_WAVES"]
EVERY = 250_000


def none(query: str) -> None:
    rows = duckdb.sql(query).limit(3).fetchall()
    assert not rows, (query, rows)


def same(a: str, b: str) -> None:
    none(f"(({a}) except all ({b})) union all (({b}) except all ({a}))")


def check_counter(counter: str, names: list[str], start: int) -> None:
    # The models differ in their instances, and a counter is null in the streams that lack it.
    columns = [name for name in names if name.rpartition("_")[0] == counter]
    total = f"list_sum([{', '.join(columns)}])"
    same(
        f"select gpu, xcc, time_ns, gpu_ticks, flags, {total} from 'instance.parquet'",
        f"select gpu, xcc, time_ns, gpu_ticks, flags, {counter} from 'xcc.parquet'",
    )
    same(
        f"select gpu, sum({total}) from 'instance.parquet' group by gpu",
        f"select gpu, sum({counter}) from 'gpu.parquet' group by gpu",
    )
    # Each bin holds its share of every sample that overlaps it, to within their rounding.
    none(f"""
        with samples as (
            select gpu, time_ns - {start} as hi, hi - duration_ns as lo, {counter} as v,
                unnest(range(floor(lo / {EVERY})::bigint, ceil(hi / {EVERY})::bigint)) as bin
            from 'xcc.parquet' where {counter} is not null
        ), model as (
            select gpu, {start} + (bin + 1) * {EVERY} as time_ns,
                sum(v * (least(hi, (bin + 1) * {EVERY}) - greatest(lo, bin * {EVERY})) / (hi - lo)) as v,
                max(v / (hi - lo)) as per_ns
            from samples group by all
        )
        select gpu, time_ns, v, {counter} from model full join 'gpu.parquet' using (gpu, time_ns)
        where (v is null) != ({counter} is null) or abs(v - {counter}) > 8 + 32 * per_ns""")


def main() -> None:
    os.chdir(sys.argv[1])
    gpu = pq.read_table("gpu.parquet")
    metadata = json.loads(gpu.schema.metadata[b"rocspm"])
    assert metadata["simulated"] and metadata["table"]["every_ns"] == EVERY, metadata
    assert any(m["name"] == "l2_hit_rate" for m in metadata["table"]["metrics"]), metadata
    assert pa.ipc.open_file("gpu.arrow").read_all().equals(gpu)
    assert gpu["TCC_HIT"].null_count > 0 and metadata["lost_samples"] > 0

    for counter in COUNTERS:
        check_counter(counter, pq.read_schema("instance.parquet").names, metadata["start_ns"])
    same(
        "select gpu, count(*), bit_or(flags) from 'instance.parquet' group by gpu",
        "select gpu, sum(samples), bit_or(flags) from 'gpu.parquet' group by gpu",
    )
    none("""from 'gpu.parquet' qualify
        time_ns - duration_ns != lag(time_ns) over (partition by gpu order by time_ns)""")
    none("from 'gpu.parquet' where abs(l2_hit_rate - TCC_HIT / (TCC_HIT + TCC_MISS)) > 1e-12")
    none("from 'gpu.parquet' where coverage = 0 and coalesce(l2_hit_rate, shader_clock) is not null")
    none("from 'gpu.parquet' where abs(coverage - coverage_0 - coverage_1) > 1e-9")
    # One of the second GPU's XCCs is silent, which lowers its coverage but not its rates.
    same("select gpu, max(coverage) from 'gpu.parquet' group by gpu", "values (0, 1), (1, 0.875)")
    none("""from 'gpu.parquet' where gpu = 1 and coverage = 0.875
        and abs(shader_clock * duration_ns / 1e9 - SQ_CYCLES / (7 * 4)) > 1""")


if __name__ == "__main__":
    main()
