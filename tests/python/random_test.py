"""A generator gives NumPy's own stream."""

import numpy as np
from support import assert_same, refused, same

import gyre


def draw(rng, n):
    deck = np.arange(9)
    rng.shuffle(deck)
    singles = rng.random(), rng.uniform(-1, n), rng.normal(2, 3), rng.integers(n), rng.choice(n), rng.choice([4, 8])
    arrays = rng.random((2, 3)), rng.integers(-3, 3 * 10**9, 99), rng.normal(np.arange(3), 2), rng.permutation(n)
    return deck, singles, arrays, rng.choice(3, 20, p=[0.25, 0.5, 0.25]), rng.integers(5, 6)


def test_a_generator_from_outside_is_left_where_numpy_would_leave_it():
    ours, plain, compiled = np.random.default_rng(1), np.random.default_rng(1), gyre.jit(draw)
    for _ in range(2):
        assert_same(compiled(ours, 7), draw(plain, 7))
        assert ours.bit_generator.state == plain.bit_generator.state


def test_normal_draws_reach_the_tails():
    same(lambda seed: np.random.default_rng(seed).standard_normal(50_000), (0,), ulps=256)


def test_draws_that_depend_on_the_path():
    def metropolis(steps):
        rng, x, accepted = np.random.default_rng(0), 0.0, 0
        for _ in range(steps):
            trial = x + rng.uniform(-1, 1)
            if abs(trial) < abs(x) or rng.random() < np.exp(x * x - trial * trial):
                x, accepted = trial, accepted + 1
        return x, accepted

    same(metropolis, (500,))


def test_other_generators_are_refused():
    refused(lambda: np.random.default_rng().random(), match="no seed")
    refused(lambda rng: rng.gamma(2), np.random.default_rng(0), match="pass them in")
    refused(lambda rng: rng.random(), np.random.Generator(np.random.SFC64(0)), match="pass in")
