"""The plainest draws of each generator, with its very stream. Its state is an array that the program writes."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._control.calls import converted
from .._trace.dispatch import Traced
from .._trace.generators import TWISTER_WORDS
from .._trace.operands import from_host
from .._trace.values import Array

_MULTIPLIER = divmod(0x2360ED051FC65DA44385DF649FCCF645, 2**64)
_HALF = 2**32 - 1
_LAYERS = 256  # of a ziggurat
_NORMAL_EDGE, _EXPONENTIAL_EDGE = 3.6541528853610087963519472518, 7.6971174701310497140446280481
_TWIST_OFFSET = 397


@functools.cache
def _ziggurat(is_normal: bool) -> tuple[Any, Any, Any]:
    """For each layer: its width for each unit of a draw, the draws that lie under the next, and the curve's height."""
    edge, units = np.longdouble(_NORMAL_EDGE if is_normal else _EXPONENTIAL_EDGE), 2 ** (53 - is_normal)

    def height(x: Any) -> Any:
        return np.exp(-x * x / 2 if is_normal else -x)

    tail = math.sqrt(math.pi / 2) * math.erfc(_NORMAL_EDGE * math.sqrt(0.5)) if is_normal else height(edge)
    area, edges = edge * height(edge) + tail, [edge]
    for _ in range(_LAYERS - 2):
        depth = -np.log(area / edges[0] + height(edges[0]))
        edges.insert(0, np.sqrt(2 * depth) if is_normal else depth)
    widths, inner = np.array([area / height(edge), *edges]), np.array([edge, 0, *edges[:-1]])
    heights = height(np.array([0, *edges]))
    return (widths / units).astype(float), (inner / widths * units).astype(np.uint64), heights.astype(float)


def _tables(is_normal: bool) -> tuple[Array, ...]:
    return tuple(map(from_host, _ziggurat(is_normal)))


def _high_product(a: Any, b: int) -> Any:
    middle = (a >> 32) * (b & _HALF) + ((a & _HALF) * (b & _HALF) >> 32)
    return (a >> 32) * (b >> 32) + (middle >> 32) + ((a & _HALF) * (b >> 32) + (middle & _HALF) >> 32)


class Stream(Traced):
    """Each kind has `half_word`, `unit`, `below`, `normal` and `exponential`. They give Python's own numbers."""

    def __init__(self, words: Array) -> None:
        self.words: Any = words

    @converted
    def masked(self, most: Any) -> Any:
        """An integer up to `most`, by drawing as many bits as that has until they are no larger."""
        if most == 0:
            return 0
        mask = (1 << most.bit_length()) - 1
        while True:
            if (drawn := self.half_word() & mask) <= most:
                return drawn


class Pcg(Stream):
    def word(self) -> Any:
        words = self.words
        high, low = words[0], words[1]
        product = low * _MULTIPLIER[1]
        high = _high_product(low, _MULTIPLIER[1]) + high * _MULTIPLIER[1] + low * _MULTIPLIER[0]
        low = product + words[3]
        high = high + words[2] + (low < product)
        words[0], words[1] = high, low
        mixed, turn = high ^ low, high >> 58
        return mixed >> turn | mixed << (-turn & 63)

    @converted
    def half_word(self) -> Any:
        words = self.words
        if words[4]:
            words[4] = 0
            return int(np.uint32(words[5]))
        word = self.word()
        words[4], words[5] = 1, word >> 32
        return int(np.uint32(word & _HALF))

    def unit(self) -> Any:
        return ((self.word() >> 11).astype(np.int64) * 2.0**-53).item()

    @converted
    def below(self, count: Any) -> Any:
        """By Lemire's method."""
        bound, scaled = np.uint64(count), np.uint64(0)
        while count > 1:
            scaled = self.half_word() * bound
            if scaled & _HALF >= bound or scaled & _HALF >= (2**32 - bound) % bound:
                break
        return int(np.uint32(scaled >> 32))

    @converted
    def normal(self) -> Any:
        widths, inner, heights = _tables(True)
        while True:
            word = self.word()
            layer, size = np.int64(word & 255), word >> 9 & 2**52 - 1
            x = np.int64(size) * widths[layer] * (1 - 2 * np.int64(word >> 8 & 1))
            if size < inner[layer]:
                return float(x)
            if layer == 0:
                while True:
                    beyond = -np.log1p(-self.unit()) / _NORMAL_EDGE
                    if -2 * np.log1p(-self.unit()) > beyond * beyond:
                        return float(-(_NORMAL_EDGE + beyond) if size >> 8 & 1 else _NORMAL_EDGE + beyond)
            if (heights[layer - 1] - heights[layer]) * self.unit() + heights[layer] < np.exp(-0.5 * x * x):
                return float(x)

    @converted
    def exponential(self) -> Any:
        widths, inner, heights = _tables(False)
        while True:
            word = self.word()
            layer, size = np.int64(word >> 3 & 255), word >> 11
            x = np.int64(size) * widths[layer]
            if size < inner[layer]:
                return float(x)
            unit = self.unit()
            if layer == 0:
                return float(_EXPONENTIAL_EDGE - np.log1p(-unit))
            if (heights[layer - 1] - heights[layer]) * unit + heights[layer] < np.exp(-x):
                return float(x)


class Twister(Stream):
    """The Mersenne Twister. Its words are held as floats, beside a normal draw that may be left over."""

    @converted
    def half_word(self) -> Any:
        words = self.words
        if words[TWISTER_WORDS] >= TWISTER_WORDS:
            for at in range(TWISTER_WORDS):
                joined = np.int64(words[at]) & 2**31 | np.int64(words[(at + 1) % TWISTER_WORDS]) & 2**31 - 1
                far = np.int64(words[(at + _TWIST_OFFSET) % TWISTER_WORDS])
                words[at] = far ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF
            words[TWISTER_WORDS] = 0
        word = words[words[TWISTER_WORDS].astype(np.int64)].astype(np.int64).astype(np.uint32)
        words[TWISTER_WORDS] += 1
        word ^= word >> 11
        word ^= word << 7 & 0x9D2C5680
        word ^= word << 15 & 0xEFC60000
        return int(word ^ word >> 18)

    @converted
    def unit(self) -> Any:
        bits = np.int64(0)
        for dropped in range(5, 7):
            bits = bits << 26 | self.half_word() >> dropped
        return float(bits * 2.0**-53)

    def below(self, count: Any) -> Any:
        return self.masked(count - 1)

    @converted
    def spare_or(self, pair: Any) -> Any:
        """The draw that is left over, or else the first of a new pair."""
        drawn, has_spare = float(self.words[-1]), self.words[-2] > 0
        self.words[-2], self.words[-1] = not has_spare, 0
        if not has_spare:
            drawn, self.words[-1] = pair()
        return drawn

    @converted
    def _polar(self) -> Any:
        while True:
            x, y = 2 * self.unit() - 1, 2 * self.unit() - 1
            if 0 < (square := x * x + y * y) < 1:
                scale = float(np.sqrt(-2 * np.log(square) / square))
                return scale * y, scale * x

    def normal(self) -> Any:
        return self.spare_or(self._polar)

    def exponential(self) -> Any:
        return -np.log(1 - self.unit()).item()
