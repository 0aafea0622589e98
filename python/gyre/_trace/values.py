"""Traced numbers and arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from . import layouts
from .cells import Cell
from .dispatch import ATTRIBUTES, METHODS, RULES, Traced, add_operators, bound, on_host
from .layouts import Layout
from .raw import BOOL, COMPLEX, FLOAT, INT, UNKNOWN, Dims, DType, Pair, Raw, each, parts
from .state import Origins, current
from .views import Run, Step, Window, read_through, write_through

PYTHON_DTYPES: dict[type, DType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
PYTHON_TYPES = {dtype: kind for kind, dtype in PYTHON_DTYPES.items()}


@functools.cache
def limits(dtype: DType) -> tuple[int, int]:
    return (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype.kind in "iu" else (0, 1)


class Numeric(Traced):
    """What numbers and arrays have in common."""

    __slots__ = ()
    dtype: DType
    dims: Dims

    def read(self) -> Raw:
        raise NotImplementedError

    @property
    def python_type(self) -> type:
        raise NotImplementedError

    def _operate(self, function: Any, *args: Any) -> Any:
        return RULES[Traced](function, args, {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self.python_type, name):
            raise AttributeError(f"'{self.python_type.__name__}' object has no attribute '{name}'")
        if name in ATTRIBUTES:
            return ATTRIBUTES[name](self)
        if name not in METHODS:
            refuse(f"the attribute .{name} cannot be compiled; docs/python.md lists those that can")
        return bound(METHODS[name], self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        return RULES[Traced](ufunc if method == "__call__" else getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return RULES[Traced](function, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return RULES[operator.getitem](self, key)

    def _on_host(self) -> Any:
        if isinstance(self, Scalar):
            current().specialise(self.origins)
        refuse(
            "this needs a number while compiling, such as a length, but it depends on the contents of an array, or on "
            "a loop that is too long to unroll. Pass it as an argument, or keep a shape fixed with np.where or padding"
        )

    __bool__ = __int__ = __float__ = __complex__ = _on_host

    def __index__(self) -> Any:
        if self.dtype.kind not in "biu" or self.dims:
            raise TypeError(f"'{self.python_type.__name__}' object cannot be interpreted as an integer")
        return self._on_host()


add_operators(Numeric, in_place=False)


class Scalar(Numeric):
    """One of NumPy's scalars, or if `weak` one of Python's own numbers. An integer lies in [low, high].

    Where paths that give it different types have joined, it has one that holds them all, and `exact` is the Choice
    between them. That is dead code unless the type comes to matter.
    """

    __slots__ = ("raw", "dtype", "weak", "origins", "low", "high", "terms", "exact")
    dims = ()

    def __init__(
        self, raw: Raw, weak: bool = False, origins: Origins = None, bounds: tuple[int, int] | None = None
    ) -> None:
        self.raw: Any = raw
        self.dtype, self.weak, self.origins = raw.dtype, weak, origins
        self.low, self.high = bounds or limits(self.dtype)
        self.terms: dict[Tensor | None, int] | None = None  # as a sum of multiples of others, with None for 1
        self.exact: Any = None

    def read(self) -> Raw:
        return self.raw

    @property
    def python_type(self) -> type:
        return PYTHON_TYPES[self.dtype] if self.weak else self.dtype.type

    def wide(self) -> Scalar:
        return Scalar(self.raw, self.weak, self.origins, (self.low, self.high))

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(f"'{self.python_type.__name__}' object is not iterable")

    def __hash__(self) -> Any:
        return self._on_host()

    def __repr__(self) -> str:
        return f"<traced {self.python_type.__name__}>"


Int = int | Scalar


class Array(Numeric):
    """A view of a cell.

    `dense` says that NumPy would surely have it contiguous in row-major order, which decides whether a reshape of it is
    a view.
    """

    __slots__ = ("cell", "steps", "dims", "dtype", "part", "layout", "dense", "writeable")

    def __init__(self, cell: Cell) -> None:
        self.cell, self.dims, self.dtype = cell, cell.dims, cell.dtype
        self.steps: tuple[Step, ...] = ()
        self.part: int | None = None  # of complex numbers: 0 for the real one
        self.layout: Layout = layouts.row_major(len(cell.dims))
        self.dense = self.writeable = True

    def through(self, steps: tuple[Step, ...], dims: Dims, layout: Layout, dense: bool) -> Array:
        view = Array(self.cell)
        view.steps, view.dims, view.layout, view.dense = steps, dims, layout, dense
        view.dtype, view.part, view.writeable = self.dtype, self.part, self.writeable
        return view

    def laid_out(self, layout: Layout) -> Array:
        """Of a fresh array."""
        self.layout = layout
        self.dense = self.ordered
        return self

    @property
    def ordered(self) -> bool:
        return layouts.is_row_major(self.layout, self.dims)

    @property
    def python_type(self) -> type:
        return np.ndarray

    @property
    def is_whole(self) -> bool:
        return not self.steps and self.part is None

    def read(self) -> Raw:
        value = self.cell.get()
        return each(read_through, value if self.part is None else parts(value)[self.part], self.steps)

    def write(self, update: Raw, key: Any = None, adds: bool = False) -> None:
        """Writes a value of this dtype over the whole view, or over what an advanced index picks."""
        if not self.writeable:
            raise ValueError("assignment destination is read-only")
        value = self.cell.get()
        if self.part is None:
            self.cell.set(each(write_through, value, self.steps, update, key, adds))
        else:
            halves = list(parts(value))
            halves[self.part] = write_through(halves[self.part], self.steps, parts(update)[0], key, adds)
            self.cell.set(Pair(*halves))

    def size_of(self, axis: int) -> Int:
        if self.dims[axis] != UNKNOWN:
            return self.dims[axis]
        if self.steps and type(window := self.steps[-1]) is Window:
            pick = window.picks[window.axes[axis] or 0]
            if type(pick) is Run:
                return pick.length
        return Scalar(core.dim(parts(self.read())[0], axis), True, None, (0, 2**48))

    def __setitem__(self, key: Any, value: Any) -> None:
        RULES[Traced](operator.setitem, (self, key, value), {})

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _ARRAY_SLOTS:
            object.__setattr__(self, name, value)
        else:
            RULES[setattr](self, name, value)

    def __len__(self) -> int:
        if not self.dims:
            raise TypeError("len() of unsized object")
        return on_host(operator.index, self.size_of(0))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<traced {self.dtype}{list(self.dims)}>"


_ARRAY_SLOTS = frozenset(Array.__slots__)
add_operators(Array, in_place=True)


def is_weak(value: Any) -> bool:
    return type(value) in PYTHON_DTYPES or (type(value) is Scalar and value.weak)


def is_number(value: Any) -> bool:
    return type(value) is Scalar or type(value) in PYTHON_DTYPES or isinstance(value, np.number | np.bool_)


def dtype_of(number: Any) -> DType:
    return PYTHON_DTYPES.get(type(number)) or number.dtype


def origins_of(*values: Any) -> Origins:
    origins: frozenset[Any] = frozenset()
    for value in values:
        if isinstance(value, Traced):
            if type(value) is not Scalar or value.origins is None:
                return None
            origins |= value.origins
    return origins


def new_array(raw: Raw, *sources: Any) -> Array:
    """A fresh array, laid out as NumPy would lay out one that it computes from the sources."""
    array, others = Array(Cell(raw)), [s for s in sources if type(s) is Array]
    return array.laid_out(layouts.of_result(len(array.dims), others)) if others and len(array.dims) > 1 else array


def result(raw: Raw, *sources: Any) -> Any:
    """A fresh array, or a scalar if it has no axes."""
    return new_array(raw, *sources) if raw.shape else Scalar(raw, False, origins_of(*sources))
