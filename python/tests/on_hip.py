"""Record real HIP calls over the mock driver. Package inapp runs this, and checks what the driver saw.

Usage: on_hip.py SCENARIO HIP-LIBRARY CODE-OBJECT
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

# The mock's kernels do what their grid's depth says. The first keeps the matrix units busy, and the second the memory.
MATRIX, MEMORY = 101, 102
# The driver's log tells kernels by the width of their grid.
UNRECORDED, RECORDED = 63, 64


class GPU:
    def __init__(self) -> None:
        self.hip = ctypes.CDLL(sys.argv[2])
        module, self.kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.code = Path(sys.argv[3]).read_bytes()
        assert self.hip.hipModuleLoadData(ctypes.byref(module), self.code) == 0
        assert self.hip.hipModuleGetFunction(ctypes.byref(self.kernel), module, b"_Z9gemm_tilev") == 0

    def launch(self, count: int, kind: int = MATRIX, blocks: int = RECORDED) -> None:
        for _ in range(count):
            assert self.hip.hipModuleLaunchKernel(self.kernel, blocks, 1, kind, 256, 1, 1, 0, None, None, None) == 0

    def unrecorded(self) -> None:
        self.launch(5, blocks=UNRECORDED)
        assert self.hip.hipDeviceSynchronize() == 0


def sweep() -> None:
    """Record twice, around the same queue, and never wait for the GPU inside a block."""
    import rocspm

    gpu = GPU()
    for _ in range(2):
        gpu.unrecorded()
        with rocspm.record() as run:
            for tile, kind in ((16, MEMORY), (128, MATRIX)):
                with rocspm.range(f"tile={tile}"):
                    gpu.launch(20, kind)
        rows = {row["name"]: (row["calls"], row["verdict"]) for row in run.ranges().to_pylist()}
        assert rows == {"tile=16": (20, "bandwidth"), "tile=128": (20, "matrix")}, rows
        assert run.kernels()["name"].to_pylist() == ["gemm_tile()"]
        assert not [c for c in run.report["caveats"] if c["code"].startswith(("trace", "no_", "counting", "kernels"))]
    gpu.unrecorded()


def first_use() -> None:
    """Start the runtime inside the block."""
    import rocspm

    with rocspm.record() as run:
        GPU().launch(20)
    assert run.kernels()["calls"].to_pylist() == [20]


def interrupted() -> None:
    """Interrupt a block as Jupyter does, by a signal to the process group. The next block needs the GPU to be free."""
    import rocspm

    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gpu = GPU()
    with contextlib.suppress(KeyboardInterrupt), rocspm.record() as run, rocspm.range("unfinished"):
        gpu.launch(10)
        assert gpu.hip.hipDeviceSynchronize() == 0
        os.killpg(0, signal.SIGINT)
        time.sleep(60)
    with rocspm.record():
        pass
    assert run.report["complete"]
    assert [(row["name"], row["calls"]) for row in run.ranges().to_pylist()] == [("unfinished", 10)]


def only_import() -> None:
    before = subprocess.check_output(["env"])
    import rocspm

    with rocspm.range("nobody listens"):
        GPU().unrecorded()
    assert subprocess.check_output(["env"]) == before
    if (child := os.fork()) == 0:
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def late() -> None:
    gpu = GPU()
    import rocspm

    with warnings.catch_warnings(record=True) as caught, rocspm.record() as run:
        gpu.unrecorded()
    assert "Restart" in str(caught[0].message) and "import rocspm first" in str(caught[0].message), caught
    warnings.simplefilter("ignore")
    assert run.report["kernels"] == [] and run.report["samples"] > 0


if __name__ == "__main__":
    globals()[sys.argv[1]]()
