"""The state of a generator of random numbers, as an array."""

from typing import Any

import numpy as np

TWISTER_WORDS = 624  # after them come the next word's position, whether a normal draw is left over, and that draw


def kind_of(value: Any) -> str:
    """The name of its class, if it is a generator that can be compiled."""
    name = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    bits = {"numpy.Generator": "PCG64", "numpy.RandomState": "MT19937"}.get(name)
    return name if name == "random.Random" or (bits and type(value._bit_generator).__name__ == bits) else ""


def words_of(generator: Any) -> Any:
    if kind_of(generator) == "random.Random":
        _, words, spare = generator.getstate()
        return np.array([*words, spare is not None, spare or 0.0], float)
    if kind_of(generator) == "numpy.RandomState":
        _, words, *rest = generator.get_state()
        return np.concatenate([words, rest], dtype=float)
    # The halves of the state and of the increment, whether half a draw is left over, and that half.
    state = generator.bit_generator.state
    halves = [half for name in ("state", "inc") for half in divmod(state["state"][name], 2**64)]
    return np.array([*halves, state["has_uint32"], state["uinteger"]], np.uint64)


def restore(generator: Any, words: Any) -> None:
    if kind_of(generator) == "random.Random":
        generator.setstate((3, tuple(words[:-2].astype(int).tolist()), words[-1].item() if words[-2] else None))
    elif kind_of(generator) == "numpy.RandomState":
        generator.set_state(("MT19937", words[:-3].astype(np.uint32), int(words[-3]), int(words[-2]), words[-1]))
    else:
        high, low, *_, has_half, half = words.tolist()
        state = generator.bit_generator.state
        state["state"]["state"] = high << 64 | low
        generator.bit_generator.state = state | {"has_uint32": has_half, "uinteger": half}
