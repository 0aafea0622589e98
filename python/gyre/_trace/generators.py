"""The state of NumPy's default generator of random numbers, as an array."""

from typing import Any

import numpy as np


def words_of(generator: Any) -> Any:
    """The halves of the state and of the increment, whether half a draw is left over, and that half."""
    state = generator.bit_generator.state
    halves = [half for name in ("state", "inc") for half in divmod(state["state"][name], 2**64)]
    return np.array([*halves, state["has_uint32"], state["uinteger"]], np.uint64)


def restore(generator: Any, words: Any) -> None:
    high, low, *_, has_half, half = words.tolist()
    state = generator.bit_generator.state
    state["state"]["state"] = high << 64 | low
    generator.bit_generator.state = state | {"has_uint32": has_half, "uinteger": half}
