"""The methods of lists that search or move their items, heaps, and bisection."""

from __future__ import annotations

import bisect
import functools
import heapq
from typing import Any

import numpy as np

from .._control.calls import converted
from .._control.loops import each
from .._trace.dispatch import rule
from .._trace.faults import require_compilable
from .._trace.operands import elements, is_traced


@rule(list.index)
@converted
def _index(items: Any, wanted: Any) -> Any:
    for at, item in enumerate(items):
        if wanted in (item,):  # unlike ==, this tries `is` first
            return at
    raise ValueError("the item is not in the list")


@rule(list.count)
@converted
def _count(items: Any, wanted: Any) -> Any:
    return sum(1 for item in items if wanted in (item,))


@rule(list.extend)
def _extend(items: Any, others: Any) -> None:
    each(others, items.append)


@rule(list.insert)
@converted
def _insert(items: Any, index: Any, item: Any) -> None:
    if isinstance(index, int) and not is_traced(index) and index == 0 and hasattr(items, "prepend"):
        return items.prepend(item)
    place = min(max(index + len(items) if index < 0 else index, 0), len(items))
    items.append(item)
    for at in range(len(items) - 1, place, -1):
        items[at] = items[at - 1]
    items[place] = item


@rule(list.pop)
@converted
def _take_out(items: Any, index: Any) -> Any:
    item = items[index]
    for at in range(index % len(items) + 1, len(items)):
        items[at - 1] = items[at]
    items.pop()
    return item


@rule(list.remove)
def _remove(items: Any, item: Any) -> None:
    _take_out(items, _index(items, item))


@rule(list.__mul__)
@converted
def _repeated(items: Any, count: Any) -> Any:
    return [item for _ in range(count) for item in items]


@rule(list.__delitem__)
@converted
def _delete_slice(items: Any, where: Any) -> None:
    is_kept = np.ones(len(items), bool)
    is_kept[where] = False
    kept = np.flatnonzero(is_kept)
    for to, at in enumerate(kept):
        items[to] = items[at]
    while len(items) > len(kept):
        items.pop()


@rule(list.__setitem__)
@converted
def _assign_slice(items: Any, where: Any, new: Any) -> None:
    places = np.arange(len(items))[where]
    require_compilable(elements(len(places) == len(new)), "this would change the list's length; use insert or pop")
    for at, item in zip(places, new, strict=False):
        items[at] = item


@converted
def _rise(heap: Any, at: Any, top: Any, item: Any) -> None:
    while at > top and item < heap[(at - 1) >> 1]:
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    heap[at] = item


@converted
def _sink(heap: Any, top: Any, item: Any) -> None:
    """The gap goes down to a leaf first, which gives the layout that heapq does."""
    at = top
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at] = heap[child]
        at = child
    _rise(heap, at, top, item)


@rule(heapq.heappush, always=True)
@converted
def _push(heap: Any, item: Any) -> None:
    heap.append(item)
    if len(heap) > 1:
        _rise(heap, len(heap) - 1, 0, item)


@rule(heapq.heapreplace, always=True)
@converted
def _replace(heap: Any, item: Any) -> Any:
    least = heap[0]
    _sink(heap, 0, item)
    return least


@rule(heapq.heappop, always=True)
@converted
def _pop(heap: Any) -> Any:
    last = heap.pop()
    return _replace(heap, last) if heap else last


@rule(heapq.heappushpop, always=True)
@converted
def _push_pop(heap: Any, item: Any) -> Any:
    return _replace(heap, item) if heap and heap[0] < item else item


@converted
def _first(reverse: bool, n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=reverse)[: max(n, 0)]


rule(heapq.nsmallest, always=True)(functools.partial(_first, False))
rule(heapq.nlargest, always=True)(functools.partial(_first, True))


@rule(heapq.heapify, always=True)
@converted
def _heapify(heap: Any) -> None:
    for at in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, at, heap[at])


@converted
def _bisect(is_right: bool, a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    hi = len(a) if hi is None else hi
    while lo < hi:
        middle = (lo + hi) // 2
        is_before = not x < a[middle] if is_right else a[middle] < x
        lo, hi = (middle + 1, hi) if is_before else (lo, middle)
    return lo


rule(bisect.bisect_left, always=True)(functools.partial(_bisect, False))
rule(bisect.bisect_right, always=True)(functools.partial(_bisect, True))


@rule(bisect.insort, always=True)
def _insort(a: Any, x: Any) -> None:
    a.insert(_bisect(True, a, x), x)
