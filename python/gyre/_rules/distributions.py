"""The commonest densities of scipy.stats, and its ranks and moments."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.dispatch import rule
from .._trace.operands import as_array, elements
from .._trace.raw import FLOAT
from .._trace.values import result
from . import special
from .linalg import triangular_solve
from .scipy import floats

_LOG_TAU = math.log(2 * math.pi)


def _special(name: str, *operands: Any) -> Any:
    return result(special.FORMULAS[name](*(elements(x, FLOAT) for x in np.broadcast_arrays(*map(as_array, operands)))))


def _log_gamma(x: Any) -> Any:
    return _special("gammaln", x)


def _student(z: Any, df: Any) -> Any:
    return -_special("betaln", df / 2, 0.5) - np.log(df) / 2 - (df + 1) / 2 * np.log1p(z * z / df)


# The names of the shapes, the support, and the logarithm of the density there.
_DENSITIES: dict[str, Any] = {
    "norm": ((), -math.inf, math.inf, lambda z: -z * z / 2 - _LOG_TAU / 2),
    "uniform": ((), 0, 1, lambda z: z * 0),
    "expon": ((), 0, math.inf, lambda z: -z),
    "laplace": ((), -math.inf, math.inf, lambda z: -abs(z) - math.log(2)),
    "cauchy": ((), -math.inf, math.inf, lambda z: -np.log1p(z * z) - math.log(math.pi)),
    "t": (("df",), -math.inf, math.inf, _student),
    "gamma": (("a",), 0, math.inf, lambda z, a: _special("xlogy", a - 1, z) - z - _log_gamma(a)),
    "beta": (
        ("a", "b"),
        0,
        1,
        lambda z, a, b: _special("xlogy", a - 1, z) + _special("xlog1py", b - 1, -z) - _special("betaln", a, b),
    ),
}


def _standardised(names: tuple[str, ...], x: Any, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """Gives x, the location, the scale and the shapes. A parameter that is not positive is NaN."""
    given = dict(zip((*names, "loc", "scale"), args, strict=False))
    values = {"loc": 0, "scale": 1} | given | kwargs
    if len(given) < len(args) or given.keys() & kwargs or values.keys() != {*names, "loc", "scale"}:
        raise TypeError(f"this distribution takes {', '.join((*names, 'loc'))} and scale")
    x, loc, *others = (as_array(v).astype(FLOAT) for v in (x, *(values[n] for n in ("loc", "scale", *names))))
    return x, loc, *(np.where(each > 0, each, math.nan) for each in others)


def _log_density(name: str, x: Any, *args: Any, **kwargs: Any) -> Any:
    names, low, high, formula = _DENSITIES[name]
    x, loc, scale, *shapes = _standardised(names, x, args, kwargs)
    z = (x - loc) / scale
    value = formula(z, *shapes) - np.log(scale)
    is_outside = ((z < low) | (z > high)) & ~np.isnan(sum(shapes, z))
    return np.where(is_outside, -math.inf, value)[()] if low > -math.inf else value


def _poisson(k: Any, mu: Any) -> Any:
    k, mu = (as_array(x).astype(FLOAT) for x in (k, mu))
    value = np.where((k < 0) | (k % 1 > 0), -math.inf, _special("xlogy", k, mu) - _log_gamma(k + 1) - mu)
    return np.where(mu >= 0, value, math.nan)[()]


def _binomial(k: Any, n: Any, p: Any) -> Any:
    k, n, p = (as_array(x).astype(FLOAT) for x in (k, n, p))
    ways = _log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)
    value = ways + _special("xlogy", k, p) + _special("xlog1py", n - k, -p)
    value = np.where((k < 0) | (k > n) | (k % 1 > 0), -math.inf, value)
    return np.where((n >= 0) & (n % 1 == 0) & (p >= 0) & (p <= 1), value, math.nan)[()]


def _multivariate_normal(x: Any, mean: Any, cov: Any) -> Any:
    x, mean, cov = (as_array(each).astype(FLOAT) for each in (x, mean, cov))
    if mean.ndim != 1 or cov.dims != mean.dims * 2 or x.dims[-1:] != mean.dims or len(mean) < 2:
        refuse("multivariate_normal can be compiled for a mean of 2 or more elements and a full matrix; use np.diag")
    root = np.linalg.cholesky(cov)
    z = triangular_solve(root, (x - mean).reshape(-1, len(mean)).T, True, False)
    value = -((z * z).sum(0) + len(mean) * _LOG_TAU) / 2 - np.log(np.diagonal(root)).sum()
    return value.reshape(x.shape[:-1]).squeeze()[()]


def _register(name: str, kind: str, logarithm: Any) -> None:
    rule(f"scipy.stats.{name}.log{kind}")(logarithm)
    rule(f"scipy.stats.{name}.{kind}")(lambda *args, **kwargs: np.exp(logarithm(*args, **kwargs)))


for _name in _DENSITIES:
    _register(_name, "pdf", functools.partial(_log_density, _name))
_register("multivariate_normal", "pdf", _multivariate_normal)
_register("poisson", "pmf", _poisson)
_register("binom", "pmf", _binomial)


def _normal(name: str, formula: Any) -> None:
    rule(f"scipy.stats.norm.{name}")(lambda x, *args, **kwargs: formula(*_standardised((), x, args, kwargs)))


_normal("cdf", lambda x, loc, scale: _special("ndtr", (x - loc) / scale))
_normal("sf", lambda x, loc, scale: _special("ndtr", (loc - x) / scale))
_normal("ppf", lambda q, loc, scale: _special("ndtri", q) * scale + loc)


@rule("scipy.stats.rankdata")
def rankdata(a: Any) -> Any:
    values = as_array(a).ravel()
    ordered = np.sort(values)
    ranks = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") + 1) / 2
    return np.where(np.isnan(values).any(), math.nan, ranks)


@rule("scipy.stats.zscore")
def zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    """NaN where all are alike, as far as rounding shows."""
    x = floats(a)
    mean, spread = x.mean(axis, keepdims=True), x.std(axis, ddof=ddof, keepdims=True)
    return (x - mean) / np.where(spread <= abs(mean) * np.finfo(x.dtype).eps, math.nan, spread)


rule("scipy.stats.skew")(lambda a, axis=0: (zscore(a, axis) ** 3).mean(axis))
rule("scipy.stats.kurtosis")(lambda a, axis=0: (zscore(a, axis) ** 4).mean(axis) - 3)
