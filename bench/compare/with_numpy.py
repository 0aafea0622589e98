"""The single kernels in NumPy."""

import numpy as np
from common import Array, Run


def prepare(name: str, inputs: list[Array]) -> Run:
    a, b, row, rows = inputs
    kernels: dict[str, Run] = {
        "add": lambda: a + b,
        "scale_rows": lambda: a * row,
        "where": lambda: np.where(a > b, a, b),
        "cast": lambda: a.astype(np.int32),
        "exp": lambda: np.exp(a),
        "log": lambda: np.log(b),
        "tanh": lambda: np.tanh(a),
        "sin": lambda: np.sin(a),
        "sum_inner": lambda: a.sum(1),
        "sum_outer": lambda: a.sum(0),
        "max_inner": lambda: a.max(1),
        "argmax_inner": lambda: a.argmax(1),
        "cumsum": lambda: a.cumsum(1),
        "transpose": lambda: np.ascontiguousarray(a.T),
        "concatenate": lambda: np.concatenate([a, b], 1),
        "take_rows": lambda: a[rows],
        "matvec": lambda: a @ row,
        "matmul": lambda: a @ b,
    }
    return kernels[name]
