"""Python's statements and expressions."""

import enum
import itertools
import logging
import math
import os

import numpy as np
import pytest
from support import refused, same

import gyre

XS = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0])
GRID = np.arange(12.0).reshape(3, 4)


def test_exits_of_nested_loops():
    def find(grid, wanted):
        skipped = 0
        for i in range(len(grid)):
            for j, x in enumerate(grid[i]):
                if x % 2:
                    skipped += 1
                    continue
                if x == wanted:
                    return i, j, skipped
                if x > 7:
                    break
            else:
                continue
            skipped += 100
        return None

    assert same(find, (GRID, 6), (GRID, 10), (GRID, 0)).stats().compiles == 1


def test_an_exit_within_a_branch_that_goes_on():
    def walk(xs):
        total = 0.0
        for x in xs:
            if x > 0:
                if x > 4:
                    break
                total += 1
            total = total * 2 + x
        return total

    same(walk, (XS,), (-XS,))


def test_an_endless_loop_ends_by_returning():
    def collatz(n):
        steps = 0
        while True:
            if n == 1:
                return steps
            n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1

    same(collatz, (27,), (1,))


def test_what_a_for_loop_runs_over():
    def visit(xs, grid, n, step):
        seen = np.zeros(8)
        for k, (a, b) in enumerate(zip(xs, reversed(xs), strict=True), 1):
            seen[0] += k * a - b
        for i, j in np.ndindex(grid.shape):
            seen[1] = seen[1] / 2 + grid[i, j]
        for i in range(n, -3, -2):
            seen[2] = 2 * seen[2] + i
        for i in range(0, n, step):
            seen[3] = 2 * seen[3] + i
        for name, weight in {"a": 1, "bc": 2.5}.items():
            seen[4] += len(name) * weight
        for (i, j), x in np.ndenumerate(grid):
            seen[5] += i * x - j
        for i, j in itertools.product(range(n), (1, 5)):
            seen[6] = seen[6] / 2 + i * j
        for i in reversed(range(n)):
            seen[7] = seen[7] / 2 + i
        return seen

    same(visit, (XS, GRID, 5, 2), (XS, GRID, -4, -1), (XS, GRID, 3, 0))


def test_logic_is_lazy():
    def guard(xs, i):
        inside = 0 <= i < len(xs) and xs[i] > 0
        return bool(inside), (xs[i] if inside else xs[0]), not (i >= len(xs) or xs[i] < 0), i in (1, 2), i and 7

    same(guard, *[(XS, i) for i in (0, 1, 2, 99)])


def test_a_variable_may_be_none_or_unbound():
    def best_above(xs, limit):
        best = None
        for x in xs:
            if x > limit and (best is None or x < best):
                best = x
                last = 2 * x
        return best if limit > 50 else (best, last)

    same(best_above, (XS, 3.5), (XS, 10.0), (XS, 99.0))


def test_a_number_may_become_an_array():
    def total(rows, n):
        result = 0
        for i in range(n):
            result += rows[i]
        return result / 2

    same(total, (GRID, 3), (GRID, 0))


def test_a_loop_unrolls_where_the_host_needs_its_index():
    def stages(x, depth):
        steps = (np.sin, np.cos, lambda v: v * v)
        for i in range(depth):
            x = steps[i](x).reshape(2**i, -1)
        size = 1
        while size < x.size:
            x, size = x.reshape(size, -1) + 1, 2 * size
        return x

    same(stages, (np.arange(8.0), 3), (np.arange(8.0), 2))


def test_compile_time_does_not_follow_the_trips():
    def count(x):
        for _ in range(10**6):
            x = x * 0.5 + 1
        return x

    assert len(str(gyre.jit(count).concrete(1.0).graph())) < 1000


def test_comprehensions_and_generators():
    def build(xs, n):
        pairs = [(i, x * i) for i, x in enumerate(xs) if x > 0]
        table = np.array([[i * j for j in range(3)] for i in range(2)])
        squares = {k: k * n for k in (1, 2)}
        guarded = any(xs[i] > 4 for i in range(100)), all(x > -2 for x in xs)
        return pairs, table, squares, guarded, sum(i * i for i in range(n)), max(abs(x) for x in xs), min(xs)

    same(build, (XS, 40), (XS, 0))


def test_closures_and_nonlocal():
    def tally(xs):
        count, total = 0, xs[0]

        def add(x, weight=2):
            nonlocal count, total
            if x > 0:
                count, total = count + 1, total + weight * x

        scale = lambda x: x * count  # noqa: E731
        for x in xs:
            add(scale(x))
            add(x, weight=1)
        return count, total

    same(tally, (XS,))


