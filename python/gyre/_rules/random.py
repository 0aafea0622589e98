"""NumPy's default generator, PCG64, with its very stream. Its state is an array that the program writes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import ALWAYS, Traced, on_host, rule
from .._trace.faults import require, require_compilable
from .._trace.generators import words_of
from .._trace.operands import as_array, elements, from_host, known, operand, shape_of, sizes
from .._trace.values import Array

_MULTIPLIER = divmod(0x2360ED051FC65DA44385DF649FCCF645, 2**64)
_HALF = 2**32 - 1
_EDGE, _LAYERS = 3.6541528853610087963519472518, 256  # of the ziggurat under the normal curve


@functools.cache
def _ziggurat() -> tuple[Any, Any, Any]:
    """For each layer: its width for each unit of a draw, the draws that lie under the next, and the curve's height."""
    edge = np.longdouble(_EDGE)
    area = edge * np.exp(-edge * edge / 2) + math.sqrt(math.pi / 2) * math.erfc(_EDGE * math.sqrt(0.5))
    edges = [edge]
    for _ in range(_LAYERS - 2):
        edges.insert(0, np.sqrt(-2 * np.log(area / edges[0] + np.exp(-edges[0] * edges[0] / 2))))
    widths, inner = np.array([area * np.exp(edge * edge / 2), *edges]), np.array([edge, 0, *edges[:-1]])
    heights = np.exp(-(np.array([0, *edges]) ** 2) / 2)
    return (widths / 2**52).astype(float), (inner / widths * 2**52).astype(np.uint64), heights.astype(float)


