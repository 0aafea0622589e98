"""Lists that variables hand to each other, lists within lists, and what lists may hold."""

import collections
import copy
import dataclasses
import heapq
import itertools
import operator

import numpy as np
import pytest
from support import assert_same, refused, same

import gyre

RNG = np.random.default_rng(0)
XS, KEYS, GRID = RNG.normal(size=50), RNG.integers(0, 9, 50), RNG.random((5, 5))


def test_a_list_is_handed_to_the_next_trip():
    def distance(a, b):
        above = list(range(len(b) + 1))
        for i, x in enumerate(a):
            row = [i + 1]
            for j, y in enumerate(b):
                row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + int(x != y)))
            above = row
        return above

    def recent(xs):
        steps, total = [], 0
        for x in xs:
            steps.append(GRID[0] * x)
            steps = steps[-3:]
            for first, last in zip(steps, reversed(steps), strict=True):
                total += first @ last
        return total, steps

    def path(keys):
        taken = []
        for key in keys:
            taken = taken + [key] if key > 2 else taken[1:]
        return taken

    assert same(distance, (KEYS, KEYS[5:])).stats().traces < 5
    same(recent, (XS,))
    same(path, (KEYS,))


def test_a_buffer_that_is_replaced_when_full():
    def sums(xs):
        buffer, found = [], []
        for x in xs:
            buffer.append(x)
            if x > 0.8:
                found.append(sum(buffer))
                buffer = []
        return found, buffer

    same(sums, (XS,))


def test_two_variables_hold_one_list():
    def shared(xs):
        a = b = []
        for x in xs:
            if x > 1:
                if x > 1.2:
                    a = b = [other for other in xs if other > x]
                b = b[:] if x > 1.5 else b
            a.append(x)
        return b, a is b

    same(shared, (XS,))


def test_a_loop_over_a_list_that_grows():
    def reached(keys):
        queue = [0]
        for node in queue:
            if (other := int(keys[node]) + node + 1) < len(keys):
                queue.append(other)
        return queue

    same(reached, (KEYS,))


def test_lists_within_lists():
    def pascal():
        rows = [[1]]
        for _ in range(40):
            rows.append([1] + [a + b for a, b in itertools.pairwise(rows[-1])] + [1])
        return rows

    def one_row(keys):
        row = [0] * 40
        table = [row] * 40
        for key in keys:
            table[key][key] += 1
        return table, row, table[0] is table[1]

    def cube(keys):
        counts = [[[0] * 3 for _ in range(10)] for _ in range(40)]
        for i, key in enumerate(keys):
            counts[i % 40][key][i % 3] += 1
        return np.array(counts)

    def groups(keys):
        places = collections.defaultdict(list)
        for i, key in enumerate(keys):
            places[int(key)].append(i)
        return places

    same(pascal, ())
    for function in (one_row, cube, groups):
        same(function, (KEYS,))


def test_the_gradient_of_a_table_of_lists():
    def corner(xs):
        table = [[1.0] * 20 for _ in range(40)]
        for i in range(1, 40):
            for j in range(1, 20):
                table[i][j] = (table[i - 1][j] + table[i][j - 1]) / 2 + xs[i] * xs[j]
        return table[-1][-1]

    step = 1e-6 * XS[::-1]
    assert gyre.grad(corner)(XS) @ step == pytest.approx((corner(XS + step) - corner(XS - step)) / 2)


@dataclasses.dataclass
class Trade:
    day: int
    gain: float


def test_records_text_and_none_as_items():
    def log(xs, keys):
        rows, trades, moves, first = [], [], [], [None] * 50
        for i, x in enumerate(xs):
            moves.append("M" if x > 0 else "D")
            if x > 0:
                rows.append({"x": x, "kind": "high" if x > 1 else None})
                trades.append(Trade(i, x))
            if first[keys[i]] is None:
                first[keys[i]] = i
        return rows, trades, "".join(moves), first, [row["x"] for row in rows if row["kind"] == "high"]

    def changes(xs):
        trades = [Trade(i, x) for i, x in enumerate(xs) if x > 0]
        trades[0].gain = 1.0

    same(log, (XS, KEYS))
    refused(changes, XS, match="do not change")


def test_lists_that_are_made_together_keep_their_own_types():
    def fill(xs):
        a, b = ([1], [0.5]) if xs[0] > 0 else ([2], [1.5])
        (c, d), (e, f) = copy.deepcopy(([1], [0.5])), map(list, ((1,), (0.5,)))
        for _ in xs:
            for whole, real in ((a, b), (c, d), (e, f)):
                whole.append(3)
                real.append(2.5)
        return a, b, c, d, e, f

    same(fill, (XS,))


