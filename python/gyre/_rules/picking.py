"""Elements that are picked, or put, by a mask or by their positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.dispatch import rule
from .._trace.faults import require
from .._trace.operands import as_array, elements, shape_of, sizes
from .._trace.raw import INT
from .._trace.values import Array, result
from .creation import arange
from .searching import flatnonzero, select
from .shapes import flatten


@rule(np.choose, method="choose")
def choose(a: Any, choices: Any) -> Any:
    index, options = as_array(a), list(choices)
    require(elements((index >= 0) & (index < len(options))), ValueError("invalid entry in choice array"))
    return select([index == at for at in range(len(options))], options, options[0])[()]


@rule(np.put, method="put")
def put(a: Array, ind: Any, v: Any) -> None:
    flat, places, values = flatten(a), flatten(ind), flatten(v)
    flat[places] = values[arange(places.size_of(0)) % values.size_of(0)]
    a[...] = flat.reshape(shape_of(a))


rule(np.place)(lambda arr, mask, vals: put(arr, flatnonzero(mask), vals))
rule(np.putmask)(
    lambda a, mask, values: put(a, flatnonzero(mask), flatten(np.resize(values, a.size))[flatnonzero(mask)])
)


@rule(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    position: Any = 0
    for index, size in zip(multi_index, sizes(dims), strict=True):
        at = result(elements(index, INT))
        require(elements((at >= 0) & (at < size)), ValueError("invalid entry in coordinates array"))
        position = position * size + at
    return position


@rule(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    vector = as_array(filt)
    if type(filt) is not Array or len(vector.dims) != 1:
        refuse("np.trim_zeros can be compiled for an array of one axis only")
    places, size = arange(vector.size_of(0)), vector.size_of(0)
    start = np.min(np.where(vector != 0, places, size), initial=size) if "f" in trim.lower() else None
    return vector[start : np.max(np.where(vector != 0, places + 1, 0), initial=0) if "b" in trim.lower() else None]
