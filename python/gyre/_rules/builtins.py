"""Python's builtins for numbers, types and text, and the copying of objects."""

from __future__ import annotations

import copy
import dataclasses
import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._control.branches import not_, truth
from .._control.calls import apply, converted
from .._control.choice import Choice
from .._control.loops import each
from .._control.rows import Range, Rows
from .._errors import refuse, user_line
from .._trace import integers
from .._trace.containers import Composite, Dict, List, new_dict, new_list, rebuilt
from .._trace.deferred import Deferred, later
from .._trace.dispatch import RULES, UNSEEING, Rule, Traced, on_host, rule
from .._trace.faults import require, require_compilable
from .._trace.objects import OPTIONAL, Object, Super, call, if_set, original
from .._trace.operands import elements, is_traced, known
from .._trace.raw import COMPLEX, FLOAT, INT, Pair
from .._trace.state import current
from .._trace.values import Array, Numeric, Scalar, is_number, is_weak, origins_of
from . import complexes, reals
from .numbers import weak

_WARNED: dict[str, dict[Any, Any]] = {}  # by file, so that a filter can show each warning once


def builtin(*functions: Any, special: str = "", sees_types: bool = False) -> Callable[[Rule], Rule]:
    """Registers a rule for any arguments. An object of the user's answers with its special method, if one is named."""

    def register(implementation: Rule) -> Rule:
        def run(*args: Any, **kwargs: Any) -> Any:
            for at, arg in enumerate(args):
                arg = arg.exact if sees_types and type(arg) is Scalar and arg.exact is not None else arg
                if type(arg) is Choice:
                    return arg.apply(lambda option, at=at: run(*args[:at], option, *args[at + 1 :], **kwargs))  # type: ignore[misc]
            if special and not is_traced(args):
                return on_host(functions[0], *args, **kwargs)
            if special and type(args[0]) is Object:
                return call(getattr(args[0], special), *args[1:])
            return implementation(*args, **kwargs)

        UNSEEING.update(functions)
        rule(*functions)(run)
        return implementation

    return register


def scalar(value: Any) -> Scalar:
    if type(value) is Array and value.dims:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if not isinstance(value, Numeric) and not is_number(value):
        raise TypeError(f"must be a number, not {type(value).__name__}")
    return value if type(value) is Scalar else Scalar(elements(value), is_weak(value), origins_of(value))


@builtin(len, special="__len__")
def _len(value: Any) -> Any:
    if type(value) is Array and value.dims:
        return value.size_of(0)
    if isinstance(value, Rows) and not value.is_iterator:
        return value.count
    return value.length() if hasattr(type(value), "length") else on_host(len, value)


@builtin(int, special="__int__", sees_types=True)
def to_int(value: Any, rounding: Callable[[core.Tensor], core.Tensor] = core.trunc) -> Any:
    x = scalar(value)
    if x.dtype.kind == "c":
        raise TypeError("a complex number cannot be converted to an integer")
    if x.dtype.kind != "f":
        return integers.as_int(Scalar(x.raw, True, x.origins) if x.dtype.kind == "b" else x)
    whole = rounding(core.astype(x.raw, FLOAT))
    require(~core.isnan(whole), ValueError("cannot convert float NaN to integer"))
    require((whole >= -(2.0**63)) & (whole < 2.0**63), integers.overflow())
    return weak(core.astype(whole, INT), x)


@builtin(float, special="__float__")
def to_float(value: Any) -> Scalar:
    x = scalar(value)
    if x.weak and x.dtype.kind == "c":
        raise TypeError("must be real number, not complex")
    return weak(elements(x, FLOAT), x)


@builtin(complex, special="__complex__")
def to_complex(real: Any, imag: Any = None) -> Scalar:
    a = elements(scalar(real), COMPLEX)
    if imag is None:
        return weak(a, real)
    b = elements(scalar(imag), COMPLEX)
    is_plain = "c" not in scalar(real).dtype.kind + scalar(imag).dtype.kind
    return weak(Pair(a.real, b.real) if is_plain else complexes.add(a, Pair(-b.imag, b.real)), real, imag)


