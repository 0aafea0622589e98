"""The attributes of arrays and numbers, and the methods that are no function of NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._control.branches import truth
from .._control.loops import collect
from .._control.loops import each as for_each
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import ATTRIBUTES, RULES, rule
from .._trace.operands import as_array, operand, shape_of
from .._trace.raw import real_dtype
from .._trace.state import current
from .._trace.values import Array, Scalar
from .builtins import to_complex, to_float, to_int
from .shapes import flatten, reshape, swapaxes, transpose


def _part(value: Any, which: int) -> Any:
    x = value if type(value) is Scalar else operand(value)
    if type(x) is Scalar:
        if x.dtype.kind == "c":
            return Scalar(x.raw.imag if which else x.raw.real, x.weak, x.origins)
        return x.python_type(0) if which else x
    if x.dtype.kind == "c":
        view = x.through(x.steps, x.dims, x.layout, False)
        view.part, view.dtype = which, real_dtype(x.dtype)
        return view
    if which:
        x = RULES[np.zeros_like](x)
        x.writeable = False
    return x


def _strides(x: Any) -> tuple[Any, ...]:
    shape = shape_of(x)
    if type(x) is Array and not x.dense:
        refuse("the strides can be compiled for a contiguous array only; take those of a .copy()")
    return tuple(integers.product((x.dtype.itemsize, *shape[at + 1 :])) for at in range(len(shape)))


ATTRIBUTES.update(
    strides=_strides,
    shape=shape_of,
    ndim=lambda x: len(operand(x).dims),
    size=lambda x: integers.product(shape_of(x)),
    itemsize=lambda x: x.dtype.itemsize,
    nbytes=lambda x: x.size * x.dtype.itemsize,
    T=lambda x: transpose(x) if type(x) is Array else x,
    mT=lambda x: swapaxes(x, -1, -2),
    real=lambda x: _part(x, 0),
    imag=lambda x: _part(x, 1),
    flat=lambda x: reshape(x, -1),
)
RULES.update({getattr(np, name): ATTRIBUTES[name] for name in ("shape", "ndim", "real", "imag")})
rule(np.size)(lambda a, axis=None: as_array(a).size if axis is None else shape_of(a)[axis])
rule(np.isscalar)(lambda element: type(element) is Scalar)
rule(np.iscomplexobj)(lambda x: operand(x).dtype.kind == "c")
rule(np.isrealobj)(lambda x: operand(x).dtype.kind != "c")
rule(np.iscomplex)(lambda x: np.imag(x) != 0)
rule(np.isreal)(lambda x: np.imag(x) == 0)
rule(method="is_integer")(lambda x: truth(np.isfinite(x) & (np.floor(x) == x)))
rule(method="bit_count")(lambda x: to_int(np.bitwise_count(x)))
rule(method="fill")(lambda a, value: a.__setitem__(..., value))


@rule(method="conj conjugate")
def conjugate(x: Any) -> Any:
    if x.dtype.kind != "c":
        return x
    return to_complex(np.conjugate(x)) if type(x) is Scalar and x.weak else np.conjugate(x)


@rule(method="item")
def item(a: Any, *index: Any) -> Any:
    if type(a) is Array:
        if not index and any(size != 1 for size in a.dims):
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        a = (
            a[index]
            if len(index) > 1
            else a[index[0]]
            if index and isinstance(index[0], tuple)
            else flatten(a)[(index or (0,))[0]]
        )
    return {"b": lambda x: Scalar(x.raw, True, x.origins), "f": to_float, "c": to_complex}.get(a.dtype.kind, to_int)(a)


@rule(method="tolist")
def tolist(a: Any) -> Any:
    return collect(lambda add: for_each(a, lambda row: add(tolist(row)))) if a.dims else item(a)


@rule(method="bit_length")
def bit_length(x: Any) -> Any:
    rest = abs(x)
    for shift in (1, 2, 4, 8, 16, 32):
        rest |= rest >> shift
    return to_int(np.bitwise_count(rest))


@rule(method="view")
def view(a: Array, dtype: Any = None) -> Array:
    if dtype is not None and np.dtype(dtype) != a.dtype:
        refuse("the bits of an array cannot be viewed as another dtype when compiled; make that view outside")
    return a[...]


@rule(setattr)
def set_attribute(array: Array, name: str, value: Any) -> None:
    trace = current()
    if name in ("real", "imag", "T"):
        getattr(array, name)[...] = value
    elif name != "shape" or not array.dense or trace.depth or any(array is a for a in trace.inputs.arrays.values()):
        refuse(f"assigning .{name} cannot be compiled here; make a new array, as with .reshape()")
    else:
        reshaped = reshape(array, value)
        array.steps, array.dims, array.layout = reshaped.steps, reshaped.dims, reshaped.layout
