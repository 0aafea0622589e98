"""Times every eager kernel beside NumPy, and compiled sorting and selection too.

Each pair is checked, and then takes turns. A figure is the best time of NumPy over the best time of Gyre. The package
has no eager interface, so this calls its native module, whose tensors run eagerly outside a trace.
"""

# ruff: noqa: B023 (each case is timed before the loop that makes it goes on)

from __future__ import annotations

import argparse
import itertools
import math
import operator
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.special

import gyre
from gyre import _native as core

FLOATS, INTEGERS = ("f4", "f8"), ("i4", "i8")
NUMBERS = FLOATS + INTEGERS
random = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    ours: Callable[..., Any]
    theirs: Callable[..., Any]
    operands: tuple[Any, ...]
    is_compiled: bool = False
    is_comparable: bool = True  # not where NumPy leaves an order open


def sample(dtype: str, *shape: int, positive: bool = False) -> Any:
    values = random.normal(size=shape)
    values = abs(values) + 0.01 if positive else values
    return values > 0 if dtype == "?" else (values * (1 if dtype[0] == "f" else 30)).astype(dtype)


def shapes(n: int) -> list[tuple[int, int]]:
    side = math.isqrt(n)
    return [(side, side), (n // 3, 3), (n // 20, 20), (3, n // 3)]


def elementwise(n: int) -> Iterator[Case]:
    renamed = {"round": np.rint, "sigmoid": scipy.special.expit, "erf": scipy.special.erf}
    functions = "floor ceil round trunc sqrt exp expm1 log log1p sin cos tanh sigmoid erf isnan"
    for dtype, name in itertools.product(FLOATS, functions.split()):
        x = sample(dtype, n, positive=name in ("sqrt", "log", "log1p"))
        yield Case(f"{name} {dtype}", getattr(core, name), renamed.get(name) or getattr(np, name), (x,))
    for dtypes, names in [
        (NUMBERS, "neg abs add sub mul mod floor_divide pow lt le"),
        (FLOATS, "truediv atan2"),
        (INTEGERS, "lshift rshift"),
        ((*INTEGERS, "?"), "invert and_ or_ xor"),
        ((*NUMBERS, "?"), "minimum maximum equal not_equal"),
    ]:
        for dtype, name in itertools.product(dtypes, names.split()):
            x, y = sample(dtype, n, positive=name == "pow"), sample(dtype, n)
            operands = (x,) if name in ("neg", "abs", "invert") else (x, y % 7 + 1 if dtype in INTEGERS else y)
            ours, theirs = (core, np) if hasattr(core, name) else (operator, operator)
            yield Case(f"{name} {dtype}", getattr(ours, name), getattr(theirs, name), operands)
    for dtype in NUMBERS:
        yield Case(f"where {dtype}", core.where, np.where, (sample("?", n), sample(dtype, n), sample(dtype, n)))
        for op in operator.mul, operator.lt, operator.mod:
            yield Case(f"{op.__name__} {dtype} by 3", lambda x: op(x, 3), lambda x: op(x, 3), (sample(dtype, n),))
    for dtype, (rows, columns) in itertools.product(FLOATS, shapes(n)):
        for other in (columns,), (rows, 1):
            operands = sample(dtype, rows, columns), sample(dtype, *other)
            yield Case(f"add {dtype} {rows, columns} and {other}", operator.add, operator.add, operands)


def casts(n: int) -> Iterator[Case]:
    rarer = list(itertools.product(("f2", "i2", "u4", "u8"), ("f4", "i8")))
    for source, target in *itertools.permutations((*NUMBERS, "?", "u1"), 2), *rarer, *((b, a) for a, b in rarer):
        x, to = sample(source, n, positive=source != "?"), np.dtype(target)
        yield Case(f"cast {source} to {target}", lambda x: core.astype(x, to), lambda x: x.astype(to), (x,))


def reductions(n: int) -> Iterator[Case]:
    layouts = [((n,), 0), *itertools.product(shapes(n), (0, 1))]
    for name in "sum", "prod", "max", "min", "argmax", "cumsum", "any", "all":
        for dtype, (shape, axis) in itertools.product(("?",) if name in ("any", "all") else NUMBERS, layouts):
            x = np.sign(sample(dtype, *shape)) if name == "prod" else sample(dtype, *shape)
            ours, theirs = getattr(core, name), getattr(np.ndarray, name)
            along = (axis,) if name in ("argmax", "cumsum") else ((axis,), False)
            kept = (axis, x.dtype) if name in ("sum", "prod", "cumsum") else (axis,)
            label = f"{name} {dtype} {shape} on {axis}"
            yield Case(label, lambda x: ours(x, *along), lambda x: theirs(x, *kept), (x,))
    yield Case("any ? with none", lambda x: core.any(x, (0,), False), np.ndarray.any, (np.zeros(n, bool),))
    side = math.isqrt(n)
    for dtype, other in itertools.product(FLOATS, [(side,), (side, side)]):
        operands = sample(dtype, side, side), sample(dtype, *other)
        yield Case(f"matmul {dtype} by {other}", core.matmul, np.matmul, operands)


def changed(change: Callable[..., Any], x: Any, key: Any, value: Any) -> Any:
    change(x := x.copy(), key, value)
    return x


def indexing(n: int) -> Iterator[Case]:
    side, at = math.isqrt(n), random.integers(0, n, n)
    for dtype in "u1", *FLOATS:
        x = sample(dtype, n, positive=True)
        yield Case(f"take {dtype}", lambda x, at: core.take(x, at, 0), np.take, (x, at))
        for shape, axis in itertools.product(shapes(n), (0, 1)):
            operands = np.resize(x, shape), at[: shape[axis]] % shape[axis]
            label = f"take {dtype} {shape} on {axis}"
            yield Case(label, lambda x, at: core.take(x, at, axis), lambda x, at: x.take(at, axis), operands)
        pairs, masked = (np.resize(x, (side, side)), at % side, at // side % side), (x, sample("?", n))
        for label, given in ("pairs", pairs), ("mask", masked):
            yield Case(f"{label} {dtype}", lambda x, *key: core.index(x, key), lambda x, *key: x[key], given)
        for label, change in ("scatter", operator.setitem), ("scatter add", np.add.at):
            yield Case(
                f"{label} {dtype}",
                lambda x, at, y: core.update(x, (at,), y, label != "scatter"),
                lambda x, at, y: changed(change, x, at, y),
                (x, at, x[::-1].copy()),
            )
    for share in 0.01, 0.5:
        yield Case(f"flatnonzero of {share}", core.flatnonzero, np.flatnonzero, (random.random(n) < share,))


def copies(n: int) -> Iterator[Case]:
    for dtype, shape in itertools.product(("u1", *FLOATS), shapes(n)):
        x, on, zero = sample(dtype, *shape, positive=True), f"{dtype} {shape}", np.zeros((), dtype)
        yield Case(f"transpose {on}", lambda x: core.transpose(x, (1, 0)), lambda x: x.T.copy(), (x,))
        yield Case(f"pad {on}", lambda x, y: core.pad(x, [(1, 1)] * 2, y), lambda x, y: np.pad(x, 1), (x, zero))
        for axis in 0, 1:
            label = f"concatenate {on} on {axis}"
            yield Case(label, lambda *xs: core.concatenate(xs, axis), lambda *xs: np.concatenate(xs, axis), (x, x))
        for start, step in (1, 1), (0, 2), (-1, -1):
            key, label = (..., slice(start, None, step)), f"{on} {start}::{step}"
            yield Case(f"slice {label}", lambda x: core.index(x, key), lambda x: x[key].copy(), (x,))
            yield Case(
                f"update {label}",
                lambda x, y: core.update(x, key, y, False),
                lambda x, y: changed(operator.setitem, x, key, y),
                (x, x[key] + 1),
            )
    for to in map(np.dtype, NUMBERS):
        yield Case(f"fill {to}", lambda x: core.broadcast_to(x, (n,)), lambda x: np.full(n, x), (np.ones(1, to),))
        yield Case(f"arange {to}", lambda: core.arange(n, to), lambda: np.arange(n, dtype=to), ())


def largest(x: Any) -> Any:
    """The quickest way that NumPy has to the positions of the largest hundred, in order."""
    some = np.argpartition(x, -100)[-100:]
    return some[np.argsort(-x[some])]


def orderings(n: int) -> Iterator[Case]:
    for dtype, shape in itertools.product(NUMBERS, [(n,), (n // 1000, 1000), (n // 50, 50)]):
        x = sample(dtype, *shape) if dtype in FLOATS else random.integers(-(2**30), 2**30, shape).astype(dtype)
        on, halved = f"{dtype} {shape}", (x, np.array(shape[-1] // 2))
        yield Case(f"sort {on}", lambda x: core.sort(x, -1), np.sort, (x,))
        yield Case(f"argsort {on}", lambda x: core.argsort(x, -1), np.argsort, (x,), is_comparable=False)
        yield Case(f"median {on}", lambda x: core.median(x, (-1,), False), lambda x: np.median(x, -1), (x,))
        for name in "partition", "argpartition":
            ours, theirs = getattr(core, name), getattr(np, name)
            yield Case(f"{name} {on}", lambda x, k: ours(x, k, -1), theirs, halved, is_comparable=False)
        if len(shape) == 1:
            yield Case(f"top_k {on}", lambda x: core.top_k(x, 100), largest, (x,))
            yield Case(f"compiled sort {on}", gyre.jit(lambda x: np.sort(x)), np.sort, (x,), True)
            yield Case(f"compiled median {on}", gyre.jit(lambda x: np.median(x)), np.median, (x,), True)
            yield Case(f"compiled top_k {on}", gyre.jit(lambda x: np.argsort(-x)[:100]), largest, (x,), True)


def best_times(case: Case) -> list[float]:
    """Gyre's and NumPy's."""
    tensors = case.operands if case.is_compiled else tuple(map(core.constant, case.operands))
    found, wanted = case.ours(*tensors), case.theirs(*case.operands)
    if case.is_comparable:
        found = found if case.is_compiled else found.numpy()
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-2, err_msg=case.name)
    best, deadline = [math.inf, math.inf], time.perf_counter() + 0.005
    for turn in itertools.count():
        for side, (function, operands) in enumerate([(case.ours, tensors), (case.theirs, case.operands)]):
            for _ in range(2):  # the second finds its own data in the cache
                start = time.perf_counter()
                function(*operands)
                best[side] = min(best[side], time.perf_counter() - start)
        if turn >= 2 and time.perf_counter() > deadline:
            break
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="", help="time only the cases whose names match")
    parser.add_argument("--size", type=int, default=100_000, help="the elements of an operand")
    parser.add_argument("--below", type=float, default=math.inf, help="print only the ratios below this")
    options = parser.parse_args()
    for group in elementwise, casts, reductions, indexing, copies, orderings:
        ratios = []
        for case in group(options.size):
            if not re.search(options.pattern, case.name):
                continue
            ours, theirs = best_times(case)
            ratios.append(theirs / ours)
            if ratios[-1] < options.below:
                print(f"{case.name:48} {ours * 1e6:9.1f} us {ratios[-1]:7.2f}")
        if ratios:
            low, middle, behind = min(ratios), np.median(ratios), sum(ratio < 0.7 for ratio in ratios)
            print(f"== {group.__name__}: {len(ratios)} cases, median {middle:.2f}, least {low:.2f}, {behind} below 0.7")


if __name__ == "__main__":
    main()
