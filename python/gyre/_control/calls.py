"""A call in converted code: the callee is converted, traced by its rule, run on the host, or refused."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from .._convert.functions import convert
from .._errors import PACKAGE, refuse
from .._trace import objects
from .._trace.attempts import Failed
from .._trace.containers import Composite, Dict, List, new_list, rebuilt
from .._trace.deferred import Deferred, later
from .._trace.dispatch import ALWAYS, RULES, UNSEEING, Traced, _Bound, on_host, rule
from .._trace.faults import Unreachable, require
from .._trace.generators import kind_of
from .._trace.objects import MISSING, Object, attribute, original, read
from .._trace.operands import elements, from_host, is_traced
from .._trace.state import current
from .._trace.values import Array, Scalar
from . import purity
from .choice import Choice
from .widening import exactly

_NAMED_MODULES = [f"scipy.{name}" for name in ("special", "linalg", "signal", "fft", "fftpack", "integrate")]
_NAMED_MODULES += ["scipy.ndimage", "scipy.optimize", "scipy.spatial.distance", "scipy.stats", "numpy.random", "random"]
_ITERATORS = (enumerate, reversed, zip)  # what they give cannot leave a branch, so they branch for each item
_CACHED = type(functools.cache(abs))


def adopted(value: Any) -> Any:
    """What plain Python has made, as a trace needs it."""
    if isinstance(value, np.ndarray):
        if type(value) is not np.ndarray:
            refuse(f"a {type(value).__name__} cannot be compiled; use a plain array")
        return from_host(value)
    if type(value) is list:
        return new_list(map(adopted, value))
    if type(value) is dict:
        return Dict({key: adopted(item) for key, item in value.items()})
    return rebuilt(value, map(adopted, value)) if isinstance(value, tuple) else value


def _recipe(value: Any) -> Callable[[], Any] | None:
    """Computes the value as it is now on the host, if that can be done."""
    if type(value) is Array:
        cell = value.cell
        steps = [step.host for step in value.steps]
        whole = cell.recipe
        if whole is None or len(current().loops) > cell.loops_at_birth or is_traced(steps):
            return None

        def view() -> Any:
            array = whole() if value.part is None else (np.real, np.imag)[value.part](whole())
            array = functools.reduce(lambda array, step: step[0](array, *step[1:]), steps, array).view()
            array.flags.writeable = False
            return array

        return view
    if isinstance(value, tuple | list | dict):
        recipes: Any = [_recipe(item) for item in (value.values() if isinstance(value, dict) else value)]
        if None in recipes:
            return None
        if isinstance(value, dict):
            return lambda: {key: recipe() for key, recipe in zip(value, recipes, strict=True)}
        return lambda: [r() for r in recipes] if isinstance(value, list) else rebuilt(value, (r() for r in recipes))
    return None if is_traced(value) or _is_converted(value) else lambda: value


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple | list | dict):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [value]


def _on_host(function: Any, args: Any, kwargs: Any) -> Any:
    leaves = _leaves((args, kwargs))
    recipe = _recipe((args, kwargs))
    if recipe is None:
        if purity.name_of(function).startswith("numpy.polynomial.") and function.__name__.endswith("val"):
            return converted(function)(*args, **kwargs)  # these are plain loops over the coefficients
        for leaf in leaves:
            if type(leaf) is Scalar and leaf.origins:
                current().specialise(leaf.origins)
        purity.refuse_unknown(function, " for values that are known only at run time")
    plain_args, plain_kwargs = recipe()
    try:
        value = on_host(function, *plain_args, **plain_kwargs)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        refuse(f"{purity.name_of(function)} cannot be compiled, since it writes to its argument; assign to it instead")
    result = adopted(value)
    for made, plain in zip(_leaves(result), _leaves(value), strict=False):
        for leaf in leaves if type(made) is Array and not plain.flags.owndata else ():
            if type(leaf) is Array:
                made.cell.may_overlap(leaf.cell)
    return result


def _by_name(function: Any) -> Any:
    """SciPy and numpy.random are not imported, so their functions have their rules by name."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if purity.distribution_name(owner):
        return RULES.find(purity.name_of(function))
    for module in _NAMED_MODULES:
        if module in sys.modules and vars(sys.modules[module]).get(name) is function:
            is_ufunc = isinstance(function, np.ufunc)
            return functools.partial(RULES[np.ufunc], function) if is_ufunc else RULES.find(f"{module}.{name}")
    return None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | Array | Composite)


