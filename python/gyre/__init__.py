"""Compiles unchanged NumPy functions, loops included, to machine code.

>>> @gyre.jit
... def total(xs):
...     result = 0
...     for x in xs:
...         result += x
...     return result
"""

import importlib
from typing import TYPE_CHECKING

from . import _rules  # noqa: F401
from ._benchmark import BenchmarkReport, Timing, benchmark
from ._derivatives import (
    checkpoint,
    custom_jvp,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jvp,
    stop_gradient,
    value_and_grad,
    vjp,
)
from ._errors import TraceError
from ._function import Concrete, Function, Stats, eager, jit
from ._native import num_threads, set_num_threads
from ._rules.linalg import try_solve
from ._transforms import vmap

__all__ = [
    "BenchmarkReport",
    "Concrete",
    "Function",
    "Stats",
    "Timing",
    "TraceError",
    "benchmark",
    "checkpoint",
    "custom_jvp",
    "custom_vjp",
    "eager",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "num_threads",
    "set_num_threads",
    "stop_gradient",
    "try_solve",
    "value_and_grad",
    "vjp",
    "vmap",
]

if TYPE_CHECKING:
    from . import onnx as onnx
else:

    def __getattr__(name: str) -> object:
        if name != "onnx":
            raise AttributeError(f"module 'gyre' has no attribute '{name}'")
        return importlib.import_module(".onnx", __name__)
