"""Sorting, and searching what is sorted."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._trace.dispatch import rule
from .._trace.operands import as_array
from .searching import argsort


@rule(np.lexsort)
def lexsort(keys: Any) -> Any:
    first, *others = map(as_array, keys)
    order: Any = argsort(first)
    for key in others:
        order = np.take_along_axis(order, argsort(np.take_along_axis(key, order, -1)), -1)
    return order
