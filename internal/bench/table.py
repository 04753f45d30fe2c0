"""Print the nanoseconds that it takes to open a capture and get one of its tables.

Usage: table.py CAPTURE CALL, where CALL is such as kernels()
"""

import sys
import time

import pyarrow  # noqa: F401
import rocspm

start = time.perf_counter_ns()
table = eval(f"run.{sys.argv[2]}", {"run": rocspm.open(sys.argv[1])})
print(time.perf_counter_ns() - start)
assert len(table) > 0
