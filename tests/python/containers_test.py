"""Sets, queues, heaps and sorted lists that live at run time."""

import bisect
import collections
import heapq
import math

import numpy as np
from support import refused, same

RNG = np.random.default_rng(0)
KEYS = RNG.integers(-30, 30, 100)
WEIGHTS = np.where(RNG.random((12, 12)) < 0.3, RNG.integers(1, 9, (12, 12)), 0) * 0.5


def test_a_set():
    def repeats(keys):
        seen, pairs, count = set(), {(0, 0)}, 0
        for key in keys:
            if key in seen:
                count += 1
                seen.remove(key)
            else:
                seen.add(key)
            pairs.add((int(key) % 3, count % 2))
        return count, len(seen), sorted(seen), max(seen), pairs

    same(repeats, (KEYS,))
    refused(lambda keys: [key for key in set(keys)], KEYS, match="order of a set")
    same(lambda xs: (len(set(xs)), 2 in set(xs)), (KEYS / 2,))


def test_operators_of_sets():
    def combine(keys):
        a, b = set(keys[:40]), set(keys[40:])
        a -= {keys[0]}
        return a | b, a & b, a <= b

    same(combine, (KEYS,))


def test_a_dict_that_loses_keys():
    def window(keys):
        recent = {}
        for i in range(3000):
            recent[i] = keys[i % 50]
            if i > 5:
                del recent[i - 6]
        return recent, recent.pop(keys[0], -1), next(iter(recent))

    same(window, (KEYS,))


def test_the_views_of_a_dict_follow_it():
    def follows(keys, grows):
        counts, total = {}, 0
        for key in keys:
            counts[key % 4] = 1
        values = counts.values()
        for key, count in counts.items():
            total += count
            counts[(key + 1) % 4 + 9 * grows] = count + 1
        return total, sum(values)

    same(follows, (KEYS, 0), (KEYS, 1))


def test_a_dict_is_handed_to_the_next_trip():
    def ways(keys):
        counts = {0: 1}
        for key in keys[:35]:
            after = collections.defaultdict(int)
            for total, count in counts.items():
                after[(total + int(key)) % 11] += count
                after[total] += count
            counts = after
        return counts, collections.Counter(keys).most_common(2)

    same(ways, (KEYS,))


def test_both_ends_of_a_queue():
    def turn(keys):
        queue = collections.deque(keys[:7], maxlen=9)
        for key in keys:
            queue.rotate(key)
            queue.appendleft(key)
            queue[2] = np.sum(queue) % 7
        return queue

    same(turn, (KEYS,))


def test_a_queue():
    def hops(weights):
        found, queue, recent = np.full(len(weights), -1), collections.deque([0]), collections.deque(maxlen=3)
        found[0] = 0
        while queue:
            node = queue.popleft()
            recent.append(node)
            for other in range(len(weights)):
                if weights[node, other] and found[other] < 0:
                    found[other] = found[node] + 1
                    queue.append(other)
        return found, sum(recent), recent

    same(hops, (WEIGHTS,))


def test_a_heap():
    def distances(weights):
        best, heap = np.full(len(weights), math.inf), [(0.0, 0)]
        while heap:
            distance, node = heapq.heappop(heap)
            if distance < best[node]:
                best[node] = distance
                for other in np.flatnonzero(weights[node]):
                    heapq.heappush(heap, (distance + weights[node, other], other))
        return best

    def layout(keys):
        heap = list(keys)
        heapq.heapify(heap)
        return heapq.heapreplace(heap, keys[0]), heap

    same(distances, (WEIGHTS,))
    same(layout, (KEYS,))


def test_sorting_and_bisection():
    def ranked(keys, x):
        pairs = [(key % 3, i) for i, key in enumerate(keys) if key > 9]
        pairs.sort(reverse=True)
        order = sorted(range(len(keys)), key=lambda i: abs(keys[i]), reverse=True)
        return pairs, order, bisect.bisect(sorted(keys), x), bisect.bisect_left([1, 3, 3], x), sorted([x, 2, 7])

    same(ranked, (KEYS, 3))


def test_a_dict_whose_keys_the_run_decides():
    def tally(keys):
        counts, doubles = {0: 5}, {key % 7: 2 * key for key in keys[:40]}
        for key in keys:
            counts[int(key)] = counts.get(key, 0) + 1
        sums = collections.defaultdict(float)
        for key in keys:
            sums[key % 3, key % 2] += 0.5
        return (
            sums,
            collections.Counter(keys),
            counts,
            doubles,
            max(counts, key=counts.get),
            {1: 0.5, 2: 1.5}.get(keys[0] % 3, 0.0),
        )

    same(tally, (KEYS,))


def test_items_move_within_a_list():
    def shuffle(keys):
        items = list(range(8))
        for key in keys[:9]:
            items.remove(key % 8)
            items.insert(key % 5 - 2, int(key % 8))
            items[1:4] = items[1:4][::-1]
            items.append(items.pop(key % 3))
        return items, items.index(3), items.count(2), items + [9]

    same(shuffle, (KEYS,))


def test_the_letters_of_a_text():
    def matches(a, b):
        score = 0
        for i, letter in enumerate(a):
            for j in range(len(b)):
                score += (letter == b[j]) * i + (b[j] != "A") + {"A": 1, "C": 2, "G": 3, "T": 4}[letter]
        return score

    assert same(matches, ("GATTACA" * 200, "CAT" * 9)).stats().traces == 1


def test_lists_as_the_rows_of_a_list():
    def trajectory(steps):
        rows, x = [], 1.0
        for i in range(steps):
            x *= 0.5
            rows.append([i, x])
        return rows, np.array(rows), rows[steps // 2][1]

    def table(keys):
        rows = [[0, 0] for _ in range(40)]
        rows[3][keys[0] % 2] += 1
        return rows

    assert same(trajectory, (5,), (2000,)).stats().compiles == 1
    same(table, (KEYS,))


def test_text_as_keys():
    def tally(text, keys):
        sides = {"low": 0, "high": 0}
        for key in keys:
            sides["low" if key < 0 else "high"] += 1
        return sides, collections.Counter(text)

    same(tally, ("GATTACA" * 9, KEYS))
