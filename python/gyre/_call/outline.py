"""Takes what a function is given apart: into a key, which decides the trace, and leaves, which are its inputs."""

from __future__ import annotations

import enum
import functools
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._control import purity
from .._control.ragged import ends_of, width_of
from .._errors import refuse
from .._trace.generators import kind_of, words_of
from .._trace.layouts import of_strides
from .._trace.objects import MISSING
from .._trace.raw import DTYPES
from .._trace.state import SHORT
from .._trace.values import PYTHON_DTYPES

Key = tuple[Any, ...]
# How to get at a value: the leaf that holds it, a kind of step, and its name.
Path = tuple[int, str, Any]

SMALL = 2**31  # integers below this are told apart from larger ones, since their products need no checks
_CONSTANTS = (str, type(None), type(...), type(NotImplemented), type(MISSING), range, frozenset, np.dtype, enum.Enum)
_CONSTANTS += (np.ufunc, BuiltinFunctionType, type(np.sum), type(object.__init__), np.finfo, np.iinfo)  # type: ignore[assignment]


def order_of(array: Any) -> tuple[int, ...] | None:
    """The order of axes in which it is dense, or None if it must be copied to be."""
    flags = array.flags
    if not flags.aligned:
        return None
    if flags.c_contiguous:
        return tuple(range(array.ndim))
    order = tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
    return order if array.transpose(order).flags.c_contiguous else None


def _is_constant(value: Any) -> bool:
    if isinstance(value, _CONSTANTS) or type(value) is object or hasattr(type(value), "_gyre_constant"):
        return True
    if isinstance(value, type):
        return issubclass(value, BaseException | tuple | enum.Enum) or purity.is_library(value)
    if isinstance(value, ModuleType):  # others may hold state, as os.environ is
        return value.__name__.partition(".")[0] in ("numpy", "scipy", "math", "cmath", "gyre")
    if purity.distribution_name(value):
        return True
    if isinstance(value, FunctionType) or type(value).__module__ == "logging":
        return type(value) is not FunctionType or purity.is_library(value)
    return type(value).__module__.startswith("numpy.lib._index")  # np.mgrid and its kin


class Outline:
    """The leaves of the values seen so far: arrays, run-time numbers, and objects whose attributes may be read."""

    def __init__(self) -> None:
        self.leaves: list[Any] = []
        self.seen: dict[int, int] = {}
        self.generators: list[tuple[Any, Any]] = []  # of random numbers, each with the leaf that stands for its state
        self.is_fixed = True  # each array is its own leaf, or a copy of what `containers` watches
        self.containers: list[Any] = []  # the captured lists and dicts, which may change in place

    def copy(self) -> Outline:
        other = Outline()
        other.leaves, other.seen, other.is_fixed = self.leaves.copy(), self.seen.copy(), self.is_fixed
        other.generators, other.containers = self.generators.copy(), self.containers.copy()
        return other

    def key_of(self, value: Any, freezes: bool = False, is_argument: bool = False) -> Key:
        """With `freezes`, numbers are part of the key."""
        kind = type(value)
        if kind in PYTHON_DTYPES or isinstance(value, np.generic):
            if freezes or (kind is int and not -(2**63) <= value < 2**63) or np.dtype(kind) not in DTYPES:
                return ("constant", kind, repr(value), Held(value))
            self.leaves.append(value)
            return ("number", kind, kind is int and -SMALL <= value < SMALL)
        if id(value) in self.seen:
            return ("same", self.seen[id(value)])
        if kind is np.ndarray and value.dtype in DTYPES:
            return self._array(value, value)
        if (kind is list or kind is dict) and not is_argument:
            self.containers.append(value)
        if isinstance(value, tuple) or kind is list or kind is bytes:
            return self._sequence(value, freezes, is_argument)
        if kind is dict:
            keys = tuple((type(key), key) for key in value)
            return ("dict", keys, tuple(self.key_of(item, freezes, is_argument) for item in value.values()))
        if kind is slice:
            return ("slice", tuple(self.key_of(end, True) for end in (value.start, value.stop, value.step)))
        if _is_constant(value):
            return ("constant", kind, value if isinstance(value, _CONSTANTS[:8]) else id(value), Held(value))
        if kind_of(value):
            self.is_fixed = False
            self.generators.append((value, words := words_of(value)))
            return ("generator", kind, self._array(value, words))
        array = _as_array(value)
        if array is not None and array.dtype in DTYPES:
            self.is_fixed = False
            return self._array(value, array)
        if is_argument and (array is not None or isinstance(value, np.ndarray | dict | list)):
            what = f"an array of {array.dtype}" if array is not None else f"a {kind.__name__}"
            refuse(
                f"{what} cannot be passed to a jitted function; convert it to a plain array, list or dict of numbers"
            )
        self.seen[id(value)] = len(self.leaves)
        self.leaves.append(value)
        if kind is FunctionType:
            return ("object", kind, value.__code__, value.__code__.co_filename, bool(value.__defaults__))
        return ("object", kind, value if isinstance(value, type | ModuleType) else None)

    def _array(self, value: Any, array: Any) -> Key:
        self.seen[id(value)] = len(self.leaves)
        self.leaves.append(array)
        order = order_of(array)
        return ("array", array.dtype, array.shape, order, array.flags.writeable, order or of_strides(array))

    def _sequence(self, value: Any, freezes: bool, is_argument: bool) -> Key:
        kind = type(value)
        if (kind is bytes or len(value) > SHORT) and (key := self._long_sequence(value)):
            self.is_fixed &= not is_argument
            self.containers += value if key[0] == "ragged" else ()
            return key
        return ("sequence", kind, tuple(self.key_of(item, freezes, is_argument) for item in value))

    def _long_sequence(self, value: Any) -> Key | None:
        """Numbers of one type go in as an array, and so do those in each place of tuples, or in all of some lists."""
        row = type(value[0]) if type(value) is not bytes and len(set(map(type, value))) == 1 else int
        columns: list[Any]
        if row is list and type(value) is list:
            columns = [[number for numbers in value for number in numbers]]
        elif issubclass(row, tuple) and 0 < (width_of(value) or 0) <= SHORT:
            columns = list(zip(*value, strict=True))
        else:
            columns = [value]
        arrays = list(map(_numbers_as_array, columns))
        if any(array is None for array in arrays):
            return None
        self.leaves += arrays
        keys = tuple(
            (a.dtype, a.shape, type(c) is bytes or type(c[0]) in PYTHON_DTYPES)
            for a, c in zip(arrays, columns, strict=True)
        )
        if row is list:
            self.leaves.append(ends_of(value))
            return ("ragged", keys[0], len(value), width_of(value))
        return ("numbers", keys, type(value), row if issubclass(row, tuple) else None)


