"""What the systems under comparison share.

A rival is a module with_NAME.py, whose prepare(name, inputs) returns a call to time, or None if it has no twin of that
workload.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[], Any]

RIVALS = {"jax": "JAX", "numba": "Numba", "onnxruntime": "ONNX Runtime", "torch": "PyTorch", "numpy": "NumPy"}
YARDSTICKS = {"tuned": "Hand-tuned", "value": "Gyre, value alone"}

# For each system: "us", the time of one call, and "compile_ms", how much longer its first call took.
Row = dict[str, dict[str, float]]


def lead(row: Row, system: str = "gyre") -> float:
    """How many times faster `system` is than the fastest rival."""
    return min(row[rival]["us"] for rival in RIVALS if rival in row) / row[system]["us"]


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as Gyre's tensors do."""
    raw = np.zeros(array.nbytes + 64, np.uint8)
    copy = raw[-raw.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
