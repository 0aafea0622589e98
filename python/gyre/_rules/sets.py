"""Arrays as sets."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._trace.dispatch import rule
from .._trace.operands import as_array, axis_of, known, shape_of
from .._trace.raw import INT
from .creation import arange, zeros
from .shapes import flatten, moveaxis
from .sorting import argsort, lexsort, searchsorted, sort


@rule(np.isin)
def isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    table = sort(test_elements, None)
    found = as_array(searchsorted(table, element, "right") > searchsorted(table, element)) & np.equal(element, element)
    return as_array(~found if invert else found)


@rule(np.unique)
def unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False, axis: Any = None
) -> Any:
    known(return_index, return_inverse, return_counts)
    items: Any = flatten(ar) if axis is None else moveaxis(ar, axis, 0)
    count = items.size_of(0)
    order = argsort(items) if len(items.dims) == 1 else lexsort(items.reshape(count, -1).T[::-1])
    ordered = items[order]
    before = np.roll(ordered, 1, 0)
    differs = ((ordered != before) & (before == before)) if len(items.dims) == 1 else (ordered != before)
    is_first = (arange(count) == 0) | differs.any(tuple(range(1, len(items.dims))))
    starts = np.flatnonzero(is_first)
    found = [ordered[starts] if axis is None else moveaxis(ordered[starts], 0, axis_of(axis, len(items.dims)))]
    if return_index:
        found.append(order[starts])
    if return_inverse:
        found.append(inverse := zeros(shape_of(ar) if axis is None else count, INT))
        inverse.reshape(-1)[order] = np.cumsum(is_first) - 1
    if return_counts:
        found.append(np.diff(starts, append=count))
    return tuple(found) if len(found) > 1 else found[0]


def _kept(keeps: bool, ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    values = flatten(ar1) if assume_unique and not keeps else unique(ar1)
    return values[isin(values, ar2, invert=not keeps)]


def _joined(*arrays: Any) -> Any:
    return np.concatenate([flatten(array) for array in arrays])


rule(np.setdiff1d)(functools.partial(_kept, False))
rule(np.intersect1d)(lambda ar1, ar2, assume_unique=False: _kept(True, ar1, ar2).astype(_joined(ar1, ar2).dtype))
rule(np.union1d)(lambda ar1, ar2: unique(_joined(ar1, ar2)))
rule(np.setxor1d)(lambda ar1, ar2: sort(_joined(_kept(False, ar1, ar2), _kept(False, ar2, ar1))))