def _high_product(a: Any, b: int) -> Any:
    middle = (a >> 32) * (b & _HALF) + ((a & _HALF) * (b & _HALF) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((a & _HALF) * (b >> 32) + (middle & _HALF) >> 32)


@converted
def _filled(draw: Any, shape: Any, dtype: Any) -> Any:
    values = np.empty(math.prod(shape), dtype)
    for i in range(len(values)):
        values[i] = draw(i)
    return values.reshape(shape)


def _drawn(draw: Any, size: Any, *parameters: Any, dtype: Any = float) -> Any:
    """One draw, or an array of them that has the size, or else the shape of the parameters."""
    if size is None and not any(operand(parameter).dims for parameter in parameters):
        return draw(0)
    shape = sizes(size) if size is not None else shape_of(np.broadcast_arrays(*map(as_array, parameters))[0])
    return _filled(draw, shape, dtype)


def _floats(value: Any) -> Any:
    """NumPy gives Python's own float for a single draw."""
    return as_array(value).astype(float) if operand(value).dims else as_array(value).astype(float).item()


@rule(words_of)
class Stream(Traced):
    def __init__(self, words: Array) -> None:
        self._words = words

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(f"'Generator' object has no attribute '{name}'")
        refuse(f"a generator's .{name} cannot be compiled; draw the numbers outside, and pass them in")

    def _word(self) -> Any:
        words: Any = self._words
        high, low = words[0], words[1]
        product = low * _MULTIPLIER[1]
        high = _high_product(low, _MULTIPLIER[1]) + high * _MULTIPLIER[1] + low * _MULTIPLIER[0]
        low = product + words[3]
        high = high + words[2] + (low < product)
        words[0], words[1] = high, low
        mixed, turn = high ^ low, high >> 58
        return mixed >> turn | mixed << (-turn & 63)

    @converted
    def _half_word(self) -> Any:
        words = self._words
        if words[4]:
            words[4] = 0
            return words[5]
        word = self._word()
        words[4], words[5] = 1, word >> 32
        return word & _HALF

    def _unit(self) -> Any:
        return ((self._word() >> 11).astype(np.int64) * 2.0**-53).item()

    @converted
    def _below(self, count: Any) -> Any:
        """By Lemire's method."""
        bound, scaled = np.uint64(count), np.uint64(0)
        if count > 1:
            scaled = self._half_word() * bound
            while scaled & _HALF < bound and scaled & _HALF < (2**32 - bound) % bound:
                scaled = self._half_word() * bound
        return np.int64(scaled >> 32)

    @converted
    def _normal(self, widths: Any, inner: Any, heights: Any) -> Any:
        while True:
            word = self._word()
            layer, size = np.int64(word & 255), word >> 9 & 2**52 - 1
            x = np.int64(size) * widths[layer] * (1 - 2 * np.int64(word >> 8 & 1))
            if size < inner[layer]:
                return float(x)
            if layer == 0:
                while True:
                    beyond = -np.log1p(-self._unit()) / _EDGE
                    if -2 * np.log1p(-self._unit()) > beyond * beyond:
                        return float(-(_EDGE + beyond) if size >> 8 & 1 else _EDGE + beyond)
            if (heights[layer - 1] - heights[layer]) * self._unit() + heights[layer] < np.exp(-0.5 * x * x):
                return float(x)

    def random(self, size: Any = None) -> Any:
        return _drawn(lambda _: self._unit(), size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = _floats(high) - _floats(low)
        require(elements(np.isfinite(width)), OverflowError("high - low range exceeds valid bounds"))
        require(elements(width >= 0), ValueError("high - low < 0"))
        return _floats(low) + width * _drawn(lambda _: self._unit(), size, low, high)

    def standard_normal(self, size: Any = None) -> Any:
        return self.normal(size=size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        require(~elements(_floats(scale) < 0), ValueError("scale < 0"))
        tables = list(map(from_host, _ziggurat()))
        return _floats(loc) + _floats(scale) * _drawn(lambda _: self._normal(*tables), size, loc, scale)

    def integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False) -> Any:
        known(endpoint)
        if any(operand(end).dims for end in (low, high) if end is not None):
            refuse("integers can be compiled for bounds that are single numbers; draw them in a loop")
        first, stop = map(integers.as_int, (0, low) if high is None else (low, high))
        count = stop - first + endpoint
        require(elements(count > 0), ValueError("low >= high"))
        require_compilable(elements(count <= 2**32), "integers can be compiled for a range of 2**32; join two draws")
        return first + _drawn(lambda _: self._below(count), size, dtype=int)

    @converted
    def shuffle(self, x: Any) -> None:
        for i in range(len(x) - 1, 0, -1):
            mask = (1 << i.bit_length()) - 1
            j = int(self._half_word()) & mask
            while j > i:
                j = int(self._half_word()) & mask
            other = x[j].copy() if isinstance(x, np.ndarray) else x[j]
            x[j] = x[i]
            x[i] = other

    @converted
    def permutation(self, x: Any) -> Any:
        shuffled = np.array(x) if np.ndim(x) else np.arange(x)
        self.shuffle(shuffled)
        return shuffled

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        if replace is not True:
            refuse("a choice without replacement cannot be compiled; take the start of a permutation")
        is_count = integers.is_integer(a)
        count = a if is_count else shape_of(a)[0]
        if p is None:
            at = self.integers(count, size=size)
        else:
            totals: Any = np.cumsum(as_array(p).astype(float))
            is_sound = np.all(as_array(p) >= 0) & (abs(totals[-1] - 1) <= np.finfo(as_array(p).dtype).eps ** 0.5)
            require(elements(is_sound & (totals.size == count)), ValueError("p must be the probabilities of a"))
            at = np.searchsorted(totals / totals[-1], self.random(size), "right")
        return (at.item() if size is None else at) if is_count else as_array(a)[at]


@rule("numpy.random.default_rng")
def default_rng(seed: Any = None) -> Stream:
    if type(seed) is Stream:
        return seed
    if seed is None:
        refuse("a generator with no seed cannot be compiled; make it outside, and pass it in")
    known(seed)
    return Stream(from_host(words_of(on_host(np.random.default_rng, seed))))


ALWAYS.add(default_rng)