def test_assignment_expressions_and_stars():
    def drain(xs):
        i, (first, *rest) = 0, (xs[0], xs[1], xs[2])
        while (x := xs[i]) < 5:
            i += 1
            rest[0] = rest[0] + x
        if (y := x * 2) > 3:
            first += y
        return i, first, rest, x

    same(drain, (XS,))


def test_lists_grow_shrink_and_are_indexed():
    def depth_first(children):
        stack, order, counts = [0], [], [0] * 3
        while stack:
            node = stack.pop()
            order.append(node + 0.5)
            counts[node % 3] += 1
            for child in children[node]:
                if child >= 0:
                    stack.append(int(child))
        return order, np.array(order)[::-1], len(order), order[-1], counts

    same(depth_first, (np.array([[1, 2], [3, -1], [-1, -1], [-1, -1]]),))


def test_a_list_of_arrays():
    def history(x, n):
        states = [x.copy()]
        for _ in range(n):
            x = x * 2
            states.append(x)
        return np.stack(states), np.concatenate(states), states

    same(history, (XS, 3), (XS, 0))


def test_containers_change_in_loops():
    def update(xs):
        state, pair = {"total": xs[0], "last": xs.copy()}, [0, 1]
        for x in xs:
            if x > 0:
                state["total"] += x
                state["last"] = state["last"] * x
            pair[0], pair[1] = pair[1], pair[0] + pair[1]
        return state, pair

    same(update, (XS,))


def test_recursion():
    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    same(power, (1.5, 3))
    same(lambda x, ns: power(x, ns[0]), (1.5, np.array([3])))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a // b, a % b, a / b, divmod(a, b)),
        lambda a, b: (a * b - a, -a, abs(b), a**2, max(a, b), min(a, b), a < b, a == b),
        lambda a, b: (int(a), round(a), math.floor(b), math.ceil(a), float(b), bool(a), complex(a, b) ** 2),
        lambda a, b: math.sqrt(a) + math.log(b) + math.exp(a),
        lambda a, b: (a << b, a >> b, a & b, a | b, a ^ b, ~a, math.gcd(a, b), math.isqrt(a)),
    ],
)
def test_python_numbers_keep_pythons_rules(function):
    same(function, (7, 2), (-7, 2), (7, -2), (7, 0), (0, 3), (2.5, 0.5), (-2.5, 0.0), (800.0, 1.0), (math.nan, 1.0))


@pytest.mark.parametrize(
    "function", [lambda n: n + n, lambda n: n * 3, lambda n: -n - n - 1, lambda n: n << 1, lambda n: n**2]
)
def test_a_python_integer_past_64_bits_overflows(function):
    same(function, (2**31,), (-5,))
    with pytest.raises(OverflowError):
        gyre.jit(function)(2**62)


