"""The modules math and cmath, which raise where NumPy gives NaN or an infinity."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from .. import _native as core
from .._control.calls import converted
from .._control.loops import each
from .._native import Tensor
from .._trace import integers
from .._trace.containers import List
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.integers import as_int, tensor
from .._trace.operands import elements
from .._trace.raw import COMPLEX, FLOAT, INT, Pair
from .._trace.values import Scalar
from . import complexes, reals, special
from .builtins import scalar, to_float, to_int
from .numbers import weak

Condition = Callable[..., Tensor] | None


def _float(value: Any) -> Any:
    return to_float(value).raw


def _is_pole(x: Tensor) -> Tensor:
    return (x <= 0) & core.equal(x, core.floor(x))


def _real(formula: Callable[..., Tensor], is_outside: Condition = None, overflows: bool = False) -> Any:
    def function(*args: Any) -> Scalar:
        operands = list(map(_float, args))
        if is_outside:
            require(~is_outside(*operands), ValueError("math domain error"))
        value = formula(*operands)
        if overflows:
            are_finite = functools.reduce(operator.and_, map(core.isfinite, operands))
            require(~(core.isinf(value) & are_finite), OverflowError("math range error"))
        return weak(value, *args)

    return function


def _bad_power(x: Tensor, y: Tensor) -> Tensor:
    return core.isfinite(y) & ((core.equal(x, 0) & (y < 0)) | ((x < 0) & core.isfinite(x) & (core.floor(y) < y)))


_FUNCTIONS = {
    **{name: _real(getattr(core, name)) for name in ["atan", "atan2", "tanh", "erf", "isnan", "isinf", "isfinite"]},
    **{name: _real(reals.FLOATS[name]) for name in ["fabs", "copysign", "degrees", "radians", "cbrt"]},
    **{name: _real(getattr(core, name), core.isinf) for name in ("sin", "cos", "tan")},
    **{name: _real(getattr(core, name), lambda x: core.abs(x) > 1) for name in ("asin", "acos")},
    **{name: _real(getattr(core, name), lambda x: x <= 0) for name in ("log2", "log10")},
    **{name: _real(reals.FLOATS[name], overflows=True) for name in ("exp", "exp2", "expm1", "sinh", "cosh")},
    "sqrt": _real(core.sqrt, lambda x: x < 0),
    "log1p": _real(core.log1p, lambda x: x <= -1),
    "asinh": _real(core.asinh),
    "acosh": _real(core.acosh, lambda x: x < 1),
    "atanh": _real(core.atanh, lambda x: core.abs(x) >= 1),
    "pow": _real(core.pow, _bad_power, overflows=True),
    "fmod": _real(core.fmod, lambda x, y: (core.isinf(x) | core.equal(y, 0)) & ~core.isnan(x + y * 0)),
    "hypot": _real(lambda *sides: functools.reduce(core.hypot, sides[1:], core.abs(sides[0]))),
    "erfc": _real(special.erfc),
    "gamma": _real(special.gamma, _is_pole, overflows=True),
    "lgamma": _real(special.lgamma, lambda x: _is_pole(x) & core.isfinite(x), overflows=True),
    **{name: functools.partial(to_int, rounding=getattr(core, name)) for name in ("floor", "ceil", "trunc")},
    "modf": lambda x: tuple(weak(part, x) for part in reals.FLOATS["modf"](_float(x))),
    "frexp": lambda x: tuple(
        weak(core.astype(p, t), x) for p, t in zip(reals.FLOATS["frexp"](_float(x)), (FLOAT, INT), strict=True)
    ),
    "ldexp": lambda x, n: _real(lambda size: reals.FLOATS["ldexp"](size, tensor(as_int(n))), overflows=True)(x),
}
RULES.update({getattr(math, name): function for name, function in _FUNCTIONS.items()})

_natural_log = _real(core.log, lambda x: x <= 0)
rule(math.log)(lambda x, base=None: _natural_log(x) if base is None else _natural_log(x) / _natural_log(base))
rule(math.dist)(lambda p, q: RULES[math.hypot](*(a - b for a, b in zip(p, q, strict=True))))


@rule(math.gcd)
def _gcd(*numbers: Any) -> Any:
    values = [abs(as_int(number)) for number in numbers]
    return integers.make(functools.reduce(reals.gcd, map(tensor, values)), 0, integers.MAX, *values)


rule(math.lcm)(lambda a, b: abs(as_int(a) // integers.maximum(_gcd(a, b), 1) * as_int(b)))


@rule(math.isqrt)
def _isqrt(number: Any) -> Any:
    n = tensor(as_int(number))
    require(n >= 0, ValueError("isqrt() argument must be nonnegative"))
    guess = core.astype(core.sqrt(core.astype(n, FLOAT)), n.dtype)  # right, or one too large
    return integers.make(core.where(guess * guess - n > 0, guess - 1, guess), 0, math.isqrt(integers.MAX), number)


@rule(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Scalar:
    x, y = _float(a), _float(b)
    room = core.maximum(_float(rel_tol) * core.maximum(core.abs(x), core.abs(y)), _float(abs_tol))
    return weak(core.equal(x, y) | (core.isfinite(x) & core.isfinite(y) & (core.abs(x - y) <= room)), a, b)


@rule(math.prod, always=True)
def _prod(items: Any, *, start: Any = 1) -> Any:
    state = List([start])
    each(items, lambda item: state.__setitem__(0, state[0] * item))
    return state[0]


@rule(math.comb)
@converted
def _comb(n: Any, k: Any) -> Any:
    n, k, total = operator.index(n), operator.index(k), 1
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    for i in range(1, min(k, n - k) + 1):
        common = math.gcd(total, i)  # so that no step is larger than the result
        total = total // common * ((n - i + 1) // (i // common))
    return total if k <= n else 0


@rule(math.perm, math.factorial)
@converted
def _perm(n: Any, k: Any = None) -> Any:
    n, k = operator.index(n), operator.index(n if k is None else k)
    if n < 0 or k < 0:
        raise ValueError("the arguments must be non-negative integers")
    return math.prod(range(n - k + 1, n + 1)) if k <= n else 0


@rule(math.fsum, always=True)
@converted
def _fsum(items: Any) -> Any:
    """What each addition rounds away is added up in turn, to three times the precision."""
    high, middle, low = 0.0, 0.0, 0.0
    for item in items:
        high, lost = _two_sum(high, float(item))
        middle, lost = _two_sum(middle, lost)
        low += lost
    return (high + middle) + low if math.isfinite(high) else high


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _complex(name: str, has_pole_at_zero: bool = False) -> Any:
    def function(value: Any) -> Scalar:
        z = elements(scalar(value), COMPLEX)
        if has_pole_at_zero:
            require(~complexes.is_zero(z), ValueError("math domain error"))
        result = complexes.FORMULAS[name](z)
        if isinstance(result, Pair):
            is_finite = complexes.FORMULAS["isfinite"]
            require(is_finite(result) | ~is_finite(z), OverflowError("math range error"))
        return weak(result, value)

    return function


for _name in ["exp", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "isnan", "isinf", "isfinite", "log", "log10"]:
    RULES[getattr(cmath, _name)] = _complex(_name, has_pole_at_zero=_name.startswith("log"))
rule(cmath.phase)(lambda z: weak(complexes.log(elements(scalar(z), COMPLEX)).imag, z))
rule(cmath.polar)(lambda z: (weak(complexes.absolute(elements(scalar(z), COMPLEX)), z), RULES[cmath.phase](z)))
rule(cmath.rect)(
    lambda r, phi: weak(Pair(_float(r) * core.cos(_float(phi)), _float(r) * core.sin(_float(phi))), r, phi)
)