def test_copies_are_apart_from_their_originals():
    def copies(keys):
        items, seen, queue, row = [key for key in keys if key], set(keys), collections.deque(keys), [1]
        copy.copy(items).append(keys[0])
        copy.copy(seen).add(keys[0] + 100)
        copy.copy(queue).append(keys[0])
        twice, text = copy.deepcopy([row, row]), f"{items} {row} {(keys[:2], 1)}"
        twice[0].append(2)
        items.append(keys[1])
        row.append(3)
        keys[0] = 7
        return items, len(seen), len(queue), twice, text

    same(copies, (KEYS,))


def test_sorted_arrays_are_not_copies():
    def writes(grid):
        sorted(grid, key=lambda row: row[0])[0][1] = 9
        return grid.sum()

    refused(writes, GRID.copy(), match=r"\.copy\(\)")


def test_searching_comparing_and_unpacking():
    def uses(xs, keys):
        pairs = [(i, key) for i, key in enumerate(keys) if key > 2]
        places, values = zip(*pairs)  # noqa: B905
        kept = [x for x in xs if x > 0]
        del kept[3::2]
        return (0, 100) in pairs, pairs[0] in pairs, places, values, kept, kept == kept[::-1], [xs[0]] < [xs[1]]

    def two(xs):
        a, b = (x for x in xs if x > 1.4)
        return a - b

    same(uses, (XS, KEYS))
    same(two, (XS,), (np.array([2.0, 0, 3]),))
    same(lambda xs: np.stack([GRID * x for x in xs if x > 9]), (XS,))


def test_a_list_that_grows_on_every_trip_has_a_fixed_length():
    def spectrum(xs):
        heights, sums = [0.0], []
        for x in xs:
            heights.append(float(x))
            sums.append(np.array(heights).sum())
        return np.fft.rfft(heights), np.fft.rfft(sums)

    same(spectrum, (XS,))


def test_iterators():
    def iterate(xs, keys):
        return (
            list(itertools.chain.from_iterable(GRID)),
            list(itertools.takewhile(lambda x: x < 1, xs)),
            [sign * x for sign, x in zip(itertools.cycle([1, -1]), xs)],
            [(is_high, len(list(run))) for is_high, run in itertools.groupby(keys, lambda key: key > 3)],
            list(itertools.starmap(operator.mul, zip(xs, keys, strict=True))),
            heapq.nlargest(3, xs),
            GRID[range(keys[0] % 5), 0],
        )

    same(iterate, (XS, KEYS))


def test_when_an_iterator_reads_its_source():
    def reads(xs):
        items, total = list(xs), 0.0
        doubles, late = (2 * x for x in xs), [lambda: i for i in range(3)]  # noqa: B023
        for a, b in itertools.product(items, items[:2]):
            items[-1] = a * 0
            total += a * b
        xs = xs.copy()
        for i, (a, _) in enumerate(itertools.pairwise(xs)):
            xs[i + 1] = 0
            total += a
        return total, sum(doubles), [f() for f in late]

    same(reads, (XS,))


def test_a_window_at_the_end_of_a_long_list_does_not_copy_all_of_it():
    def smooth(xs):
        seen, total = [], 0.0
        for x in xs:
            seen.append(x)
            total += sum(seen[-2:])
        return total

    assert_same(gyre.jit(smooth)(np.ones(10**6)), np.float64(2 * 10**6 - 1))


def test_long_lists_of_tuples_and_of_lists_from_outside():
    edges = [(int(a), int(b), 0.5 * int(a + b)) for a, b in RNG.integers(0, 40, (2000, 2))]
    neighbours = [[j for j in range(40) if i * j % 7 == 1] for i in range(40)]

    def relax(edges):
        best = [0.0] + [np.inf] * 39
        for a, b, length in edges:
            best[b] = min(best[b], best[a] + length)
        return best, sorted(edges, key=lambda edge: edge[2])[:3]

    def reached(neighbours, keys):
        seen, waiting = {0}, [int(keys[0])]
        while waiting:
            for node in neighbours[waiting.pop()]:
                if node not in seen:
                    seen.add(node)
                    waiting.append(node)
        return sorted(seen)

    same(relax, (edges,))
    same(reached, (neighbours, KEYS), (dict(enumerate(neighbours)), KEYS))
    same(lambda rows: (np.array(rows), rows[2:4], max(rows, key=sum)), ([[i, 2] * 10 for i in range(40)],))
    refused(lambda rows, keys: rows[keys[0]].append(1), neighbours, KEYS, match="from outside it")


