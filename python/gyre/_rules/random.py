"""The methods of NumPy's generators, and of Python's."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import Traced, on_host, rule
from .._trace.faults import require, require_compilable
from .._trace.generators import kind_of, words_of
from .._trace.objects import call
from .._trace.operands import as_array, elements, from_host, known, operand, shape_of, sizes
from .._trace.values import Array
from . import samplers
from .streams import Pcg, Twister


def _needs(holds: Any, message: str) -> None:
    require(elements(holds), ValueError(message))


def _floats(value: Any) -> Any:
    return as_array(value).astype(float)[()]


def _positive(value: Any, name: str, or_zero: bool = False) -> Any:
    """A NaN would keep a loop from ending."""
    value = _floats(value)
    _needs(~(value < 0 if or_zero else value <= 0), f"{name} {'<' if or_zero else '<='} 0")
    require_compilable(elements(value == value), f"{name} is NaN; test for that first")
    return value


def _scale(value: Any) -> Any:
    _needs(~(_floats(value) < 0), "scale < 0")
    return _floats(value)


@converted
def _filled(draw: Any, shape: Any, parameters: Any, dtype: Any) -> Any:
    values = np.empty(math.prod(shape), dtype)
    for i in range(len(values)):
        values[i] = draw(*[each[i] if each.ndim else each for each in parameters])
    return values.reshape(shape)


def _drawn(draw: Any, size: Any, *parameters: Any, dtype: Any = float) -> Any:
    """One of Python's numbers, or an array that has the size, or else the shape of the parameters."""
    if size is None and not any(each.dims for each in parameters):
        return as_array(draw(*parameters)).item()
    shape = sizes(size) if size is not None else shape_of(np.broadcast_arrays(*parameters)[0])
    lines = tuple(np.broadcast_to(each, shape).ravel() if each.dims else each for each in parameters)
    return _filled(draw, shape, lines, dtype)


class _Generator(Traced):
    kind: type[Pcg | Twister] = Twister

    def __init__(self, python_type: type, words: Array) -> None:
        self.python_type = python_type
        self._stream: Any = self.kind(words)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        refuse(f"a generator's .{name} cannot be compiled; draw the numbers outside, and pass them in")

    def _seed(self, seed: Any) -> None:
        if seed is None:
            refuse("a generator with no seed cannot be compiled; seed it outside the jitted function")
        known(seed)
        self._stream.words[:] = from_host(words_of(on_host(self.python_type, seed)))

    @converted
    def _shuffle(self, x: Any, up_to: Any, first: Any = 1) -> None:
        for i in range(len(x) - 1, first - 1, -1):
            j = up_to(i)
            other = x[j].copy() if isinstance(x, np.ndarray) else x[j]
            x[j] = x[i]
            x[i] = other


