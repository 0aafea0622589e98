"""Runs one NumPy function as it is, and compiled."""

import numpy as np

import gyre


@gyre.jit
def substitute(lower: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Solves a triangular system, a row at a time."""
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    lower, b = np.tril(rng.random((200, 200))) + 200 * np.eye(200), rng.random(200)
    print(gyre.benchmark(substitute, lower, b))