def test_text_of_a_list_of_lists_that_changes_later():
    def stale(keys):
        rows = [[key] * 20 for key in keys]
        text = f"{rows}"
        rows[0][0] = keys[1]
        return text

    refused(stale, KEYS, match="print it at once")


def test_arrays_that_differ_in_shape():
    def segments(xs, keys):
        found = [(i, xs[i : i + key] * 2) for i, key in enumerate(keys) if key != 3]
        return found, np.concatenate([piece for _, piece in found])

    def writes(xs, keys):
        [xs[: key + 1] for key in keys if key != 3][0][0] = 9
        return xs.sum()

    same(segments, (XS, KEYS))
    refused(writes, XS.copy(), KEYS, match=r"\.copy\(\)")
    refused(lambda xs, keys: [xs[:key] for key in keys if key != 3], XS, KEYS, match=r"return a \.copy\(\)")


def test_many_lists_from_one_line_need_few_traces():
    def above(xs):
        columns = (*[xs] * 20, KEYS)
        return [[x for x in column if x > 1] for column in columns]

    assert same(above, (XS,)).stats().traces < 8


def test_a_short_comprehension_with_much_code_is_not_unrolled():
    def draws(seed):
        rng = np.random.default_rng(seed)
        return [rng.normal() for _ in range(30)]

    assert same(draws, (0,), ulps=256).concrete(0).graph().to_string().count("log1p") < 10


def test_the_lists_of_two_variables_are_merged_apart():
    def alternate(keys):
        wholes, reals = [], []
        for key in keys:
            if key > 2:
                wholes, reals = [*range(3)], [0.5] * 3
            if key % 2:
                wholes, reals = [x + 1 for x in wholes], [x + 1 for x in reals]
            wholes.append(int(key))
            reals.append(float(key))
        return wholes, reals

    same(alternate, (KEYS,))


def test_a_trace_that_keeps_starting_again_is_given_up(monkeypatch):
    def count(xs):
        total = 0
        for bound in tuple(range(60)):
            kept = []
            for x in xs:
                if x > bound:
                    kept.append(x)
            total += len(kept[bound:])
        return total

    monkeypatch.setattr(gyre._call.entry, "_MANY_TRACES", 1)
    monkeypatch.setattr(gyre._call.entry, "_MANY_SITES", 0)
    refused(count, np.arange(5.0), match="starts again too often")


@pytest.mark.parametrize(
    "search",
    [
        lambda items, wanted: wanted in items,
        lambda items, wanted: wanted in (items[0], items[-1]),
        lambda items, wanted: (wanted, 1) in [(item, 1) for item in items],
        lambda items, wanted: items.count(wanted),
        lambda items, wanted: items.index(wanted),
        lambda items, wanted: items.remove(wanted),
        lambda items, wanted: items == items[:],
        lambda items, wanted: (items[-1], 1) < (wanted, 2),
    ],
)
def test_a_nan_that_python_would_find_by_identity_is_refused(search):
    def run(xs, wanted):
        items = [float(x) for x in xs if x > 0]
        items.append(wanted)
        return search(items, wanted)

    same(run, (XS, 0.5))
    refused(run, XS, np.nan, match="NaN")


def test_a_nan_on_one_side_of_a_search_is_not_found():
    def search(xs, wanted):
        items = [x for x in xs if x != 0]
        return wanted in items, items.count(wanted), (wanted,) == (wanted,)

    same(search, (XS, np.nan), (np.append(XS, np.nan), 0.5))


@pytest.mark.parametrize("container", [list, collections.deque])
def test_an_empty_list_makes_numpys_array_or_is_refused(container):
    def above(item, finish):
        def run(xs, bound):
            found = container()
            for at in range(len(xs)):
                if xs[at] > bound:
                    found.append(item(at, xs[at]))
            return finish(found)

        return run

    some, none = (XS, 0.0), (XS, 99.0)
    for item in (lambda at, x: at), (lambda at, x: (x, x)):
        same(above(item, np.array), some)
        refused(above(item, np.array), *none, match="empty list")
    same(above(lambda at, x: x, np.array), some, none)
    same(above(lambda at, x: at, lambda found: np.array(found, np.int64)), some, none)
    same(above(lambda at, x: (x, x), lambda found: np.array(found) if found else np.empty((0, 2))), some, none)


def test_uneven_pieces_that_are_all_empty_keep_their_dtype():
    def joined(keys, bound):
        return np.concatenate([keys[:at][keys[:at] > bound] for at in range(len(keys))])

    same(joined, (KEYS, 4), (KEYS, 99))