def _numbers_as_array(numbers: Any) -> Any:
    """If they all have one type, which the array has too."""
    if type(numbers) is bytes:
        return np.frombuffer(numbers, np.uint8)
    kinds = set(map(type, numbers))
    if len(kinds) != 1 or not ((kind := kinds.pop()) in PYTHON_DTYPES or issubclass(kind, np.generic)):
        return None
    array = np.array(numbers)
    return array if array.dtype in DTYPES and array.dtype == np.dtype(kind) else None


class Held:
    """Keeps a value in a key, without a say in its comparisons."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return True

    def __hash__(self) -> int:
        return 0


def _as_array(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.asarray(value) if type(value) in (np.ndarray, np.memmap) else None
    if isinstance(value, type | FunctionType | MethodType | ModuleType | functools.partial):
        return None
    if hasattr(type(value), "__dlpack__"):
        return np.from_dlpack(value)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        return None


def follow(path: Path, leaves: list[Any], guards: list[tuple[Any, Any, Any]]) -> Any:
    """The value at the end of a path. Adds (holder, name, value) for each look-up that leads to it."""
    leaf, kind, name = path
    if kind == "root":
        return name[1].value
    owner = leaves[leaf]
    if kind == "global":
        holders = [owner.__globals__]
    elif kind == "cell":
        try:
            guards.append((owner.__closure__[name], None, owner.__closure__[name].cell_contents))
        except ValueError:
            guards.append((owner, "__closure__", None))  # never holds
            return MISSING
        return guards[-1][2]
    else:
        name, after = name
        classes = (owner if isinstance(owner, type) else type(owner)).__mro__
        holders = [vars(cls) for cls in classes[classes.index(after) + 1 if after else 0 :]]
        on_class = next((holder[name] for holder in holders if name in holder), None)
        if not isinstance(owner, type) and type(on_class).__name__ in ("member_descriptor", "getset_descriptor"):
            guards.append((owner, name, getattr(owner, name, MISSING)))
            return guards[-1][2]
        if not after and not isinstance(owner, type) and not isinstance(on_class, property):
            holders.insert(0, getattr(owner, "__dict__", {}))
    for holder in holders:
        if name in holder:
            guards.append((holder, name, holder[name]))
            return holder[name]
        if type(holder) is dict:
            guards.append((holder, name, MISSING))
    return MISSING
