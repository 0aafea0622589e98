"""Views, aliases and writes."""

import array
import itertools

import numpy as np
import pytest
from support import assert_same, refused, same

import gyre

XS = np.arange(6.0)
GRID = np.arange(20.0).reshape(4, 5)


def test_views_compose():
    def scribble(grid, i, n):
        turned = grid.T[::-1]
        turned[i][1:] += 100
        turned[1:, None][i, 0, -1] = -1
        grid.reshape(2, 10)[1, i::3] *= 2
        grid[1].reshape(5, 1)[n:] -= 7
        grid[:n, ::-2][-1] = grid[0, :3]
        grid[1:][[0, 2], [1, i]] = 5, 6
        grid[::2][grid[::2] > 110] = 0
        return grid[n::-1, i : i + 2].copy()

    same(scribble, *[(GRID, i, n) for i in (0, 2, -1, 9) for n in (0, 1, 3)])


def test_a_step_that_the_run_decides():
    def sieve(limit, grid):
        is_prime = np.ones(limit, bool)
        for i in range(2, limit):
            if is_prime[i]:
                is_prime[i * i :: i] = False
        step = int(grid[0, 0])
        grid[1:, ::-1][:, 1::step] += grid[:3, :4:step]
        return np.flatnonzero(is_prime), grid[::step]

    same(sieve, *[(2000, GRID + step) for step in (1, 2, 0)])


def test_windows_that_move_keep_their_shape():
    def pool(grid):
        out = np.zeros((4, 5))
        for i in range(3):
            for j in range(2):
                a, b = grid[i : i + 2, 2 * j : 2 * j + 2]
                out[i : i + 2, j : j + 2] += a * b
        return out

    same(pool, (GRID,))


def test_results_share_what_they_share_in_numpy():
    @gyre.jit
    def views(grid, i):
        fresh = grid + 1
        return grid, grid[i, ::-1], fresh, fresh.T[0], fresh

    for _ in range(2):
        grid = GRID.copy()
        whole, row, fresh, column, again = views(grid, 2)
        row[0], column[1] = -1, -2
        assert whole is grid and grid[2, 4] == -1 and fresh is again and fresh[1, 0] == -2


@pytest.mark.parametrize("order", "CF")
def test_results_have_numpys_order_of_axes(order):
    def results(x, at):
        fresh = [x * 2, x + x[0], x.T + 1, x.copy(), np.copy(x), np.zeros_like(x), np.ones((2, 3), order="F")]
        joined = [np.concatenate([x, x]), np.pad(x, 1), np.where(x > 3, x, 0), np.einsum("abc->ab", x)]
        return *fresh, *joined, x.sum(1), x.mean(0), x.cumsum(1), np.sort(x), x[:, at], x[at], x[..., at], x @ x.mT

    arguments = np.arange(24.0).reshape(2, 3, 4).copy(order), np.array([0, 1, 0])
    assert [r.strides for r in gyre.jit(results)(*arguments)] == [r.strides for r in results(*arguments)]


def test_swapped_buffers():
    def smooth(a, b, steps):
        for _ in range(steps):
            for i in range(1, len(a) - 1):
                b[i] = (a[i - 1] + a[i + 1]) / 3
            a, b = b, a
        a[0] = 9
        return a

    same(smooth, *[(XS, XS * XS, steps) for steps in range(4)])
    a, b = XS.copy(), XS.copy()
    assert gyre.jit(smooth)(a, b, 1) is b


def test_an_alias_that_the_run_decides():
    def pick(a, b, first, n):
        chosen = a if first else b
        for i in range(n):
            chosen[i] += a[i + 1]
            b[i + 1] *= 2
        current = a
        for _ in range(n):
            current[0] += 1
            current = current + a
        return chosen.sum(), current

    same(pick, *[(XS, XS + 1, first, n) for first in (False, True) for n in (0, 1, 3)])


def test_an_overlap_that_cannot_be_followed_is_refused():
    def partly(a, first):
        part = a[:2] if first else a[::3] + 0
        part[0] = 1

    def appends(x, n):
        states = []
        for _ in range(n):
            x += 1
            states.append(x)
        return states

    refused(partly, XS.copy(), True, match=r"\.copy\(\)")
    refused(appends, XS.copy(), 3, match=r"\.copy\(\)")


