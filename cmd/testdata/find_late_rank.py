"""Find the GPU that the others wait for, with Dask, in a dataset's steps and in its kernels.

Usage: find_late_rank.py DATASET RANK HOST
"""

import sys

import dask.dataframe as dd


def late_rank(dataset: str) -> int:
    """The others wait for it in their collectives, so it has the least exposed communication."""
    steps = dd.read_parquet(f"{dataset}.steps", columns=["rank", "communication_ns"])
    return int(steps.groupby("rank")["communication_ns"].mean().compute().idxmin())


def late_gpu(dataset: str) -> tuple[str, int]:
    """The last to arrive at a collective spends the least time in it."""
    kernels = dd.read_parquet(f"{dataset}.kernels", columns=["host", "gpu", "name", "duration_ns"])
    collectives = kernels[kernels["name"].str.contains("nccl")]
    times = collectives.groupby(["host", "gpu"], observed=True)["duration_ns"].mean()
    host, gpu = times.compute().idxmin()
    return str(host), int(gpu)


if __name__ == "__main__":
    found = late_rank(sys.argv[1]), late_gpu(sys.argv[1])
    assert found == (int(sys.argv[2]), (sys.argv[3], 0)), found
