"""The formula of each ufunc, for booleans, integers and floats. Its operands already have the dtype of NumPy's loop."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._native import Tensor
from .._trace.faults import require
from .._trace.raw import BOOL, FLOAT

Formulas = dict[str, Callable[..., Any]]  # by the name of the ufunc


def signbit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0)


def copysign(size: Tensor, sign: Tensor) -> Tensor:
    return core.where(signbit(size) ^ signbit(sign), -size, size)  # abs would leave a zero with no derivative


def _same(x: Tensor) -> Tensor:
    return x


def _never(x: Tensor) -> Tensor:
    return core.zeros_like(core.astype(x, BOOL))


def _guarded(divide: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """NumPy gives 0 for an integer division by zero."""
    return lambda a, b: core.where(core.equal(b, 0), 0, divide(a, core.where(core.equal(b, 0), 1, b)))


def _integer_power(a: Tensor, b: Tensor) -> Tensor:
    if b.dtype.kind == "i":
        require(b >= 0, ValueError("Integers to negative integer powers are not allowed."))
    return core.pow(a, b)


def gcd(a: Tensor, b: Tensor) -> Tensor:
    a, b = core.abs(a) + core.zeros_like(b), core.abs(b) + core.zeros_like(a)
    loop = core.Loop()
    try:
        x, y = loop.parameter(a.shape, a.dtype), loop.parameter(a.shape, a.dtype)
        loop.end_condition(core.any(core.not_equal(y, 0), range(len(a.shape)), False))
        carries = [(a, x, core.where(core.equal(y, 0), x, y), False), (b, y, _guarded(operator.mod)(x, y), False)]
        return core.abs(loop.finish(core.constant(np.asarray(2**62)), carries, True)[0])
    finally:
        loop.close()


def _bit_count(x: Tensor) -> Tensor:
    bits = (
        core.astype(core.abs(x), np.dtype(np.uint64)) if x.dtype.itemsize == 8 else core.astype(x, np.dtype(np.int64))
    )
    bits = core.abs(bits)
    bits = bits - ((bits >> 1) & 0x5555555555555555)
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56


def cbrt(x: Tensor) -> Tensor:
    root = core.pow(core.abs(x), 1 / 3)
    better = root + (core.abs(x) / (root * root) - root) / 3  # since 1 / 3 is rounded
    return copysign(core.where(core.isfinite(better), better, root), x)


def _halves(x: Tensor) -> tuple[Tensor, Tensor]:
    """Of 26 bits each, so that their products are exact."""
    unit = core.pow(2, core.floor(core.log2(core.abs(x) + 1e-290)) - 24)
    high = core.round(x / unit) * unit
    return high, x - high


def round_exactly(x: Tensor, scale: float) -> Tensor:
    """As Python does, by the exact product. The rounded one misleads only where it is a tie."""
    scaled, (a, b), (c, d) = x * scale, _halves(x), _halves(core.constant(np.float64(scale)))
    error = ((a * c - scaled) + a * d + b * c) + b * d
    is_tie = core.equal(scaled - core.floor(scaled), 0.5) & core.not_equal(error, 0)
    whole = core.where(is_tie, core.floor(scaled) + core.astype(error > 0, FLOAT), core.round(scaled))
    return core.where(core.abs(scaled) < 2.0**52, copysign(whole / scale, x), x)


def _ldexp(x: Tensor, n: Tensor) -> Tensor:
    steps = core.minimum(core.maximum(core.astype(n, FLOAT), -2200), 2200)
    third, wide = core.trunc(steps / 3), core.astype(x, FLOAT)
    return wide * core.pow(2, third) * core.pow(2, third) * core.pow(2, steps - 2 * third)


def _frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    is_plain = core.isfinite(x) & core.not_equal(x, 0)
    guess = core.floor(core.log2(core.where(is_plain, core.abs(core.astype(x, FLOAT)), 0.5))) + 1  # or one off
    size = core.abs(_ldexp(x, -guess))
    exponent = guess + core.astype(is_plain & (size >= 1), FLOAT) - core.astype(is_plain & (size < 0.5), FLOAT)
    return _ldexp(x, -exponent), exponent


def _logaddexp2(a: Tensor, b: Tensor) -> Tensor:
    smaller, larger = core.where(a < b, a, b), core.where(a < b, b, a)  # a tie takes one side, derivatives included
    gap = core.where(core.equal(a, b) & core.isinf(a), 0, smaller - larger)
    return larger + core.log1p(core.pow(2, gap)) / math.log(2)


# An op that is bound under one of a ufunc's names, such as asinh, is that ufunc's formula for floats.
_CORE: Formulas = {
    ufunc.__name__: op
    for name, op in vars(core).items()
    if isinstance(ufunc := vars(np).get(name), np.ufunc) and ufunc.signature is None
}
_ANY: Formulas = {
    "equal": core.equal,
    "not_equal": core.not_equal,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "maximum": core.maximum,
    "minimum": core.minimum,
    "positive": _same,
    "conjugate": _same,
}
_EXACT: Formulas = {
    **_ANY,
    **dict.fromkeys(["floor", "ceil", "trunc"], _same),
    "fmax": core.maximum,
    "fmin": core.minimum,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "isnan": _never,
    "isinf": _never,
    "isfinite": lambda x: ~_never(x),
}
_NUMBERS: Formulas = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "absolute": core.abs,
    "sign": core.sign,
    "square": lambda x: x * x,
}
BOOLEANS: Formulas = {
    **_EXACT,
    "add": operator.or_,
    "multiply": operator.and_,
    "absolute": _same,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
    "logical_not": operator.invert,
}
INTEGERS: Formulas = {
    **_EXACT,
    **_NUMBERS,
    "floor_divide": _guarded(core.floor_divide),
    "remainder": _guarded(operator.mod),
    "fmod": _guarded(core.fmod),
    "divmod": lambda a, b: (_guarded(core.floor_divide)(a, b), _guarded(operator.mod)(a, b)),
    "power": _integer_power,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "reciprocal": lambda x: core.where(core.equal(core.abs(x), 1), x, 0),
    "gcd": gcd,
    "lcm": lambda a, b: _guarded(core.floor_divide)(core.abs(a), gcd(a, b)) * core.abs(b),
    "bitwise_count": _bit_count,
}
FLOATS: Formulas = {
    **_ANY,
    **_NUMBERS,
    **_CORE,
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),
    "divide": operator.truediv,
    "remainder": operator.mod,
    "divmod": lambda a, b: (core.floor_divide(a, b), a % b),
    "modf": lambda x: (copysign(core.where(core.isinf(x), 0, x - core.trunc(x)), x), core.trunc(x)),
    "float_power": core.pow,
    "reciprocal": lambda x: 1 / x,
    "fabs": core.abs,
    "rint": core.round,
    "fmax": lambda a, b: core.where((a >= b) | core.isnan(b), a, b),
    "fmin": lambda a, b: core.where((a <= b) | core.isnan(b), a, b),
    "exp2": lambda x: core.pow(2, x),
    "cbrt": cbrt,
    "logaddexp2": _logaddexp2,
    "signbit": signbit,
    "copysign": copysign,
    "ldexp": _ldexp,
    "frexp": _frexp,
    "heaviside": lambda x, at_zero: core.where(core.equal(x, 0), at_zero, core.maximum(core.sign(x), 0)),
}
