"""The functions of scipy.special and of math that the core lacks. They compute in float64."""

import math
from collections.abc import Callable, Sequence

from .. import _native as core
from .._native import Tensor
from .._trace.raw import FLOAT
from .reals import Formulas, copysign

_SHIFT = 10  # from here on the asymptotic series are accurate to the last bit
# The Bernoulli numbers B2, B4, ..., which give the series of both log-gamma and digamma.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _series(terms: Sequence[float], x: Tensor) -> Tensor:
    total = core.zeros_like(x) + terms[-1]
    for term in reversed(terms[:-1]):
        total = total * x + term
    return total


def _sin_pi(x: Tensor) -> Tensor:
    nearest = core.round(x)
    return core.sin(math.pi * (x - nearest)) * (1 - 2 * (nearest % 2))


def _stirling(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For x > 0: a point y past the shift, the series there, and the product of the factors from x to y."""
    product, y = core.zeros_like(x) + 1, x
    for _ in range(_SHIFT):
        product, y = core.where(y < _SHIFT, product * y, product), core.where(y < _SHIFT, y + 1, y)
    terms = [number / ((2 * k + 2) * (2 * k + 1)) for k, number in enumerate(_BERNOULLI)]
    return y, _series(terms, 1 / (y * y)) / y, product


def _rounded(x: Tensor, is_whole: Tensor) -> Tensor:
    """Exact where it should be a whole number, with its derivative as it was."""
    return x + core.stop_gradient(core.where(is_whole & core.isfinite(x), core.round(x) - x, 0))


def lgamma(x: Tensor) -> Tensor:
    y, tail, product = _stirling(core.where(x > 0, x, 1 - x))
    right = (y - 0.5) * core.log(y) - y + math.log(2 * math.pi) / 2 + tail - core.log(product)
    value = core.where(x > 0, right, math.log(math.pi) - core.log(core.abs(_sin_pi(x))) - right)
    return core.where(core.isinf(x), math.inf, _rounded(value, core.equal(x, 1) | core.equal(x, 2)))


def gamma(x: Tensor) -> Tensor:
    y, tail, product = _stirling(core.where(x > 0, x, 1 - x))
    root = core.pow(y, (y - 0.5) / 2)
    right = core.where(
        y > 172, math.inf, root * core.exp(-y) * root * math.sqrt(2 * math.pi) * core.exp(tail) / product
    )
    is_whole = core.equal(x, core.round(x))
    left = core.where(core.equal(x, 0), 1 / x, core.where(is_whole, math.nan, math.pi / (_sin_pi(x) * right)))
    return core.where(x > 0, _rounded(right, is_whole), left)


def digamma(x: Tensor) -> Tensor:
    y, total = core.where(x > 0, x, 1 - x), core.zeros_like(x)
    for _ in range(_SHIFT):
        total, y = core.where(y < _SHIFT, total + 1 / y, total), core.where(y < _SHIFT, y + 1, y)
    terms = [number / (2 * k + 2) for k, number in enumerate(_BERNOULLI)]
    right = core.log(y) - 0.5 / y - _series(terms, 1 / (y * y)) / (y * y) - total
    left = right - math.pi / core.tan(math.pi * (x - core.round(x)))
    return core.where(x > 0, right, core.where(core.equal(x, 0), -1 / x, core.where(core.isinf(left), math.nan, left)))


def erfc(x: Tensor) -> Tensor:
    """Past 2, where 1 - erf would cancel, by Laplace's continued fraction in its even form."""
    square = x * x
    fraction = core.zeros_like(x)
    for k in range(28, 0, -1):
        fraction = k * (k - 0.5) / (square + (2 * k + 0.5) - fraction)
    tail = core.exp(-square) * x / (math.sqrt(math.pi) * (square + 0.5 - fraction))
    return core.where(x > 2, core.where(x > 30, 0, tail), 1 - core.erf(x))


def ndtri(p: Tensor) -> Tensor:
    """By Newton's steps on the logarithm of the nearer tail, which is concave, so they converge from any start."""
    tail = core.where(p < 0.5, p, 1 - p)
    depth = core.sqrt(-2 * core.log(tail))
    z = core.maximum(depth - core.log(1 + 2.5 * depth) / depth, 0)
    for _ in range(5):
        rest = erfc(z * math.sqrt(0.5)) / 2
        z = z + core.log(rest / tail) * rest * math.sqrt(2 * math.pi) * core.exp(core.minimum(z * z / 2, 709))
    z = core.where(core.equal(tail, 0), math.inf, _rounded(z, core.equal(tail, 0.5)))
    return core.where(p < 0.5, -z, z)


def _erfinv(x: Tensor) -> Tensor:
    """From the tail, with one of Newton's steps where that has lost the digits of a small x."""
    y = ndtri((1 - core.abs(x)) / 2) * -math.sqrt(0.5)
    better = y - (core.erf(y) - core.abs(x)) * core.exp(y * y) * (math.sqrt(math.pi) / 2)
    return copysign(core.where(core.abs(x) < 0.5, better, y), x)


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _times_log(log: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    def formula(x: Tensor, y: Tensor) -> Tensor:
        product = x * log(y)
        at_zero = core.where(core.isnan(product), 0, product + 0)  # which keeps the derivative by x
        return core.where(core.equal(x, 0) & ~core.isnan(y), at_zero, product)

    return formula


def _wide(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands: formula(*(core.astype(x, FLOAT) for x in operands))


FORMULAS: Formulas = {
    "erf": core.erf,
    "erfc": _wide(erfc),
    "ndtr": _wide(lambda x: erfc(x * -math.sqrt(0.5)) / 2),
    "ndtri": _wide(ndtri),
    "erfinv": _wide(_erfinv),
    "betaln": _wide(_log_beta),
    "expit": core.sigmoid,
    "log_expit": lambda x: core.where(x < 0, x, 0) - core.log1p(core.exp(core.where(x < 0, x, -x))),
    "logit": _wide(
        lambda x: core.where(core.abs(x - 0.5) < 0.2, core.log1p((2 * x - 1) / (1 - x)), core.log(x / (1 - x)))
    ),
    "gamma": _wide(gamma),
    "gammaln": _wide(lambda x: core.where(core.isinf(x), x, lgamma(x))),
    "psi": _wide(digamma),
    "xlogy": _times_log(core.log),
    "xlog1py": _times_log(core.log1p),
    "entr": lambda x: core.where(x < 0, -math.inf, -_times_log(core.log)(x, x)),
}
