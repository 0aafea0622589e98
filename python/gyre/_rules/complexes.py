"""Complex arithmetic on pairs of tensors. What the core has is taken from there."""

import math
from collections.abc import Callable
from typing import Any

from .. import _native as core
from .._native import Tensor
from .._trace.raw import Pair, each
from .reals import copysign, signbit


def where(holds: Tensor, a: Pair, b: Pair) -> Pair:
    return Pair(core.where(holds, a.real, b.real), core.where(holds, a.imag, b.imag))


def _one(z: Pair) -> Pair:
    zero = core.zeros_like(z.real)
    return Pair(zero + 1, zero)


def add(a: Pair, b: Pair) -> Pair:
    return Pair(a.real + b.real, a.imag + b.imag)


def subtract(a: Pair, b: Pair) -> Pair:
    return Pair(a.real - b.real, a.imag - b.imag)


def bilinear(product: Callable[[Tensor, Tensor], Tensor], a: Pair, b: Pair) -> Pair:
    real = product(a.real, b.real) - product(a.imag, b.imag)
    return Pair(real, product(a.real, b.imag) + product(a.imag, b.real))


def _of_core(function: Callable[..., list[Tensor]]) -> Callable[..., Pair]:
    return lambda *numbers: Pair(*function(*(part for z in numbers for part in (z.real, z.imag))))


multiply, divide, solve = map(_of_core, (core.complex_multiply, core.complex_divide, core.complex_solve))
exp, log = map(_of_core, (core.complex_exp, core.complex_log))


def absolute(z: Pair) -> Tensor:
    return core.hypot(z.real, z.imag)


def is_zero(z: Pair) -> Tensor:
    return core.equal(z.real, 0) & core.equal(z.imag, 0)


def isnan(z: Pair) -> Tensor:
    return core.isnan(z.real) | core.isnan(z.imag)


def sqrt(z: Pair) -> Pair:
    width, height = (core.where(signbit(part), -part, part) for part in (z.real, z.imag))  # smooth on the axes
    large = core.sqrt(width / 2 + absolute(z) / 2)
    small = core.where(core.equal(large, 0), 0, height / (2 * large))
    is_right = ~signbit(z.real)
    return Pair(core.where(is_right, large, small), copysign(core.where(is_right, small, large), z.imag))


def power(a: Pair, b: Pair) -> Pair:
    at_zero = where(is_zero(b), _one(a), scaled(_one(a), core.where(b.real > 0, core.zeros_like(b.real), math.nan)))
    return where(is_zero(a), at_zero, exp(multiply(b, log(a))))


def scaled(z: Pair, factor: Any) -> Pair:
    return Pair(z.real * factor, z.imag * factor)


def sinh(z: Pair) -> Pair:
    return Pair(core.sinh(z.real) * core.cos(z.imag), core.cosh(z.real) * core.sin(z.imag))


def cosh(z: Pair) -> Pair:
    return Pair(core.cosh(z.real) * core.cos(z.imag), core.sinh(z.real) * core.sin(z.imag))


def tanh(z: Pair) -> Pair:
    flat, steep = core.tanh(z.real), core.tan(z.imag)
    scale, squared = 1 + (flat * steep) * (flat * steep), core.cosh(z.real) * core.cosh(z.real)
    return Pair(flat * (1 + steep * steep) / scale, steep / squared / scale)


def _times_i(z: Pair) -> Pair:
    return Pair(-z.imag, z.real)


def _over_i(z: Pair) -> Pair:
    return Pair(z.imag, -z.real)


def equal(a: Pair, b: Pair) -> Tensor:
    return core.equal(a.real, b.real) & core.equal(a.imag, b.imag)


def less(a: Pair, b: Pair) -> Tensor:
    """NumPy orders by the real parts first."""
    return ((a.real < b.real) & ~isnan(a) & ~isnan(b)) | (core.equal(a.real, b.real) & (a.imag < b.imag))


# By the name of the ufunc.
FORMULAS: dict[str, Callable[..., Any]] = {
    "add": add,
    "subtract": subtract,
    "multiply": multiply,
    "divide": divide,
    "power": power,
    "float_power": power,
    "negative": lambda z: Pair(-z.real, -z.imag),
    "positive": lambda z: z,
    "conjugate": lambda z: Pair(z.real, -z.imag),
    "absolute": absolute,
    "square": lambda z: multiply(z, z),
    "reciprocal": lambda z: divide(_one(z), z),
    "sign": lambda z: where(is_zero(z), z, scaled(z, 1 / absolute(z))),
    "rint": lambda z: each(core.round, z),
    "sqrt": sqrt,
    "exp": exp,
    "exp2": lambda z: exp(scaled(z, math.log(2))),
    "log": log,
    "log2": lambda z: scaled(log(z), 1 / math.log(2)),
    "log10": lambda z: scaled(log(z), 1 / math.log(10)),
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "sin": lambda z: _over_i(sinh(_times_i(z))),
    "cos": lambda z: cosh(_times_i(z)),
    "tan": lambda z: _over_i(tanh(_times_i(z))),
    "equal": equal,
    "not_equal": lambda a, b: ~equal(a, b),
    "less": less,
    "greater": lambda a, b: less(b, a),
    "less_equal": lambda a, b: less(a, b) | equal(a, b),
    "greater_equal": lambda a, b: less(b, a) | equal(a, b),
    "isnan": isnan,
    "isinf": lambda z: core.isinf(z.real) | core.isinf(z.imag),
    "isfinite": lambda z: core.isfinite(z.real) & core.isfinite(z.imag),
}
