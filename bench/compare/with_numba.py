"""Every core and varied workload, under numba.njit."""

import functools

import numba_core
import numba_varied
from common import Array, Run


def prepare(name: str, inputs: list[Array]) -> Run:
    return functools.partial((vars(numba_core) | vars(numba_varied))[name], *inputs)