@pytest.mark.parametrize(
    "views",
    [
        lambda m: (m[0], m[0]),
        lambda m: (m[:, 1], m[1]),
        lambda m: (m[0, ::-1], m[0]),
        lambda m: (m[:, 0], m[:, 1]),
        lambda m: (m[1:, 1:], m[:-1, :-1]),
        lambda m: (m, m.T),
        lambda m: (m.T, np.broadcast_to(m[0], (4, 4))),
    ],
)
def test_arguments_of_any_strides_may_overlap(views):
    def add_up(to, source):
        for i in range(len(to)):
            to[i] += source[i - 1]
        return source

    def arguments():
        return views(np.arange(16.0).reshape(4, 4) ** 2)

    same(add_up, arguments)


def test_a_shortcut_notices_overlap_and_read_only_arrays():
    def shift(to, source):
        for i in range(len(to)):
            to[i] = source[i] + 1

    def overlapping():
        whole = np.zeros(7)
        return whole[1:], whole[:-1]

    same(shift, (XS, XS + 1), overlapping, lambda: (np.frombuffer(bytes(48)), XS))


def test_writes_before_a_fault_stay():
    def fill(out, divisors, z):
        for i, divisor in enumerate(divisors):
            z[0] += 1j
            out[i] = 1 / int(divisor)
            z[1] += 1

    same(fill, *[(XS, np.array(divisors), np.zeros(2, complex)) for divisors in ([1, 2, 0, 4], [1] * 9, [5])])


def test_a_large_array_is_updated_where_it_is():
    def step(u, v, n):
        for _ in range(n):
            u[1:] += v[:-1] - u[:-1] / 2
        u[:], v[:] = v[::-1].copy(), u.copy()
        return u.sum()

    same(step, (np.arange(3000.0), np.ones(3000), 3))


def test_parts_of_complex_numbers_are_views():
    def turn(z):
        z.real[1:] *= 2
        z.imag = z.real[::-1]
        return z.conj() * z

    same(turn, (XS + 2j,), (XS.astype(np.complex64),))


def test_other_arrays_come_through_their_protocols():
    class Lender:
        def __dlpack__(self, **options):
            return XS.__dlpack__(**options)

        def __dlpack_device__(self):
            return XS.__dlpack_device__()

    @gyre.jit
    def copy(to, source):
        to[:] = source

    buffer = array.array("f", [0] * 6)
    copy(buffer, Lender())
    assert list(buffer) == list(XS)


def test_long_lists_and_bytes_arrive_whole():
    def total(items):
        result = items[-1]
        for item in items:
            result += item * 3
        return result, len(items)

    assert same(total, (list(range(500)),), (list(range(1, 501)),)).stats().compiles == 1
    same(total, (b"\xff\xfe\x01",), ((0.5,) * 100,))


def test_a_view_that_the_run_chooses_comes_back_as_a_view():
    def choose(grid, i):
        best, fresh = grid[0], grid + 1
        for row in grid[:, ::-1]:
            if row[0] < 3 * i:
                best = row
        rows = [grid[j][1:] for j in range(i)]
        return best, fresh[i] if i > 1 else fresh[:, 0], fresh, rows, grid.T.reshape(5, 2, 2)

    def scribbled(function, grid, i):
        best, line, fresh, rows, turned = function(grid, i)
        best[0], line[1], rows[-1][1], turned[0, 1, 1] = -1, -2, -3, -4
        return grid, fresh

    for i, order in itertools.product((1, 3), "CF"):
        assert_same(*(scribbled(function, GRID.copy(order), i) for function in (gyre.jit(choose), choose)))


def test_a_view_may_be_returned_from_a_loop_that_writes():
    def drain(xs, limit):
        for i in range(len(xs)):
            if xs[i] > limit:
                return xs[i:]
            xs[i] = 0
        return xs[:0]

    same(drain, (XS, 2), (XS, 9))


def test_a_failure_is_noticed_after_calls_that_needed_no_copy():
    def sweep(u, n):
        for i in range(n):
            u[i] += i

    same(sweep, *[(np.zeros(600), n) for n in (600, 600, 601, 600)])


def test_a_few_writes_to_a_large_array():
    def climb(parents, at):
        while parents[at] != at:
            parents[at], at = parents[parents[at]], parents[at]
        return at

    parents = np.arange(200_000) // 2
    parents[5] = 10**7
    compiled = same(climb, (parents, 4), (parents, 41), (parents, 83), (parents, 10**6))
    assert "assign_variable" in str(compiled.concrete(parents, 4).graph())  # so it needs no copy to fall back on


def test_swapped_buffers_beside_a_view_that_another_path_returns():
    def swaps(a, b, m):
        c, d = a.copy(), b
        if c[3]:
            return c, m[4]
        for i in range(5):
            c[1] = m[2, i]
            c, d = d, c
        return d, c

    grid = np.arange(36.0).reshape(6, 6)
    same(swaps, (np.ones(6), np.ones(6), grid), (np.zeros(6), np.ones(6), grid))
