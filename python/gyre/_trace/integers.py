"""Arithmetic on Python's integers, plain or traced, that keeps track of their bounds.

Bounds spare most checks for overflow and the clamping of most slices. Linear terms show that `x[i:i + 3]` has three
elements. A counter has no bounds, but cannot climb from 2**62 to 2**63 in small steps in any lifetime: so a bound of
exactly TAME stands for "at most 2**62, plus such steps", and a further step leaves it as it is.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .faults import require
from .raw import FLOAT, INT, cast, constant
from .values import Array, Int, Scalar, limits, origins_of
from .views import graph_int

MIN, MAX = limits(INT)
TAME = 2**62 + 2**61
_SMALL_STEP = 64


def overflow() -> OverflowError:
    return OverflowError("a Python integer needs more than 64 bits; use NumPy's integers, which wrap, or floats")


def bounds(value: Any) -> tuple[int, int]:
    return (value.low, value.high) if type(value) is Scalar else (int(value), int(value))


def loosened(low: int, high: int) -> tuple[int, int]:
    """Bounds for a variable of a loop."""
    is_tame = all(abs(bound) <= 2**62 or abs(bound) == TAME for bound in (low, high))
    return (-TAME, TAME) if is_tame else (MIN, MAX)


def is_integer(value: Any) -> bool:
    if type(value) is Scalar or type(value) is Array:
        return value.dtype.kind in "iu" and not value.dims
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def refuse_if_mixed(value: Any) -> None:
    if type(value) is Scalar and value.exact is not None:
        refuse("this number is an integer on only some of the paths that lead here; convert it with int()")


def as_int(value: Any) -> Int:
    """What `operator.index` gives."""
    if type(value) is Array and is_integer(value):
        value = Scalar(value.read())
    if type(value) is not Scalar or not (value.dtype.kind in "iu" or (value.weak and value.dtype.kind == "b")):
        refuse_if_mixed(value)
        if not hasattr(value, "__index__") or (type(value) is Scalar and value.dtype.kind == "b"):
            raise TypeError(f"'{type(value).__name__}' object cannot be interpreted as an integer")
        return int(value.__index__())
    if value.weak and value.dtype == INT:
        return value
    raw: Any = cast(value.raw, INT)
    if value.high > MAX:
        require(raw >= 0, overflow())
    return Scalar(raw, True, value.origins, (value.low, min(value.high, MAX)))


def tensor(value: Int) -> Any:
    if isinstance(value, int) and not MIN <= value <= MAX:
        raise overflow()
    return constant(value, INT) if isinstance(value, int) else value.raw


def make(raw: Tensor, low: int, high: int, *sources: Int) -> Scalar:
    return Scalar(raw, True, origins_of(*sources), (max(low, MIN), min(high, MAX)))


def _terms(value: Int) -> dict[Tensor | None, int]:
    return {None: value} if isinstance(value, int) else value.terms or {value.raw: 1}


def _require_between(value: Int, least: int, most: int) -> None:
    """The test for overflow where the other operand is known, which need not wait for the result."""
    low, high = bounds(value)
    if low < least:
        require(tensor(value) >= least, overflow())
    if high > most:
        require(tensor(value) <= most, overflow())


def add(a: Int, b: Int, checked: bool = False, sign: int = 1) -> Int:
    if isinstance(b, int) and (b == 0 or isinstance(a, int)):
        return a + sign * b if isinstance(a, int) else a
    if isinstance(a, int) and sign == 1:
        return add(b, a, checked)
    terms = dict(_terms(a))
    for atom, factor in _terms(b).items():
        terms[atom] = terms.get(atom, 0) + sign * factor
    terms = {atom: factor for atom, factor in terms.items() if factor}
    if terms.keys() <= {None}:
        return terms.get(None, 0)

    (a_low, a_high), (b_low, b_high) = bounds(a), sorted(sign * bound for bound in bounds(b))
    low, high = a_low + b_low, a_high + b_high
    if min(max(-a_low, a_high), max(-b_low, b_high)) <= _SMALL_STEP:
        low, high = -TAME if -TAME in (a_low, b_low) else low, TAME if TAME in (a_high, b_high) else high
    x, y = tensor(a), tensor(b)
    total = x + y if sign == 1 else x - y
    if checked and isinstance(b, int) and (low < MIN or high > MAX):
        _require_between(a, MIN - sign * b, MAX - sign * b)
    elif checked and (low < MIN or high > MAX):
        require(((x ^ total) & (y ^ total) if sign == 1 else (x ^ y) & (x ^ total)) >= 0, overflow())
    result = make(total, low, high, a, b)
    result.terms = terms if len(terms) <= 4 else None
    return result


def subtract(a: Int, b: Int, checked: bool = False) -> Int:
    return add(a, b, checked, -1)


def multiply(a: Int, b: Int, checked: bool = False) -> Int:
    if isinstance(a, int):
        if isinstance(b, int):
            return a * b
        a, b = b, a
    if isinstance(b, int) and b in (0, 1):
        return a if b else 0
    corners = [p * q for p in bounds(a) for q in bounds(b)]
    x, y = tensor(a), tensor(b)
    product = x * y
    may_wrap = checked and (min(corners) < MIN or max(corners) > MAX)
    if may_wrap and isinstance(b, int):
        _require_between(a, -(-(MIN if b > 0 else MAX) // b), (MAX if b > 0 else MIN) // b)
    elif may_wrap:
        # A product that has wrapped is off by a multiple of 2**64, which floats are accurate enough to see.
        estimate = core.astype(x, FLOAT) * core.astype(y, FLOAT)
        require(core.abs(estimate - core.astype(product, FLOAT)) < 2.0**63, overflow())
    result = make(product, min(corners), max(corners), a, b)
    if isinstance(b, int):
        result.terms = {atom: factor * b for atom, factor in _terms(a).items()}
    return result


def divide(a: Int, divisor: int) -> Int:
    """Rounds down. The divisor is positive."""
    if isinstance(a, int) or divisor == 1:
        return a // divisor if isinstance(a, int) else a
    return make(core.floor_divide(a.raw, divisor), a.low // divisor, a.high // divisor, a)


def minimum(a: Int, b: Int) -> Int:
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if a_high <= b_low or b_high <= a_low:
        return a if a_high <= b_low else b
    return make(core.minimum(tensor(a), tensor(b)), min(a_low, b_low), min(a_high, b_high), a, b)


def maximum(a: Int, b: Int) -> Int:
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if a_high <= b_low or b_high <= a_low:
        return b if a_high <= b_low else a
    return make(core.maximum(tensor(a), tensor(b)), max(a_low, b_low), max(a_high, b_high), a, b)


def wrapped(position: Int, size: Int) -> Int:
    """Counts a negative position from the end."""
    low, high = bounds(position)
    if low >= 0 or high < 0:
        return position if low >= 0 else add(position, size)
    assert isinstance(position, Scalar)
    raw = core.where(position.raw < 0, position.raw + graph_int(size), position.raw)
    return make(raw, min(low + bounds(size)[0], 0), max(high, bounds(size)[1] - 1), position, size)


def count(start: Int, stop: Int, step: Int) -> Int:
    """The length of a range. A step that is traced is positive."""
    if not isinstance(step, int):
        distance = maximum(subtract(stop, start), 0)
        return make(-core.floor_divide(-tensor(distance), step.raw), 0, bounds(distance)[1], distance, step)
    distance = subtract(stop, start) if step > 0 else subtract(start, stop)
    return divide(add(maximum(distance, 0), abs(step) - 1), abs(step))


def product(sizes: Any) -> Int:
    total: Int = 1
    for size in sizes:
        total = multiply(total, size)
    return total
