"""`jit`, and the cache of a jitted function."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

from . import _native as core
from ._call.entry import Entry, Guards
from ._call.outline import Key, Outline
from ._call.shortcuts import shortcut_for
from ._control import runtime
from ._convert import source
from ._trace.generators import restore
from ._trace.state import Plan, thread

P = ParamSpec("P")
R = TypeVar("R")

_MANY_COMPILES = 20  # so many earn a function its one warning


class Stats(NamedTuple):
    """What a jitted function has done so far."""

    traces: int  #: Runs of the Python code on stand-ins. A compilation may need several.
    compiles: int  #: Versions compiled.
    hits: int  #: Calls that found their version in the cache.
    entries: int  #: What the cache holds now.
    evictions: int  #: Versions dropped to make room.


class Concrete:
    """A jitted function as it is compiled for particular arguments, to look at."""

    def __init__(self, entry: Entry, outline: Outline, arguments: int) -> None:
        self._entry, self._program = entry, entry.recording.program
        self._outline, self._arguments = outline, arguments

    def is_native(self) -> bool:
        """Whether all its arithmetic is machine code."""
        return self._program.is_native()

    def graph(self) -> core.Graph:
        """The traced program, with `to_string()` and `to_dot()`."""
        return self._program.graph()

    def assembly(self) -> str:
        """The instructions for this machine."""
        return self._program.assembly()

    def explain(self) -> str:
        """What the compiler made of each loop, and where it copies an array, by line."""
        return self._program.explain()

    def compile_time(self) -> float:
        """The seconds that converting, tracing and compiling took."""
        return self._entry.compile_time


class Function(core.Dispatcher, Generic[P, R]):
    """What `jit` gives. Any number of threads may call one at once."""

    _gyre_binds = True
    _has_plain_form = True
    __wrapped__: Callable[P, R]

    def __init__(self, function: Callable[P, R], cache_capacity: int = 128) -> None:
        super().__init__()
        if not callable(function) or cache_capacity < 1:
            raise TypeError("gyre.jit takes a function, and a cache_capacity of at least 1")
        functools.update_wrapper(self, function, updated=())
        if isinstance(function, FunctionType) and "_gyre_" not in function.__globals__:
            source.remember(function.__code__, function.__globals__)
        self._capacity = cache_capacity
        self._entries: dict[Key, list[Entry]] = {}
        self._recent: dict[Entry, None] = {}  # the least recently used first
        self._lock = threading.RLock()
        self._traces = self._compiles = self._hits = self._evictions = 0
        self._last_miss = ""

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"gyre.jit({self.__wrapped__!r})"

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "<locals>")
        found: Any = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        # Another process has another __main__, unless it is a child of this one, which plain pickle assumes.
        is_shipped = self.__module__ == "__main__" and "cloudpickle" in sys._getframe(1).f_globals.get("__name__", "")
        if found is self and not is_shipped:
            return name
        function: Any = self.__wrapped__
        texts = source.texts_for(function)
        return _unpickle, (function, self._capacity, texts)

    def stats(self) -> Stats:
        """Its counters."""
        return Stats(self._traces, self._compiles, self._hits + self._quick_hits, len(self._recent), self._evictions)

    def concrete(self, *args: P.args, **kwargs: P.kwargs) -> Concrete:
        """The version for these arguments, which is compiled if need be, but not run."""
        key, outline = self._outline(args, kwargs)
        entry, complete, _ = self._find(key, outline)
        return Concrete(entry, complete, len(outline.leaves))

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> str:
        """Short for `concrete(...).explain()`."""
        return self.concrete(*args, **kwargs).explain()

    def explain_last_miss(self) -> str:
        """Why the last call that was compiled for could not use an earlier version."""
        return self._last_miss

    def _outline(self, args: Any, kwargs: Any) -> tuple[Key, Outline]:
        outline = Outline()
        keys = [outline.key_of(self.__wrapped__), outline.key_of(args, is_argument=True)]
        keys.append(outline.key_of(kwargs, is_argument=True) if kwargs else ("dict", (), ()))
        return ("sequence", tuple, tuple(keys)), outline

    def _find(self, key: Key, outline: Outline) -> tuple[Entry, Outline, Guards]:
        with self._lock:
            reasons = []
            for entry in self._entries.get(key, ()):
                complete, guards = outline.copy(), Guards()
                if not (reason := entry.mismatch(complete, guards)):
                    self._hits += 1
                    self._recent[entry] = self._recent.pop(entry)
                    return entry, complete, guards
                reasons.append(reason)
            self._last_miss = reasons[0] if reasons else self._difference(key)
            # The bounds of slices are compiled in, until they are seen to change.
            siblings = self._entries.get(key, [])
            pins_bounds = all(e.plan.pins_bounds for e in siblings) and not any("a slice" in r for r in reasons)
            entry = Entry(getattr(self, "__name__", "jit"), key, outline.copy(), Plan(pins_bounds))
            self._add(entry)
            complete, guards = outline.copy(), Guards()
            entry.mismatch(complete, guards)
            return entry, complete, guards

    def _difference(self, key: Key) -> str:
        if not self._recent:
            return "the cache was empty"
        old, new = (its_key[2][1][2] for its_key in (next(reversed(self._recent)).key, key))
        for at, (was, now) in enumerate(zip(old, new, strict=False)):
            if was != now:
                return f"argument {at} was {_describe(was)}, and is {_describe(now)}"
        return "the number of arguments, or the keywords, differed"

    def _add(self, entry: Entry) -> None:
        self._traces += entry.recording.traces
        self._compiles += 1
        self._entries.setdefault(entry.key, []).insert(0, entry)
        self._recent[entry] = None
        if len(self._recent) > self._capacity:
            oldest = next(iter(self._recent))
            del self._recent[oldest]
            self._entries[oldest.key].remove(oldest)
            if not self._entries[oldest.key]:
                del self._entries[oldest.key]
            self._evictions += 1
            self._forget_shortcuts()
        if self._compiles == _MANY_COMPILES:
            message = f"{self!r} has been compiled {self._compiles} times. The last time, {self._last_miss}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Any call that native code has no shortcut for."""
        if thread.trace is not None:
            return runtime.call(self.__wrapped__, *args, **kwargs)
        if core.is_eager() and self._has_plain_form:
            return self.__wrapped__(*args, **kwargs)
        key, outline = self._outline(args, kwargs)
        entry, complete, guards = self._find(key, outline)
        if shortcut := shortcut_for(entry, args, kwargs, complete, guards):
            self._add_shortcut(*shortcut)
        try:
            return entry.run(complete)
        finally:
            for generator, words in complete.generators:
                restore(generator, words)


