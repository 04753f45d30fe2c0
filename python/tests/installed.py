"""Use a freshly installed wheel, with no other package than pyarrow and no compiler. .ci/package runs this.

Usage: installed.py VERSION
"""

import importlib.metadata
import subprocess
import sys
import time
import warnings
from pathlib import Path

import rocspm
from rocspm._program import program

warnings.simplefilter("error")
assert rocspm.__version__ == importlib.metadata.version("rocspm")
assert (Path(rocspm.__file__).parent / "py.typed").exists()
assert subprocess.check_output([program(), "--version"], text=True).split()[-1] == sys.argv[1]

with rocspm.record(simulate="mi300x-cpx", interval=32768, buffer_size="64MiB") as run, rocspm.range("installed"):
    time.sleep(0.2)
assert "installed" in run.ranges()["name"].to_pylist()
assert "matrix" in run.kernels()["verdict"].to_pylist()
assert len(run.calls()) and len(run.samples(kernel="gemm")) and "SIMULATED" in str(run)
try:
    run.plot()
except ImportError as error:
    assert "pip install matplotlib" in str(error)
else:
    raise AssertionError("the environment is not fresh: it has matplotlib")