@builtin(round, special="__round__", sees_types=True)
def _round(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return to_int(value, core.round)
    known(ndigits)
    if not scalar(value).weak:
        return np.round(value, ndigits)
    if value.dtype.kind != "f" and ndigits >= 0:
        return to_int(value)
    if value.dtype.kind != "f" or not 0 <= ndigits <= 15:
        refuse("round() of a float can be compiled for 0 to 15 places only; use np.round")
    return weak(reals.round_exactly(value.raw, 10.0**ndigits), value)


builtin(bool)(lambda value=False: truth(value))
builtin(abs, special="__abs__")(lambda value: on_host(operator.abs, value))
builtin(divmod, special="__divmod__")(lambda a, b: (a // b, a % b))
builtin(callable)(lambda value: callable(original(value)))
builtin(super)(Super)
builtin(slice)(slice)
rule(operator.index)(integers.as_int)
for _function in (str, repr, format, bytes):
    builtin(_function)(functools.partial(later, _function))


@builtin(hasattr)
def _hasattr(value: Any, name: str) -> Any:
    if type(value) is Object and OPTIONAL + name in vars(value):
        return if_set(value, name, lambda _: True, lambda: hasattr(value._gyre_class, name))
    return hasattr(value if type(value) is Object else _type_of(value) if isinstance(value, Traced) else value, name)


@builtin(getattr)
def _getattr(value: Any, name: str, *default: Any) -> Any:
    if default and type(value) is Object and OPTIONAL + name in vars(value) and not hasattr(value._gyre_class, name):
        return if_set(value, name, lambda found: found, lambda: default[0])
    return on_host(getattr, value, name, *default)


@builtin(pow, special="__pow__")
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else _modular_power(*map(integers.as_int, (base, exp, mod)))


@converted
def _modular_product(a: Any, b: Any, modulus: Any) -> Any:
    """By doubling, where the product itself might not fit."""
    if modulus < 2**31:
        return a * b % modulus
    total = 0
    while b:
        if b & 1:
            total = (total - (modulus - a)) % modulus
        a, b = (a - (modulus - a)) % modulus, b >> 1
    return total


@converted
def _modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    require_compilable(elements(exponent >= 0), "a modular inverse cannot be compiled; use Euclid's algorithm")
    total, base = 1, base % abs(modulus)
    while exponent:
        if exponent & 1:
            total = _modular_product(total, base, abs(modulus))
        base, exponent = _modular_product(base, base, abs(modulus)), exponent >> 1
    return total % modulus


@builtin(dict)
def _dict(items: Any = (), **named: Any) -> Any:
    made = new_dict(())
    for pairs in (items.items() if issubclass(_type_of(items), dict) else items, named.items()):
        each(pairs, lambda pair: made.__setitem__(*pair))
    return made


def _type_of(value: Any) -> Any:
    if isinstance(value, Numeric | Composite | Range):
        return value.python_type
    if type(value) is Object:
        return value._gyre_class
    return {List: list, Dict: dict}.get(type(value), type(value))


builtin(isinstance, sees_types=True)(lambda value, kinds: on_host(issubclass, _type_of(value), original(kinds)))
builtin(type, sees_types=True)(lambda value: current().inputs.root(_type_of(value)))


@builtin(print)
def _print(*values: Any, sep: Any = None, end: Any = None, file: Any = None, flush: Any = False) -> None:
    RULES[Deferred](Deferred(print, values, {"sep": sep, "end": end, "file": file, "flush": flush}))


@rule(warnings.warn, always=True)
def _warn(message: Any, category: Any = None, stacklevel: int = 1) -> None:
    line = user_line()
    RULES[Deferred](Deferred(_warn_at, (message, original(category) or UserWarning, line.file, line.number)))


def _warn_at(message: Any, category: Any, file: str, number: int) -> None:
    warnings.warn_explicit(message, category, file, number, registry=_WARNED.setdefault(file, {}))


def _copy_of_object(value: Object, copy_of: Callable[[Any], Any]) -> Object:
    cls: Any = value._gyre_class
    is_special = any(hasattr(cls, name) for name in ("__copy__", "__deepcopy__", "__setstate__"))
    if is_special or not (value._gyre_is_own or dataclasses.is_dataclass(cls)):
        refuse("this object cannot be copied in a jitted function; construct a new one")
    made = Object(current().inputs.root(cls)._gyre_leaf, cls, is_own=True)
    names = vars(value) if value._gyre_is_own else [field.name for field in dataclasses.fields(cls)]
    made.__dict__.update({n: copy_of(vars(value)[n] if n in vars(value) else getattr(value, n)) for n in names})
    return made


@rule(copy.copy, always=True)
def _copy(value: Any) -> Any:
    if type(value) is Object:
        return _copy_of_object(value, lambda field: field)
    if type(value) is Array:
        return apply(np.copy, (value,), {})
    if isinstance(value, List | Dict | Composite) and type(value) is not Deferred:
        return value.copy()
    if isinstance(value, Traced) and type(value) not in (Scalar, Deferred, Range):
        refuse("only numbers, arrays, and containers of them can be copied in a jitted function")
    return value


@rule(copy.deepcopy, always=True)
def _deep_copy(whole: Any) -> Any:
    copies: dict[int, tuple[Any, Any]] = {}

    def copy_of(value: Any) -> Any:
        if id(value) not in copies:
            copies[id(value)] = value, new_copy(value)
        return copies[id(value)][1]

    def new_copy(value: Any) -> Any:
        if isinstance(value, tuple):
            return rebuilt(value, map(copy_of, value))
        if type(value) is Object:
            return _copy_of_object(value, copy_of)
        if type(value) in (List, Dict):
            return (
                new_list(map(copy_of, value))
                if type(value) is List
                else new_dict({k: copy_of(value[k]) for k in value})
            )
        if isinstance(value, Composite) and type(value) is not Deferred and not value.holds_numbers():
            refuse("a deep copy of this cannot be compiled; copy each item in a comprehension")
        return _copy(value)

    return copy_of(whole)


@rule(dataclasses.replace, always=True)
def _replace(instance: Object, /, **changes: Any) -> Any:
    cls: Any = instance._gyre_class
    kept = {field.name: getattr(instance, field.name) for field in dataclasses.fields(cls) if field.init}
    return call(current().inputs.root(cls), **kept | changes)


rule(functools.partial, always=True)(functools.partial)
rule(operator.not_)(lambda value: not_(truth(value)))
rule(operator.truth)(truth)
