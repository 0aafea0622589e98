"""A generator gives NumPy's own stream."""

import random
import subprocess
import sys

import numpy as np
import pytest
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


DRAWS = [
    lambda rng: (rng.exponential(2, 20_000), rng.laplace(1, 2, 99), rng.lognormal(), rng.rayleigh(2, 9)),
    lambda rng: (rng.gamma([0, 0.3, 1, 4.5], 2, (5000, 4)), rng.standard_t(3, 99), rng.chisquare(3)),
    lambda rng: rng.beta([0.3, 0.5, 4], [0.6, 3, 2], (5000, 3)),
    lambda rng: (rng.poisson([0, 3, 30, 1e4], (5000, 4)), rng.geometric([0.1, 0.6], (999, 2))),
    lambda rng: rng.binomial([0, 9, 40, 400, 400, 10**5], [0.5, 0, 0.9, 0.5, 0.8, 0.3], (20_000, 6)),
    lambda rng: (rng.multinomial(20, [0.2, 0.5, 0.3]), rng.dirichlet([1, 0.4, 3], 4)),
    lambda rng: rng.multivariate_normal([1, 2], [[2, 1], [1, 3]], 3),
    lambda rng: (rng.choice(9, 4, False), rng.choice(20_000, 500, False), rng.choice(5000, (2, 30), False)),
    lambda rng: (rng.choice(4), rng.choice([2.5, 3], 3), rng.permutation(7), rng.uniform(1, 3), rng.normal(size=3)),
    lambda rng: rng.normal(np.zeros((2, 3)), 1, 3),
]


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("draws", DRAWS, ids=lambda draws: str(draws.__code__.co_firstlineno))
def test_distributions(make, draws):
    same(lambda seed: (draws(rng := make(seed)), rng.random()), (1,), ulps=4096)


def test_a_chosen_row_is_a_copy():
    def writes(grid):
        np.random.default_rng(0).choice(grid)[0] = 7

    same(writes, (np.eye(3),))


def test_the_generators_of_modules_go_on_from_call_to_call():
    def draws():
        deck = list(range(9))
        random.shuffle(deck)
        ours = random.random(), random.gauss(1, 2), random.randint(1, 6), random.choice(deck), random.expovariate(2)
        return (
            ours,
            deck,
            random.sample(deck, 3),
            random.sample(range(500), 7),
            np.random.rand(400),
            np.random.randn(3),
            np.random.randint(5),
        )

    def stream(function):
        random.seed(3)
        np.random.seed(3)
        return [function() for _ in range(3)], random.random(), np.random.randn()

    assert_same(stream(gyre.jit(draws)), stream(draws))
    assert_same(gyre.jit(stream)(np.random.rand), stream(np.random.rand))


def test_other_generators_are_refused():
    refused(lambda: np.random.default_rng().random(), match="no seed")
    refused(lambda rng: rng.zipf(2), np.random.default_rng(0), match="pass them in")
    refused(lambda rng: rng.random(), np.random.Generator(np.random.SFC64(0)), match="pass in")


def test_a_generator_may_be_the_first_thing_to_need_its_rules():
    program = "import gyre, numpy as np\nprint(gyre.jit(lambda rng: rng.random())(np.random.default_rng(0)))"
    printed = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
    assert float(printed) == np.random.default_rng(0).random()
