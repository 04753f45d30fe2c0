"""Record AMD Instinct GPUs, and read what limits their kernels.

    with rocspm.record() as run:
        for tile in (16, 32, 64):
            with rocspm.range(f"tile={tile}"):
                launch(tile)
    run.ranges()

This package is a front to the rocspm program, which works out every figure. Tables are pyarrow's.
Import it before the first use of the GPU, or a recording cannot name kernels.
"""

from . import _library
from ._program import DataQualityWarning, Error
from ._record import range as range
from ._record import record
from ._run import Run
from ._run import open as open
from ._view import View

__version__ = "0.0.0"  # A wheel has the version of its program.
# open and range are left out, so that a star import does not hide the built-in ones.
__all__ = ["DataQualityWarning", "Error", "Run", "View", "record"]

_library.load_if_there_is_a_gpu()
