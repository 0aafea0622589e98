"""The type of a number where paths join.

After a branch it is exact: the number has a type that holds all the values, and the choice between its true ones
beside that, for the few operations that can tell. A variable of a loop has the wider type alone, so that a sum that
starts at 0 is a plain reduction.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._trace import integers
from .._trace.raw import BOOL, FLOAT, INT, DType
from .._trace.state import Origins, either
from .._trace.values import PYTHON_TYPES, Numeric, Scalar, dtype_of, is_weak, limits, origins_of
from .purity import module_of

WHOLE_FLOATS = 2**53  # a float64 holds every integer up to here


class Number:
    """`options` has one of these for each true type, if there are several. `constant` is its value, if known."""

    def __init__(self, dtype: DType, weak: bool, bounds: tuple[int, int], origins: Origins) -> None:
        self.dtype, self.weak, self.origins = dtype, weak, origins
        self.bounds = bounds if weak and dtype.kind in "bi" else limits(dtype)
        self.options: tuple[Number, ...] = ()
        self.constant: Any = None

    @staticmethod
    def of(value: Any) -> Number:
        bounds = integers.bounds(value) if dtype_of(value).kind in "biu" else (0, 1)
        number = Number(dtype_of(value), is_weak(value), bounds, origins_of(value))
        if type(value) is not Scalar:
            number.constant = value
        elif value.exact is not None:
            number.options = tuple(map(Number.of, value.exact.options))
        return number

    def __eq__(self, other: object) -> bool:
        return type(other) is Number and self._key() == other._key()

    def _key(self) -> tuple[Any, ...]:
        return self.dtype, self.weak, self.bounds, [(o, repr(o.constant)) for o in self.options]

    def is_like(self, other: Number) -> bool:
        return self.dtype == other.dtype and self.weak == other.weak

    def _widened(self, other: Number) -> Number:
        dtype = np.promote_types(self.dtype, other.dtype)
        if self.weak != other.weak:
            weak, strong = (self, other) if self.weak else (other, self)
            # An integer that is surely too large for NumPy's type widens it. Any other is checked as it is converted.
            low, high = limits(strong.dtype)
            if strong.dtype.kind not in "iu" or weak.dtype != INT or (weak.bounds[0] <= high and weak.bounds[1] >= low):
                dtype = np.result_type(PYTHON_TYPES[weak.dtype](), strong.dtype)
        bounds = min(self.bounds[0], other.bounds[0]), max(self.bounds[1], other.bounds[1])
        number = Number(dtype, self.weak and other.weak, bounds, either(self.origins, other.origins))
        number.constant = self.constant if repr(self.constant) == repr(other.constant) else None
        return number

    def fits(self, dtype: DType) -> bool:
        """Whether that holds its values exactly."""
        if self.dtype.kind in "iu":
            whole = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind in "fc" else 0
            low, high = (-whole, whole) if whole else limits(dtype)
            return low <= self.bounds[0] and self.bounds[1] <= high
        with np.errstate(all="ignore"):
            is_kept = self.constant is not None and np.asarray(self.constant).astype(dtype).item() == self.constant
        return is_kept or np.can_cast(self.dtype, dtype)

    def join(self, other: Number) -> Number:
        options = list(self.options or [self])
        for new in other.options or [other]:
            at = next((at for at, old in enumerate(options) if old.is_like(new)), len(options))
            options[at : at + 1] = [options[at]._widened(new) if at < len(options) else new]
        if len(options) == 1:
            return options[0]
        number = functools.reduce(Number._widened, options)
        if number.dtype != np.uint64 and not all(option.fits(number.dtype) for option in options):
            number = Number(np.result_type(*(o.dtype for o in options)), number.weak, number.bounds, number.origins)
        number.options, number.origins = tuple(options), either(self.origins, other.origins)
        return number

    def loosened(self, origins: Origins, is_exact: bool) -> Number:
        """For any trip of a loop."""
        wide = self if is_exact or not self.options else functools.reduce(Number._widened, self.options)
        bounds = integers.loosened(*wide.bounds) if wide.dtype == INT else wide.bounds
        number = Number(wide.dtype, wide.weak, bounds, either(self.origins, origins))
        number.options = tuple(option.loosened(origins, True) for option in wide.options)
        return number


_ARITHMETIC = {getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")}
_ARITHMETIC |= {getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs")}
_PROMOTING = _ARITHMETIC | {operator.setitem, operator.iadd, operator.isub, operator.imul, operator.itruediv}

_TAKING_VALUES = {np.array, np.asarray, np.full, np.where, np.clip}


def _type(number: Any) -> Any:
    return PYTHON_TYPES[dtype_of(number)]() if is_weak(number) else number.dtype


def exactly(function: Any, args: Any, mixed: Scalar, wide: Callable[[], Any], each: Callable[[], Any]) -> Any:
    """A call on a number of several types: that on its `wide` type if it comes to the same, or else one for `each`."""
    options = mixed.exact.options
    if function is operator.setitem and mixed is args[1]:
        return wide()
    if not all(Number.of(option).fits(mixed.dtype) for option in options):
        return each()
    module = module_of(function)
    takes_values = isinstance(function, np.ufunc) or module == "_operator" or function in _TAKING_VALUES
    if not takes_values and (mixed.dtype.kind in "iu" or not module.startswith("numpy")):  # as a count, say
        return wide()
    other: Any = args[-1] if args and args[0] is mixed else args[0] if args else None
    is_plain = type(other) is not Scalar or other.exact is None
    is_typed = isinstance(other, Numeric | np.generic) and not is_weak(other) and is_plain
    if (
        function in _PROMOTING
        and is_typed
        and len({np.result_type(_type(n), other.dtype) for n in (mixed, *options)}) == 1
    ):
        return wide()
    value = each()
    is_double = (
        mixed.dtype == FLOAT and not mixed.weak and all(is_weak(option) or option.dtype == FLOAT for option in options)
    )
    if function in _ARITHMETIC and is_double and type(value) is Scalar and value.dtype in (FLOAT, BOOL):
        same = wide()  # which has no branch to wait for
        value = value.wide() if value.exact is None else value
        value.raw = same.raw if type(same) is Scalar and same.dtype == value.dtype else value.raw
    return value
