"""Times one Python program under several systems, after checking Gyre's result."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]

ROUNDS, ROUND_SECONDS = 4, 0.1
HOPELESS = 10  # a system this many times slower than the best is timed in the first round only


class Entrant(NamedTuple):
    function: Function
    prepare: Function = copy.deepcopy  # makes the arguments of one call, and is not timed

    def call(self, arguments: Any) -> tuple[float, Any]:
        """Seconds, and all that the call gave or changed."""
        fresh = self.prepare(arguments)
        start = time.perf_counter()
        result = self.function(*fresh)
        return time.perf_counter() - start, (result, fresh)


@dataclass
class Contest:
    """Entrants are named SYSTEM or SYSTEM_VERSION, and the fastest version stands for its system."""

    arguments: Any
    gyre: Any  # a jitted function
    rivals: dict[str, Entrant]  # the first says what is right; another that fails is left out
    tolerance: float = 1e-5
    yardsticks: dict[str, Entrant] = field(default_factory=dict)

    def run(self) -> dict[str, dict[str, float]]:
        entrants = {**self.rivals, "gyre": Entrant(self.gyre), **self.yardsticks}
        oracle, first, outcomes = next(iter(entrants)), {}, {}
        for name, entrant in entrants.items():
            try:
                first[name], outcomes[name] = entrant.call(self.arguments)
            except Exception:
                if name in (oracle, "gyre"):
                    raise
        got, expected = leaves(outcomes.pop("gyre")), leaves(outcomes.pop(oracle))
        if not all(agree(ours, theirs, self.tolerance) for ours, theirs in zip(got, expected, strict=True)):
            raise AssertionError(f"Gyre and {oracle} disagree")
        if not self.gyre.concrete(*self.arguments).is_native():
            raise AssertionError("Gyre's code is not native")

        least = self.least_seconds({name: entrants[name] for name in first})
        return {
            name.split("_")[0]: {"us": least[name] * 1e6, "compile_ms": max(first[name] - least[name], 0) * 1e3}
            for name in sorted(least, key=least.__getitem__, reverse=True)
        }

    def least_seconds(self, entrants: dict[str, Entrant]) -> dict[str, float]:
        least = dict.fromkeys(entrants, float("inf"))
        for _ in range(ROUNDS):
            bar = HOPELESS * min(least[name] for name in entrants if name not in self.yardsticks)
            for name, entrant in entrants.items():
                end = time.perf_counter() + ROUND_SECONDS
                while least[name] <= bar:
                    least[name] = min(least[name], entrant.call(self.arguments)[0])
                    if time.perf_counter() > end:
                        break
        return least


def under_jax(function: Function) -> Entrant:
    import jax

    def place(leaf: Any) -> Any:
        return jax.numpy.array(leaf) if isinstance(leaf, np.ndarray) else leaf

    return Entrant(
        lambda *arguments: jax.block_until_ready(function(*arguments)),
        lambda arguments: jax.block_until_ready(jax.tree.map(place, arguments)),
    )


def leaves(tree: Any) -> list[Array]:
    if isinstance(tree, dict):
        return leaves([tree[key] for key in sorted(tree)])
    if isinstance(tree, tuple | list):
        return [leaf for item in tree for leaf in leaves(item)]
    return [] if tree is None else [np.asarray(tree)]


def agree(got: Array, expected: Array, tolerance: float) -> bool:
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return False
    if expected.dtype in (np.float32, np.complex64):
        tolerance = max(tolerance, 1e-4)
    if np.allclose(got, expected, rtol=tolerance, atol=1e-8, equal_nan=True):
        return True
    return bool(np.linalg.norm(got.astype(complex) - expected) <= tolerance * np.linalg.norm(expected.astype(complex)))
