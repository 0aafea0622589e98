"""Python's operators: its own rules between its own numbers, and NumPy's otherwise."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._errors import refuse
from .._trace.dispatch import RULES, Rule
from .._trace.values import Array, Numeric, Scalar, is_number, is_weak
from . import numbers

_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "matmul": np.matmul,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_COMPARISONS |= {"eq": np.equal, "ne": np.not_equal}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def _takes(name: str, own: Any, other: Any) -> bool:
    if isinstance(other, Numeric | np.ndarray) or is_number(other):
        return True
    if isinstance(other, list | tuple) or hasattr(type(other), "as_array"):
        return type(own) is Array or (not own.weak and name != "mul")  # a number times a list repeats it
    if type(own) is Array and name in ("eq", "ne") and (other is None or isinstance(other, str)):
        refuse("an array cannot be compared with None or text; test `is None` instead")
    return False


def _plain(value: Any, other: Any) -> Any:
    """Of a subclass of a number, such as an IntEnum, NumPy makes a scalar of its own."""
    if isinstance(value, int | float) and not is_number(value):
        number = int(value) if isinstance(value, int) else float(value)
        return number if is_weak(other) else np.asarray(number)[()]
    return value


def _binary(name: str, ufunc: np.ufunc) -> Rule:
    def operate(a: Any, b: Any) -> Any:
        a, b = _plain(a, b), _plain(b, a)
        if is_weak(a) and is_weak(b):
            return numbers.binary(name, a, b)
        if not (_takes(name, a, b) if isinstance(a, Numeric) else _takes(name, b, a)):
            return NotImplemented
        if name == "pow" and type(a) is Array and a.dtype.kind == "b" and type(b) is int and b == 2:
            return RULES[np.square](a)
        return RULES[ufunc](a, b)

    return operate


def _in_place(name: str, ufunc: np.ufunc) -> Rule:
    def operate(a: Any, b: Any) -> Any:
        if type(a) is not Array:
            return RULES[getattr(operator, name)](a, b)
        return RULES[ufunc](a, b, out=a) if _takes(name, a, _plain(b, a)) else NotImplemented

    return operate


def _unary(name: str, ufunc: np.ufunc) -> Rule:
    return lambda x: numbers.unary(name, x) if type(x) is Scalar and x.weak else RULES[ufunc](x)


for _name, _ufunc in (_BINARY | _COMPARISONS).items():
    RULES[getattr(operator, _name)] = _binary(_name, _ufunc)
for _name, _ufunc in _BINARY.items():
    RULES[getattr(operator, f"i{_name.rstrip('_')}")] = _in_place(_name, _ufunc)
for _name, _ufunc in _UNARY.items():
    RULES[getattr(operator, _name)] = _unary(_name, _ufunc)