class _NumPyGenerator(_Generator):
    """What the new interface and the old have in common."""

    def random(self, size: Any = None) -> Any:
        return _drawn(self._stream.unit, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = _floats(high) - _floats(low)
        require(elements(np.isfinite(width)), OverflowError("high - low range exceeds valid bounds"))
        _needs((width >= 0) | (type(self) is RandomState), "high - low < 0")
        return _drawn(lambda start, width: start + width * self._stream.unit(), size, _floats(low), width)

    def standard_normal(self, size: Any = None) -> Any:
        return _drawn(self._stream.normal, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(lambda loc, scale: loc + scale * self._stream.normal(), size, _floats(loc), _scale(scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _drawn(
            lambda mean, sigma: np.exp(mean + sigma * self._stream.normal()), size, _floats(mean), _scale(sigma)
        )

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(lambda scale: scale * self._stream.exponential(), size, _scale(scale))

    def standard_exponential(self, size: Any = None) -> Any:
        return self.exponential(size=size)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _drawn(lambda scale: scale * np.sqrt(2 * self._stream.exponential()), size, _scale(scale))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        def draw(loc: Any, scale: Any) -> Any:
            u = self._stream.unit()
            return loc + scale * np.where(u >= 0.5, -np.log(2 - u - u), np.log(u + u))[()]

        return _drawn(draw, size, _floats(loc), _scale(scale))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        parameters = _positive(shape, "shape", or_zero=True), _scale(scale)
        return _drawn(lambda shape, scale: scale * samplers.gamma(self._stream, shape), size, *parameters)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        return self.gamma(shape, size=size)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(_positive(df, "df") / 2, 2.0, size)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        def draw(half: Any) -> Any:
            return np.sqrt(half) * self._stream.normal() / np.sqrt(samplers.gamma(self._stream, half))

        return _drawn(draw, size, _positive(df, "df") / 2)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return _drawn(lambda a, b: samplers.beta(self._stream, a, b), size, _positive(a, "a"), _positive(b, "b"))

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        alpha = _positive(alpha, "alpha", or_zero=type(self) is Generator)
        require_compilable(
            elements(alpha.max() >= 0.1), "dirichlet needs an alpha of 0.1 or more; divide draws of gamma"
        )
        draws = self.gamma(alpha, size=(*(() if size is None else sizes(size)), len(alpha)))
        return draws / draws.sum(-1, keepdims=True)

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        mean, cov = _floats(mean), _floats(cov)
        if len(mean.dims) != 1 or cov.dims != mean.dims * 2:
            raise ValueError("mean must be a vector, and cov a square matrix of its length")
        draws = self.standard_normal((*(() if size is None else sizes(size)), len(mean)))
        left, variances, right = np.linalg.svd(cov)
        return mean + draws * np.sqrt(variances) @ (left.T if type(self) is Generator else right)

    def geometric(self, p: Any, size: Any = None) -> Any:
        _needs((_floats(p) > 0) & (_floats(p) <= 1), "p <= 0, p > 1 or p contains NaNs")
        return _drawn(lambda p: samplers.geometric(self._stream, p), size, _floats(p), dtype=int)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        _needs((_floats(lam) >= 0) & (_floats(lam) < 9.2e18), "lam < 0, lam is NaN, or lam is too large")
        return _drawn(lambda mean: samplers.poisson(self._stream, mean), size, _floats(lam), dtype=int)

    @converted
    def _binomial(self, n: Any, p: Any) -> Any:
        return 0 if self.kind is Pcg and (n == 0 or p == 0) else samplers.binomial(self._stream, n, p)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if operand(n).dims and operand(n).dtype.kind not in "biu":
            raise TypeError("the numbers of trials must be integers")
        n, p = as_array(n).astype(int)[()], _floats(p)
        _needs((n >= 0) & (p >= 0) & (p <= 1), "n < 0, p < 0, p > 1 or p is NaN")
        return _drawn(self._binomial, size, n, p, dtype=int)

    @converted
    def multinomial(self, n: Any, pvals: Any) -> Any:
        shares = np.asarray(pvals, float)
        if np.ndim(n) or shares.ndim != 1:
            refuse("multinomial can be compiled for one n and one vector; draw the others in a loop")
        _needs(np.all((shares >= 0) & (shares <= 1)) and shares[:-1].sum() <= 1 + 1e-12 and n >= 0, "bad n or pvals")
        counts, left, rest = np.zeros(len(shares), int), int(n), np.float64(1)
        for at in range(len(shares) - 1):
            counts[at] = self._binomial(left, shares[at] / rest)
            left, rest = left - int(counts[at]), rest - shares[at]
            if left <= 0:
                break
        counts[-1] = max(left, 0)
        return counts

    def _integers(self, low: Any, high: Any, size: Any, endpoint: bool = False) -> Any:
        known(endpoint)
        ends = [as_array(end).astype(int)[()] for end in ((0, low) if high is None else (low, high))]
        count = ends[1] - ends[0] + endpoint
        _needs(count > 0, "low >= high")
        require_compilable(elements(count <= 2**32), "integers can be compiled for a range of 2**32; join two draws")
        return _drawn(lambda first, count: first + self._stream.below(count.item()), size, ends[0], count, dtype=int)

    def shuffle(self, x: Any) -> None:
        self._shuffle(x, self._stream.masked)

    @converted
    def permutation(self, x: Any) -> Any:
        shuffled = np.array(x) if np.ndim(x) else np.arange(x)
        self.shuffle(shuffled)
        return shuffled

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        known(replace)
        is_count = integers.is_integer(a)
        count = a if is_count else shape_of(a)[0]
        if type(self) is RandomState and len(operand(a).dims) > 1:
            raise ValueError("a must be 1-dimensional")
        if not replace:
            if p is not None:
                refuse(
                    "a weighted choice without replacement cannot be compiled; draw one at a time, and zero its weight"
                )
            shape = () if size is None else sizes(size)
            _needs(
                integers.product(shape) <= count, "Cannot take a larger sample than population when replace is False"
            )
            at = self._distinct(count, integers.product(shape)).reshape(shape)
        elif p is None:
            at = self._integers(count, None, size)
        else:
            totals: Any = np.cumsum(as_array(p).astype(float))
            is_sound = np.all(as_array(p) >= 0) & (abs(totals[-1] - 1) <= np.finfo(as_array(p).dtype).eps ** 0.5)
            _needs(is_sound & (totals.size == count), "p must be the probabilities of a")
            at = np.searchsorted(totals / totals[-1], self.random(size), "right")
        if is_count:
            return as_array(at).item() if size is None else as_array(at)
        picked = np.take(as_array(a), at, 0)
        return picked if size is None else as_array(picked)


class Generator(_NumPyGenerator):
    kind = Pcg

    def integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False) -> Any:
        drawn = self._integers(low, high, size, endpoint)
        return as_array(drawn)[()] if size is None else drawn

    @converted
    def _distinct(self, count: Any, wanted: Any) -> Any:
        """The tail of a shuffle if that is much of a large whole, and else by Floyd's method."""
        is_tail = count > 10_000 and wanted > count // 50
        chosen = np.arange(count if is_tail else wanted)
        if not is_tail:
            is_taken = np.zeros(count if count < 64 * wanted else 0, bool)
            for at in range(wanted):
                last = count - wanted + at
                drawn = self._stream.below(last + 1)
                chosen[at] = last if (is_taken[drawn] if len(is_taken) else drawn in chosen[:at]) else drawn
                if len(is_taken):
                    is_taken[chosen[at]] = True
        self._shuffle(chosen, lambda i: self._stream.below(i + 1), max(len(chosen) - wanted, 1))
        return chosen[len(chosen) - wanted :].copy()


class RandomState(_NumPyGenerator):
    def seed(self, seed: Any = None) -> None:
        self._seed(seed)

    def rand(self, *shape: Any) -> Any:
        return self.random(shape or None)

    def randn(self, *shape: Any) -> Any:
        return self.standard_normal(shape or None)

    def randint(self, low: Any, high: Any = None, size: Any = None) -> Any:
        return self._integers(low, high, size)

    def _distinct(self, count: Any, wanted: Any) -> Any:
        return self.permutation(count)[:wanted].copy()

    random_sample = _NumPyGenerator.random


class Random(_Generator):
    """That of Python's own module."""

    def seed(self, a: Any = None) -> None:
        self._seed(a)

    def random(self) -> Any:
        return self._stream.unit()

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * self.random()

    def expovariate(self, lambd: Any) -> Any:
        return self._stream.exponential() / lambd

    @converted
    def _pair(self) -> Any:
        angle, radius = self.random() * math.tau, math.sqrt(2 * self._stream.exponential())
        return math.cos(angle) * radius, math.sin(angle) * radius

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._stream.spare_or(self._pair) * sigma

    @converted
    def _below(self, count: Any) -> Any:
        _needs(count > 0, "empty range")
        require_compilable(elements(count < 2**32), "an integer can be drawn from a range of 2**32; join two draws")
        while True:
            if (drawn := self._stream.half_word() >> 32 - count.bit_length()) < count:
                return drawn

    def randrange(self, start: Any, stop: Any = None) -> Any:
        first, end = map(integers.as_int, (0, start) if stop is None else (start, stop))
        return first + self._below(end - first)

    def randint(self, a: Any, b: Any) -> Any:
        return self.randrange(a, b + 1)

    @converted
    def choice(self, seq: Any) -> Any:
        if not len(seq):
            raise IndexError("Cannot choose from an empty sequence")
        return seq[self._below(len(seq))]

    @converted
    def sample(self, population: Any, k: Any) -> Any:
        """From a small whole by taking items out, and else by drawing again after a repeat."""
        if isinstance(population, np.ndarray | set | dict):
            raise TypeError("Population must be a sequence.")
        count, places = len(population), np.zeros(k, int)
        _needs(k <= count, "Sample larger than population or is negative")
        is_small = count <= 21 + (4 ** math.ceil(math.log(k * 3, 4)) if k > 5 else 0)
        left = np.arange(count if is_small else 0)
        for at in range(k):
            drawn = self._below(count - at * is_small)
            while not is_small and drawn in places[:at]:
                drawn = self._below(count)
            places[at] = left[drawn] if is_small else drawn
            if is_small:
                left[drawn] = left[count - at - 1]
        return [population[place] for place in places]

    def shuffle(self, x: Any) -> None:
        if len(getattr(x, "dims", ())) > 1:
            refuse("random.shuffle loses rows of an array; use NumPy's shuffle")
        self._shuffle(x, lambda i: self._below(i + 1))


@rule("generator")
def _stand_in(kind: type, words: Array) -> Any:
    return {"Generator": Generator, "RandomState": RandomState, "Random": Random}[kind.__name__](kind, words)


def _seeded(module: str, name: str, seed: Any = None) -> Any:
    if type(seed) is Generator and name == "default_rng":
        return seed
    if seed is None:
        refuse("a generator with no seed cannot be compiled; make it outside, and pass it in")
    known(seed)
    generator = on_host(getattr(sys.modules[module], name), seed)
    if not kind_of(generator):
        refuse("only the default kind of bit generator can be compiled; give a number as the seed")
    return _stand_in(type(generator), from_host(words_of(generator)))


for _module, _name in (("numpy.random", "default_rng"), ("numpy.random", "RandomState"), ("random", "Random")):
    rule(f"{_module}.{_name}", always=True)(functools.partial(_seeded, _module, _name))
rule("numpy.random.seed", always=True)(lambda seed=None: call(np.random.random.__self__.seed, seed))  # type: ignore[attr-defined]