@rule(Traced)
def apply(function: Any, args: Any, kwargs: Any) -> Any:
    """Calls a pure function of a library."""
    for arg in (*args, *kwargs.values()):
        if type(arg) is Choice and not (function in _ITERATORS and all(map(_is_sequence, arg.options))):
            return arg.apply(functools.partial(_apply_to, function, args, kwargs, arg))
    for arg in (*args, *kwargs.values()):
        if type(arg) is Scalar and arg.exact is not None:
            on = functools.partial(_apply_to, function, args, kwargs, arg)
            return exactly(
                function, args, arg, functools.partial(on, arg.wide()), functools.partial(arg.exact.apply, on)
            )
    implementation = RULES.find(function) or _by_name(function)
    if implementation is None or not (
        function in ALWAYS or implementation in ALWAYS or is_traced(args) or is_traced(kwargs)
    ):
        return _on_host(function, args, kwargs)
    newest = current().cells_made
    value = implementation(*args, **kwargs)
    if type(value) is Array and value.cell.serial > newest and value.is_whole and not value.cell.links:
        recipe = _recipe((args, kwargs))
        value.cell.recipe = recipe and (lambda: (lambda plain: function(*plain[0], **plain[1]))(recipe()))
    return value


def _apply_to(function: Any, args: Any, kwargs: Any, choice: Any, option: Any) -> Any:
    keywords = {name: option if arg is choice else arg for name, arg in kwargs.items()}
    return call(function, *(option if arg is choice else arg for arg in args), **keywords)


def _is_converted(value: Any) -> bool:
    return type(value) is FunctionType and "_gyre_" in value.__globals__


def _caught_from(code: Any, calls: Callable[[bool], Any]) -> Any:
    """Calls a function, guarded or not, and raises the error that it returns."""
    trace = current()
    if not (attempt := trace.attempt):
        return calls(False)
    if code not in trace.plan.guarded:
        attempt.callees.append(code)
        try:
            return calls(False)
        finally:
            attempt.callees.pop()
    value = attempt.once(lambda: calls(True))
    options = value.options if type(value) is Choice else [value]
    if Failed not in map(type, options):
        return value
    number = (
        value.apply(lambda option: option.number if type(option) is Failed else 0)
        if len(options) > 1
        else options[0].number
    )
    for at, kind in enumerate(attempt.all_classes(), 1):
        require(elements(number != at), kind.__new__(kind))
    if not (cases := [(at, option) for at, option in enumerate(options) if type(option) is not Failed]):
        raise Unreachable
    return value.each(lambda option: option, cases)


def converted(function: Any) -> Any:
    """Decorates a rule that is written as a user would write it, with loops and branches."""

    @functools.cache
    def conversion(is_guarded: bool) -> FunctionType:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        result = convert(function, is_guarded).bind(sys.modules[f"{__package__}.runtime"], function.__globals__, cells)
        result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        return result

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        return _caught_from(function.__code__, lambda is_guarded: conversion(is_guarded)(*args, **kwargs))

    return run


def _function_for(stand_in: Object, is_guarded: bool) -> FunctionType:
    """The conversion of a function from outside the trace, on stand-ins for all that it captures."""
    inputs, leaf = current().inputs, stand_in._gyre_leaf
    if (leaf, is_guarded) not in inputs.functions:
        plain = original(stand_in)
        conversion, paths = convert(plain, is_guarded), inputs.paths_of(leaf)
        values = {
            path[1:]: value for path, value in zip(paths, inputs.read(paths), strict=True) if value is not MISSING
        }
        its_globals = {name: value for (kind, name), value in values.items() if kind == "global"}
        names = plain.__code__.co_freevars
        cells = {n: CellType(values["cell", i]) if ("cell", i) in values else CellType() for i, n in enumerate(names)}
        function = inputs.functions[leaf, is_guarded] = conversion.bind(
            sys.modules[f"{__package__}.runtime"], its_globals, cells
        )
        function.__defaults__ = values.get(("attribute", ("__defaults__", None)))
        function.__kwdefaults__ = values.get(("attribute", ("__kwdefaults__", None)))
    return inputs.functions[leaf, is_guarded]


def _construct(stand_in: Object, args: Any, kwargs: Any) -> Object:
    cls: Any = original(stand_in)
    has_own_new = type(cls.__new__) is FunctionType and not purity.is_library(cls.__new__)
    if has_own_new and type(other := call(cls.__new__, stand_in, *args, **kwargs)) is not Object:
        return other  # as numba.prange gives a range
    if cls.__new__ is not object.__new__ or purity.is_library(cls):
        refuse(f"a {cls.__name__} cannot be made in a jitted function; make it outside, and pass it in")
    made = Object(stand_in._gyre_leaf, cls, is_own=True)
    if hasattr(cls, "__dataclass_fields__") and cls.__init__.__code__.co_filename.startswith("<"):  # type: ignore[misc]
        given = on_host(inspect.signature(cls).bind, *args, **kwargs).arguments
        for field in dataclasses.fields(cls):
            if field.name in given:
                made.__dict__[field.name] = given[field.name]
            elif field.default is not dataclasses.MISSING:
                made.__dict__[field.name] = current().inputs.root(field.default)
            elif field.default_factory is not dataclasses.MISSING:
                made.__dict__[field.name] = call(field.default_factory)
        if hasattr(cls, "__post_init__"):
            call(attribute(made, "__post_init__"), *(v for name, v in given.items() if name not in made.__dict__))
    elif cls.__init__ is not object.__init__:
        call(attribute(made, "__init__"), *args, **kwargs)
    return made


