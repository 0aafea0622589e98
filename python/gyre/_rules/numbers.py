"""The operators of Python's own numbers, which raise where NumPy's would wrap or give NaN."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from .. import _native as core
from .._trace import integers
from .._trace.faults import require, require_compilable
from .._trace.integers import MAX, MIN, as_int, bounds, tensor
from .._trace.operands import elements
from .._trace.raw import BOOL, COMPLEX, FLOAT, INT, Raw
from .._trace.values import Int, Scalar, dtype_of, origins_of
from . import complexes
from .ufuncs import multiplied

_COMPARE = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_COMPARE |= {"eq": core.equal, "ne": core.not_equal}  # type: ignore[dict-item]
_BITS = {"and_": operator.and_, "or_": operator.or_, "xor": operator.xor}


def weak(raw: Raw, *sources: Any) -> Scalar:
    return Scalar(raw, True, origins_of(*sources))


def _require_nonzero(divisor: Any, message: str) -> None:
    if type(divisor) is not Scalar:
        if divisor == 0:
            raise ZeroDivisionError(message)
    elif divisor.dtype.kind not in "ib" or divisor.low <= 0 <= divisor.high:
        require(elements(divisor, BOOL), ZeroDivisionError(message))


def _floor_divide(a: Int, b: Int) -> Int:
    if isinstance(b, int) and b > 0:
        return integers.divide(a, b)
    _require_nonzero(b, "integer division or modulo by zero")
    (low, high), x, y = bounds(a), tensor(a), tensor(b)
    if low == MIN and bounds(b)[0] < 0:
        require(core.not_equal(x, MIN) | core.not_equal(y, -1), integers.overflow())
    size = max(-low, high)
    return integers.make(core.floor_divide(x, y), 0 if low >= 0 and bounds(b)[0] >= 0 else -size, size, a, b)


def _modulo(a: Int, b: Int) -> Int:
    _require_nonzero(b, "integer modulo by zero")
    low, high = bounds(b)
    ends = [end if abs(end) == integers.TAME else end - 1 for end in (-low, high)]
    return integers.make(tensor(a) % tensor(b), min(-ends[0], 0), max(ends[1], 0), a, b)


def _bitwise(name: str) -> Callable[[Int, Int], Int]:
    def operate(a: Int, b: Int) -> Int:
        spans = bounds(a), bounds(b)
        width = max((~end if end < 0 else end).bit_length() for span in spans for end in span)
        low, high = 0 if min(spans)[0] >= 0 else -(2**width), 2**width - 1
        if name == "and_" and max(spans)[0] >= 0:
            low, high = 0, min(high for low, high in spans if low >= 0)
        return integers.make(_BITS[name](tensor(a), tensor(b)), low, high, a, b)

    return operate


def _shift_count(count: Int) -> Any:
    if isinstance(count, int) and count < 0:
        raise ValueError("negative shift count")
    if bounds(count)[0] < 0:
        require(tensor(count) >= 0, ValueError("negative shift count"))
    return tensor(count)


def _shift_left(a: Int, b: Int) -> Int:
    count, x = _shift_count(b), tensor(a)
    low, high = (end << min(max(bounds(b)[1], 0), 64) for end in bounds(a))
    if low < MIN or high > MAX:
        require(core.equal((x << count) >> count, x), integers.overflow())
    return integers.make(x << count, min(low, bounds(a)[0]), max(high, bounds(a)[1]), a, b)


def _shift_right(a: Int, b: Int) -> Int:
    low, high = (end >> min(max(bounds(b)[0], 0), 64) for end in bounds(a))
    return integers.make(tensor(a) >> _shift_count(b), min(low, 0), max(high, -1 if bounds(a)[1] < 0 else 0), a, b)


def _integer_power(a: Int, b: Int) -> Any:
    if isinstance(b, int) and b <= 64:
        if b <= 0:
            return _float_power(a, b) if b else 1
        return multiplied(a, b, lambda x, y: integers.multiply(x, y, checked=True))
    if bounds(b)[0] < 0:
        require_compilable(tensor(b) >= 0, "a negative power of an integer is a float; convert the base with float()")
    exact, estimate = core.pow(tensor(a), tensor(b)), core.pow(elements(a, FLOAT), elements(b, FLOAT))
    require(core.abs(estimate - core.astype(exact, FLOAT)) < 2.0**63, integers.overflow())
    return integers.make(exact, 0 if bounds(a)[0] >= 0 else MIN, MAX, a, b)


def _float_power(a: Any, b: Any) -> Scalar:
    x, y = elements(a, FLOAT), elements(b, FLOAT)
    is_plain = type(b) is not Scalar
    if not is_plain or b < 0:
        error = ZeroDivisionError("0.0 cannot be raised to a negative power")
        require(core.not_equal(x, 0) | ~((y < 0) & core.isfinite(y)), error)
    if dtype_of(b).kind == "f" and not (is_plain and b % 1 == 0) and not (type(a) is not Scalar and a >= 0):
        is_complex = (x < 0) & core.isfinite(x) & (core.floor(y) < y)
        require_compilable(~is_complex, "a fractional power of a negative float is complex; convert it with complex()")
    value = multiplied(x, int(b), operator.mul) if is_plain and b in (1, 2, 3, 4) else core.pow(x, y)
    if not (is_plain and 0 <= b <= 1):
        require(~(core.isinf(value) & core.isfinite(x) & core.isfinite(y)), OverflowError(34, "Result too large"))
    return weak(value, a, b)


def _on_floats(formula: Callable[..., Any], zero: str = "") -> Callable[[Any, Any], Scalar]:
    def operate(a: Any, b: Any) -> Scalar:
        if zero:
            _require_nonzero(b, zero)
        return weak(formula(elements(a, FLOAT), elements(b, FLOAT)), a, b)

    return operate


def _on_complex(formula: Callable[..., Any], zero: str = "") -> Callable[[Any, Any], Scalar]:
    def operate(a: Any, b: Any) -> Scalar:
        if zero:
            _require_nonzero(b, zero)
        return weak(formula(elements(a, COMPLEX), elements(b, COMPLEX)), a, b)

    return operate


def _complex_power(a: Any, b: Any) -> Scalar:
    z, w = elements(a, COMPLEX), elements(b, COMPLEX)
    if type(b) in (int, float) and 1 <= b <= 100 and b % 1 == 0:
        value = multiplied(z, int(b), complexes.multiply)
    else:
        error = ZeroDivisionError("0.0 to a negative or complex power")
        require(~(complexes.is_zero(z) & ((w.real < 0) | core.not_equal(w.imag, 0))), error)
        value = complexes.power(z, w)
    require(~complexes.FORMULAS["isinf"](value), OverflowError("complex exponentiation"))
    return weak(value, a, b)


def _compare_integers(name: str) -> Callable[[Int, Int], Any]:
    def operate(a: Int, b: Int) -> Any:
        (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
        corners = {getattr(operator, name)(x, y) for x, y in ((a_low, b_high), (a_high, b_low))}
        if len(corners) == 1 and (name not in ("eq", "ne") or a_high < b_low or b_high < a_low):
            return corners.pop()
        return weak(_COMPARE[name](tensor(a), tensor(b)), a, b)

    return operate


def _compare_floats(compare: Callable[..., Any]) -> Callable[[Any, Any], Scalar]:
    """Python compares an integer with a float exactly, even one that rounds to that float."""

    def operate(a: Any, b: Any) -> Scalar:
        x, y = elements(a, FLOAT), elements(b, FLOAT)
        sizes = [abs(end) for number in (a, b) if dtype_of(number).kind == "i" for end in bounds(number)]
        if all(size <= 2**53 or size == integers.TAME or size > -MIN for size in sizes):
            return weak(compare(x, y), a, b)
        is_close = core.equal(x, y) & (x < 2.0**63)
        wholes = (core.astype(elements(number), INT) for number in (a, b))
        return weak(core.where(is_close, compare(*wholes), compare(x, y)), a, b)

    return operate


# By the kind of the wider operand, and the name of the operator.
_OPERATORS: dict[str, dict[str, Callable[[Any, Any], Any]]] = {
    "i": {
        "add": lambda a, b: integers.add(a, b, checked=True),
        "sub": lambda a, b: integers.subtract(a, b, checked=True),
        "mul": lambda a, b: integers.multiply(a, b, checked=True),
        "truediv": _on_floats(operator.truediv, "division by zero"),
        "floordiv": _floor_divide,
        "mod": _modulo,
        "pow": _integer_power,
        "lshift": _shift_left,
        "rshift": _shift_right,
        **{name: _bitwise(name) for name in _BITS},
        **{name: _compare_integers(name) for name in _COMPARE},
    },
    "f": {
        **{name: _on_floats(getattr(operator, name)) for name in ("add", "sub", "mul")},
        "truediv": _on_floats(operator.truediv, "float division by zero"),
        "floordiv": _on_floats(core.floor_divide, "float floor division by zero"),
        "mod": _on_floats(operator.mod, "float modulo"),
        "pow": _float_power,
        **{name: _compare_floats(formula) for name, formula in _COMPARE.items()},
    },
    "c": {
        "add": _on_complex(complexes.add),
        "sub": _on_complex(complexes.subtract),
        "mul": _on_complex(complexes.multiply),
        "truediv": _on_complex(complexes.divide, "complex division by zero"),
        "pow": _complex_power,
        "eq": _on_complex(complexes.equal),
        "ne": _on_complex(complexes.FORMULAS["not_equal"]),
    },
}


def binary(name: str, a: Any, b: Any) -> Any:
    kinds = dtype_of(a).kind + dtype_of(b).kind
    if kinds == "bb" and name in _BITS:
        return weak(_BITS[name](elements(a, BOOL), elements(b, BOOL)), a, b)
    kind = "c" if "c" in kinds else "f" if "f" in kinds else "i"
    if name not in _OPERATORS[kind]:
        raise TypeError(f"unsupported operand types for {name}: {'complex' if kind == 'c' else 'float'}")
    return _OPERATORS[kind][name](*((as_int(a), as_int(b)) if kind == "i" else (a, b)))


def unary(name: str, x: Scalar) -> Any:
    if x.dtype.kind in "bi":
        value = as_int(x)
        if name == "pos" or (name == "abs" and bounds(value)[0] >= 0):
            return value
        opposite = integers.subtract(-1 if name == "invert" else 0, value, checked=True)
        return integers.maximum(integers.maximum(value, opposite), 0) if name == "abs" else opposite
    if name == "invert":
        raise TypeError(f"bad operand type for unary ~: '{x.python_type.__name__}'")
    real = {"neg": operator.neg, "pos": lambda same: same, "abs": core.abs}
    formula = complexes.FORMULAS[{"neg": "negative", "pos": "positive", "abs": "absolute"}[name]]
    return weak((real[name] if x.dtype.kind == "f" else formula)(x.raw), x)