@pytest.mark.parametrize("known", [3, -3, -1, 2**62, -(2**63)])
def test_overflow_beside_a_known_integer_begins_at_the_limit(known):
    low, high = -(2**63), 2**63 - 1
    edges = [edge for end in (low, high) for edge in (end // known, end - known, end + known)]
    for function in (lambda n: known * n, lambda n: known + n, lambda n: n - known):
        compiled = gyre.jit(function)
        for n in (edge + step for edge in edges for step in (-1, 0, 1) if low <= edge + step <= high):
            if low <= function(n) <= high:
                assert compiled(n) == function(n)
            else:
                with pytest.raises(OverflowError):
                    compiled(n)


def test_print_and_messages(capsys):
    def report(xs):
        for i, x in enumerate(xs):
            if x < 0:
                print(f"{i}: {x:.2f}", xs[:2], "%d!" % i, sep="|")  # noqa: UP031
        assert xs[0] < 0, f"{xs[0]} is not negative"

    with pytest.raises(AssertionError, match="3.0 is not negative"):
        gyre.jit(report)(XS)
    assert capsys.readouterr().out == "1: -1.00|[ 3. -1.]|1!\n3: -1.50|[ 3. -1.]|3!\n"


def test_an_error_is_raised_only_if_its_path_is_taken():
    def maybe(x, fails):
        if fails:
            return x + np.ones(7)
        return x

    same(maybe, (XS, False), (XS, True))


def test_a_bad_index_raises_even_if_its_value_is_unused():
    def probe(xs, grid, i, j, at):
        _ = xs[i]
        if i > 1:
            _ = grid[j]
        return xs[at][0] * 0

    good, bad = np.array([0, 1]), np.array([0, 6])
    same(probe, *[(XS, GRID, *rest) for rest in ((2, 2, good), (6, 0, good), (2, 3, good), (0, 3, good), (0, 0, bad))])


def test_the_first_error_is_the_one_raised():
    def both(out, first, second):
        for i in range(len(first)):
            out[i] = out[first[i]] + 1 // int(second[i])

    first, second = np.zeros(64, int), np.ones(64, int)
    first[[20, 50]], second[30] = 99, 0
    same(both, (np.ones(64), first, second), (np.ones(64), np.roll(first, 11), second))


def test_types_are_exact_after_a_branch():
    def mixed(xs, small, i):
        top, half = max(0, small[i]), xs[i] if i else 0
        array = xs.astype(np.float32) if i else xs
        return sum(range(top)), top - 1, half, half * 2, isinstance(half, int), array * 0.1, 2**60 + 1 if i else 0.5

    same(mixed, *[(XS, np.array([0, 200], np.uint8), i) for i in (0, 1)])
    same(lambda xs, i: 1 / (0.0 if i else xs[0] * 0), (XS, 0), (XS, 1))


def test_generators():
    def evens(xs):
        for i, x in enumerate(xs):
            if i % 2 == 0:
                yield x

    def fibonacci():
        a, b = 0, 1
        while True:
            yield a
            a, b = b, a + b

    def both(xs):
        yield from evens(xs)
        yield xs[1]

    def consume(xs, limit):
        total = 0
        for i, number in enumerate(fibonacci()):
            if number > limit:
                break
            if i == 30:
                return None
            total += number
        doubled = (2 * x for x in both(xs))
        pairs = [i * j for i, j in itertools.combinations(range(limit % 5), 2)]
        first = next((i for i, x in enumerate(xs) if x > limit), -1)
        some = list(itertools.islice(fibonacci(), 2, 6)), list(filter(lambda x: x > 0, xs))
        return total, list(doubled), [x * y for x, y in zip(xs, evens(xs), strict=False)], pairs, first, some

    same(consume, (XS, 4), (XS, 103), (XS, 10**9))


def test_try():
    def careful(xs, ns):
        total, failures = 0.0, 0
        for n in ns:
            try:
                if n == 7:
                    raise KeyError(f"{n} is unlucky")
                for i in range(2):
                    total += xs[n + i] + 1 / int(n)
                total += math.log(n)
            except (ZeroDivisionError, KeyError):
                failures += 1
                continue
            except IndexError:
                failures += 10
            else:
                failures += 100
            total *= 2
        return float(total), failures

    def solved(a, b):
        try:
            return np.linalg.solve(a, b)
        except np.linalg.LinAlgError:
            return np.zeros_like(b)

    def retries(a):
        jitter = 0.0
        while True:
            try:
                factor = np.linalg.cholesky(a + jitter * np.eye(len(a)))
                break
            except np.linalg.LinAlgError:
                jitter = 2 * jitter + 1
        return factor, jitter

    def gathers(xs, at):
        try:
            return xs[at]
        except IndexError:
            return xs

    same(careful, (XS, np.array([1, 0, 5, 7, 2, 9])), (XS, np.array([1, -2, 3, 3, 3, 3])))
    same(solved, (np.eye(2), XS[:2]), (np.ones((2, 2)), XS[:2]))
    same(retries, (np.array([[1.0, 3], [3, 1]]),))
    same(gathers, (XS, np.array([1])))
    refused(gathers, XS, np.array([9]), match="cannot be caught")


def test_the_run_picks_an_item_of_any_kind():
    def walk(codes, a, b):
        x, y = 0, 0
        for code in codes:
            dx, dy = [(0, 1), (1, 0), (-1, -1)][code]
            x, y = x + dx, y + dy * {0: 2, 1: 3, 2: 5, -1: 7}[code]
            (a, b)[code % 2][0] += (abs, np.square)[int(code > 0)](x)
        return x, y

    same(walk, *[(np.array(codes), XS, XS + 1) for codes in ([0, 1, -1, 2], [1, 1, 3, 0], [2, -2, 0, 0])])


def test_a_container_that_a_loop_may_replace():
    def least(xs):
        best, pair = None, [xs[0], xs[:2].copy()]
        for i, x in enumerate(xs):
            if best is None or x < best["value"]:
                best, pair = {"value": x, "at": i}, [x, pair[1] * x]
        return best, pair

    same(least, (XS,))


def test_numbers_that_are_easily_confused():
    level = enum.IntEnum("Level", "LOW HIGH").HIGH
    same(lambda ks, n: (ks == level, ks * level, n + level), (np.arange(3, dtype=np.int8), 4))
    same(lambda n, x: (n == x, n > x), (2**60 + 1, 2.0**60), (2**60, 2.0**60))


def test_match():
    def price(kind, mode):
        match mode:
            case "flat":
                return 1
            case None:
                return 2
        match kind:
            case 1 | 2:
                return 10
            case 3 if mode == "steep":
                return 20
            case _:
                return 30

    same(price, *itertools.product((2, 3, 4), ("flat", None, "steep")))


def test_rounding_and_modular_powers():
    same(
        lambda x: (round(x, 2), round(x, 0)), *[(x,) for x in (2.675, 0.125, 0.375, -1.005, 1e300, -0.001, 2.5)], ulps=0
    )
    same(lambda a, b, m: pow(a, b, m), (3, 1000, 7), (-5, 10**15, 2**61 - 1), (2, 5, -7), (2, 0, 1), (2, 1, 0))


def test_errstate():
    def divide(x, setting):
        with np.errstate(divide=setting):
            return 1 / x

    same(divide, (XS - 3, "ignore"))
    refused(divide, XS, "raise", match="raises nothing")


def test_finally():
    def counts(xs):
        total = 0
        for x in xs:
            try:
                if x > 3:
                    break
                if x < 0:
                    continue
                total += math.log(x)
            except ValueError:
                return "zero"
            finally:
                xs[0] += 1
        return total

    same(counts, (np.array([1.0, -1, 2, 4, 2]),), (np.array([1.0, 0, 2]),))


def bounded(x):
    for i in range(40):
        if x * i > 20:
            raise ValueError(f"{x} is too large")
        if x * i < -30:
            raise KeyError
    return 2 * x


def test_errors_from_the_loops_of_called_functions_are_caught():
    def total(xs):
        found, counts = 0.0, {}
        for x in xs:
            try:
                found += bounded(x) * bounded(x / 2) + next(y for y in xs if y > 4 * x)
            except ValueError:
                found -= 1
            except (LookupError, StopIteration):
                found -= 100
            try:
                counts[int(x)] += 1
            except KeyError:
                counts[int(x)] = 1
        return found, counts

    same(total, (np.linspace(-2, 1.5, 40),))


def test_assignments_that_may_not_run():
    def doubled(xs):
        last = 0.0
        if xs[0] > 9 and (last := xs[1]) > 0:
            return last
        return [y for x in xs if (y := 2 * x) > 1], last

    same(doubled, (XS,), (XS + 20,))


class Differences:
    def step(self, x):
        if not hasattr(self, "last"):
            self.last = x
        change, self.last = x - self.last, x
        if x > 99:
            self.peak = x
        return change + getattr(self, "peak", 0)


def test_attributes_that_only_some_paths_set():
    def run(xs, outer):
        own = Differences()
        return [own.step(x) + outer.step(-x) for x in xs], own.last, hasattr(own, "peak"), outer.last

    for top in (9, 100):
        xs = np.linspace(0, top, 40)
        assert gyre.jit(run)(xs, Differences()) == run(xs, Differences())


class Tally:
    mean = 0.0


def test_a_field_that_is_named_as_a_method_of_arrays():
    def restarts(xs):
        tally = Tally()
        for x in xs:
            if x - tally.mean > 2:
                tally = Tally()
            else:
                tally.mean = x
        return float(tally.mean)

    same(restarts, (np.array([1.0, 4, 1.5]),))


def test_logging(caplog):
    log = logging.getLogger("solver")

    @gyre.jit
    def reports(xs):
        for i, x in enumerate(xs):
            if i % 2:
                log.warning("%d: %.1f", i, x)

    reports(np.arange(4.0))
    assert caplog.messages == ["1: 1.0", "3: 3.0"]


def test_what_is_refused():
    def cleans_up(x):
        try:
            return x[9]
        finally:
            x[0] = 0

    def assigns(x):
        global XS
        XS = x

    def generates(x):
        x = yield x

    refused(cleans_up, XS, match="around the call")
    refused(assigns, XS, match="cannot assign XS")
    refused(lambda x: list(generates(x)), XS, match="only as a statement")
    refused(lambda x: x + os.getpid(), XS, match="pass in what it gives")
    refused(lambda x: open("data"), XS, match="open cannot be compiled")  # noqa: SIM115
    refused(lambda x: np.i0(x), GRID, match="i0 cannot be compiled")
    refused(lambda x: np.sort(x, order="a"), XS, match="cannot honour 'order'")
    refused(lambda x: os.environ["HOME"], XS, match="pass in what it gives")
    refused(lambda x, total: total(), XS, XS.sum, match="pass in what it gives")
    refused(lambda x: x.flags, XS, match="flags")
    refused(lambda xs: xs.append(1), [1], match="from outside it")
    refused(lambda x: x, np.ma.masked_array(XS), match="MaskedArray")
    refused(lambda x: np.fft.fft(x[x > 0]), XS, match="needs a number while compiling")
