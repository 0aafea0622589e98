"""Times a jitted function against plain Python."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._function import Function, eager
from ._trace.trees import map_tree

_SECONDS, _SAMPLE_SECONDS, _LEAST_SAMPLES = 0.1, 1e-4, 5


class Timing(NamedTuple):
    """The seconds that one call takes, over many samples."""

    median: float
    minimum: float
    spread: float  #: The distance between the first and third quartiles.
    samples: int


class BenchmarkReport(NamedTuple):
    """What `benchmark` measured."""

    name: str
    eager: Timing  #: Plain Python.
    compiled: Timing  #: From the cache, look-up included.
    compile_time: float
    max_abs_difference: float  #: Over the results and the arguments. Infinite if only one is NaN, or shapes differ.

    def __str__(self) -> str:
        lines = [
            self.name,
            f"  plain Python {self.eager.median * 1e6:12.2f} us",
            f"  compiled     {self.compiled.median * 1e6:12.2f} us",
            f"  speed-up     {self.eager.median / self.compiled.median:12.1f} times as fast",
            f"  first call   {self.compile_time * 1e3:12.2f} ms",
            f"  difference   {self.max_abs_difference:12.2g}",
        ]
        return "\n".join(lines)


def _time(function: Callable[..., Any], arguments: Any, writes: bool) -> Timing:
    samples: list[float] = []
    calls, end = 1, time.perf_counter() + _SECONDS
    while len(samples) < _LEAST_SAMPLES or time.perf_counter() < end:
        batch = [copy.deepcopy(arguments) if writes else arguments for _ in range(calls)]
        start = time.perf_counter()
        for args, kwargs in batch:
            function(*args, **kwargs)
        seconds = time.perf_counter() - start
        if seconds < _SAMPLE_SECONDS and not samples:
            calls *= 2
        else:
            samples.append(seconds / calls)
    low, median, high = np.quantile(samples, [0.25, 0.5, 0.75]).tolist()
    return Timing(median, min(samples), high - low, len(samples))


def _difference(ours: Any, theirs: Any) -> float:
    a, b = np.asarray(ours), np.asarray(theirs)
    if a.shape != b.shape or a.dtype.kind not in "biufc":
        return 0 if a.shape == b.shape else math.inf
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(
        np.nan_to_num(abs(a[differs].astype(complex) - b[differs]), nan=math.inf, posinf=math.inf).max(initial=0)
    )


def benchmark(function: Function[..., Any], /, *args: Any, **kwargs: Any) -> BenchmarkReport:
    """Times a call compiled and as plain Python, for about 0.1 s and at least five calls each.

    A function that writes to its arguments gets fresh copies for each call, and the originals stay as they are.
    """
    concrete = function.concrete(*args, **kwargs)
    writes, outcomes, differences = bool(concrete._entry.recording.written), [], [0.0]

    def measure(callee: Callable[..., Any]) -> Timing:
        fresh = copy.deepcopy((args, kwargs)) if writes else (args, kwargs)
        outcomes.append((callee(*fresh[0], **fresh[1]), fresh))
        return _time(callee, (args, kwargs), writes)

    compiled = measure(function)
    with eager():
        plain = measure(function.__wrapped__)
    map_tree(lambda ours, theirs: differences.append(_difference(ours, theirs)), *outcomes)
    name = getattr(function, "__name__", "jit")
    return BenchmarkReport(name, plain, compiled, concrete.compile_time(), max(differences))