def _call_object(callee: Object, args: Any, kwargs: Any) -> Any:
    cls = callee._gyre_class
    if cls is FunctionType:
        code = original(callee).__code__
        return _caught_from(code, lambda is_guarded: on_host(_function_for(callee, is_guarded), *args, **kwargs))
    if cls is MethodType and kind_of(original(callee).__self__):
        return call(original(callee), *args, **kwargs)
    if cls is MethodType and not _by_name(original(callee)):
        return call(read(callee, "__func__"), read(callee, "__self__"), *args, **kwargs)
    if cls is functools.partial:
        return call(read(callee, "func"), *read(callee, "args"), *args, **{**read(callee, "keywords"), **kwargs})
    if cls is np.vectorize:
        plain = original(callee)
        if plain.excluded or plain.signature:
            refuse("np.vectorize cannot be compiled with `excluded` or a `signature`; write a loop")
        return RULES[np.vectorize](read(callee, "pyfunc"), plain.otypes)(*args, **kwargs)
    if hasattr(cls, "_gyre_binds"):
        return call(read(callee, "__wrapped__"), *args, **kwargs)
    if issubclass(cls, type):
        return _construct(callee, args, kwargs)
    if cls is _CACHED:  # its cache already takes it to be pure
        return _on_host(original(callee), args, kwargs)
    if _by_name(original(callee)):
        return apply(original(callee), args, kwargs)
    if cls.__module__.startswith("numba."):
        refuse("a function that Numba has compiled cannot be called here; remove its decorator, or call its .py_func")
    if purity.is_library(cls):
        purity.refuse_call(original(callee))
    return call(attribute(callee, "__call__"), *args, **kwargs)


@rule(objects.call)
def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    kind = type(function)
    if kind is Object:
        return _call_object(function, args, kwargs)
    if kind is Choice:
        return function.apply(lambda option: call(option, *args, **kwargs))
    if kind in (type, BuiltinMethodType) and function in UNSEEING:
        return RULES[function](*args, **kwargs)
    if kind is _Bound:
        choice = next((arg for arg in args if type(arg) is Choice and function.func is not objects.call), None)
        if choice is not None:
            return choice.apply(functools.partial(_apply_to, function, args, kwargs, choice))
        return function(*args, **kwargs)
    if kind is MethodType and isinstance(function.__self__, tuple) and function.__name__ in ("_replace", "_asdict"):
        value = on_host(function, *args, **kwargs)
        return Dict(value) if type(value) is dict else value
    if kind is MethodType and isinstance(function.__self__, List | Dict | Traced):
        return function(*args, **kwargs)
    if kind is MethodType and type(function.__func__) is FunctionType and not purity.is_library(function.__func__):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if kind is FunctionType and function not in RULES:
        if "_gyre_" in function.__globals__:
            return on_host(function, *args, **kwargs)
        if function.__code__.co_filename.startswith(PACKAGE):
            return function(*args, **kwargs)
        if not purity.is_library(function):
            return call(current().inputs.root(function), *args, **kwargs)
    if kind is functools.partial:
        return call(function.func, *function.args, *args, **{**function.keywords, **kwargs})
    if hasattr(kind, "_gyre_constant"):
        return function(*args, **kwargs)
    if hasattr(kind, "_gyre_binds"):
        return call(function.__wrapped__, *args, **kwargs)
    owner = getattr(function, "__self__", None)
    if kind_of(owner):  # as for np.random.rand, whose generator is then an input
        return getattr(current().inputs.root(owner), function.__name__)(*args, **kwargs)
    if kind is BuiltinMethodType and type(owner) in (List, Dict, tuple):  # only those that change nothing are built in
        return on_host(function, *args, **kwargs)
    if isinstance(owner, str) and function.__name__ in ("format", "join"):
        return later(function, *(call(list, arg) if function.__name__ == "join" else arg for arg in args), **kwargs)
    if purity.is_logging(function):
        return RULES[Deferred](Deferred(function, args, kwargs))
    if isinstance(function, type) and issubclass(function, BaseException):
        return later(function, *args, **kwargs)
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        return on_host(function, *args, **kwargs)
    if not callable(function):
        raise TypeError(f"'{getattr(function, 'python_type', kind).__name__}' object is not callable")
    if not purity.is_pure(function) and not _by_name(function):
        purity.refuse_call(function)
    return apply(function, args, kwargs)
