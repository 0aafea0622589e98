"""Times products and factorisations beside NumPy's BLAS, on one core, and prints Gyre's lead in each.

Results are compared first. Then the two take turns, and a figure is the least time of each.
"""

import argparse
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GYRE_NUM_THREADS", "1")

import numpy as np
from numpy.typing import NDArray

import gyre

SECONDS, MIN_ROUNDS = 0.1, 3
SIDES = (256, 384, 512, 777, 1024, 1500, 2000)
Array = NDArray[Any]


@dataclass
class Case:
    name: str
    function: Callable[..., Array]
    shapes: Sequence[tuple[int, ...]]
    prepare: Callable[[Array], Array] = lambda first: first


def dominant(a: Array) -> Array:
    result: Array = a + a.T + len(a) * np.eye(len(a), dtype=a.dtype)
    return result


def squares() -> Iterator[Case]:
    for n in SIDES:
        yield Case(f"{n}", lambda a, b: a @ b, [(n, n), (n, n)])


def shapes() -> Iterator[Case]:
    square = [(1000, 1000), (1000, 1000)]
    yield Case("a.T @ b", lambda a, b: a.T @ b, square)
    yield Case("a @ b.T", lambda a, b: a @ b.T, square)
    yield Case("a.T @ b.T", lambda a, b: a.T @ b.T, square)
    yield Case("tanh(a @ b + c)", lambda a, b, c: np.tanh(a @ b + c), [(512, 256), (256, 1024), (1024,)])
    yield Case("deep a.T @ b", lambda a, b: a.T @ b, [(50_000, 100), (50_000, 100)])
    for m, k, n in (128, 384, 1536), (16, 2000, 2000), (4, 2000, 2000), (2000, 2000, 8), (2000, 32, 2000):
        yield Case(f"{m} x {k} x {n}", lambda a, b: a @ b, [(m, k), (k, n)])
    for count, n in (1000, 16), (100, 64), (16, 250):
        yield Case(f"{count} of {n}", lambda a, b: a @ b, [(count, n, n), (count, n, n)])


def vectors() -> Iterator[Case]:
    for m, n in (768, 3072), (4000, 4000):
        yield Case(f"a @ x, {m} x {n}", lambda a, x: a @ x, [(m, n), (n,)])
        yield Case(f"x @ a, {m} x {n}", lambda a, x: x @ a, [(m, n), (m,)])
    operands = [(4000, 4000), (4000,)]
    yield Case("(a @ x) @ a", lambda a, x: (a @ x) @ a, operands)
    yield Case("a @ x + x @ a", lambda a, x: a @ x + x @ a, operands)


def solvers() -> Iterator[Case]:
    for n in 100, 300, 1000:
        yield Case(f"cholesky {n}", lambda a: np.linalg.cholesky(a), [(n, n)], dominant)
        yield Case(f"solve {n}", lambda a, b: np.linalg.solve(a, b), [(n, n), (n,)], dominant)
        yield Case(f"inv {n}", lambda a: np.linalg.inv(a), [(n, n)], dominant)


def seconds(function: Callable[..., Array], arguments: list[Array]) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(case: Case, dtype: str) -> tuple[float, float]:
    random = np.random.default_rng(0)
    arguments = [(random.random(shape) - 0.5).astype(dtype) for shape in case.shapes]
    arguments[0] = case.prepare(arguments[0])
    compiled = gyre.jit(case.function)
    expected = case.function(*arguments)
    if not np.abs(compiled(*arguments) - expected).max() <= 1000 * np.finfo(dtype).eps * np.abs(expected).max():
        sys.exit(f"{case.name}: Gyre and NumPy disagree in {dtype}")
    rounds: list[tuple[float, float]] = []
    end = time.perf_counter() + SECONDS
    while len(rounds) < MIN_ROUNDS or time.perf_counter() < end:
        rounds.append((seconds(case.function, arguments), seconds(compiled, arguments)))
    return min(theirs for theirs, _ in rounds), min(ours for _, ours in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help='picks among names such as "squares 512 float32"')
    pattern = parser.parse_args().pattern
    if forced := os.environ.get("OPENBLAS_CORETYPE"):
        print(f"OPENBLAS_CORETYPE holds NumPy to its {forced} kernels")
    for suite in squares, shapes, vectors, solvers:
        leads = []
        for case in suite():
            for dtype in "float32", "float64":
                name = f"{suite.__name__} {case.name} {dtype}"
                if re.search(pattern, name):
                    theirs, ours = measure(case, dtype)
                    leads.append(theirs / ours)
                    print(f"{name:40} NumPy {theirs * 1e6:9.1f} us   Gyre {ours * 1e6:9.1f} us   lead {leads[-1]:5.2f}")
        if leads:
            print(f"{suite.__name__}: mean lead {statistics.geometric_mean(leads):.2f}, least {min(leads):.2f}\n")


if __name__ == "__main__":
    main()