def _describe(key: Key) -> str:
    if key[0] == "array":
        return f"{key[1]}{list(key[2])}" + ("" if key[3] == tuple(range(len(key[2]))) else " with other strides")
    return repr(key[3].value) if key[0] == "constant" else f"a {getattr(key[1], '__name__', key[0])}"


def _unpickle(function: Any, capacity: int, texts: source.Texts) -> Function[..., Any]:
    source.receive(texts)
    return Function(function, capacity)


@overload
def jit(function: Callable[P, R], /, *, cache_capacity: int = 128) -> Function[P, R]: ...
@overload
def jit(*, cache_capacity: int = 128) -> Callable[[Callable[P, R]], Function[P, R]]: ...
def jit(function: Any = None, /, *, cache_capacity: int = 128) -> Any:
    """Compiles a NumPy function, loops included, on its first call with each kind of arguments.

    The result does what the function does, or raises `TraceError`.

    Parameters
    ----------
    function : callable
        Whatever it calls is compiled with it.
    cache_capacity : int
        Past this many versions, the least recently used is dropped.
    """
    return (
        Function(function, cache_capacity)
        if function is not None
        else functools.partial(jit, cache_capacity=cache_capacity)
    )


@contextlib.contextmanager
def eager() -> Iterator[None]:
    """Within this, the jitted functions that this thread calls run as plain Python. `GYRE_EAGER=1` does so for all."""
    core.add_eager_scopes(1)
    try:
        yield
    finally:
        core.add_eager_scopes(-1)
