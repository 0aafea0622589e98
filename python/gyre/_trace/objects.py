"""The user's own objects, classes, modules and functions, as a trace sees them.

Whatever is read from one that lives outside the trace becomes an input or a condition of the cache entry, so it is
never stale. Methods, properties and operators are converted as functions are.
"""

from __future__ import annotations

import functools
from types import FunctionType, ModuleType
from typing import Any

from .._errors import refuse
from .containers import FOREIGN, Container, will_change
from .dispatch import BINARY, COMPARISONS, RULES, Traced, bound
from .state import Restart, current

MISSING: Any = type("Missing", (), {})()
OPTIONAL = "?"  # before the name of a field that may hold MISSING


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return RULES[call](function, *args, **kwargs)


class Object(Traced, Container):
    """`leaf` is its position among the inputs, or that of its class if it was made in the trace."""

    __slots__ = ("_gyre_depth", "_gyre_fixed", "_gyre_leaf", "_gyre_class", "_gyre_is_own", "__dict__")
    _gyre_leaf: int
    _gyre_class: type
    _gyre_is_own: bool
    __array_ufunc__ = None

    def __init__(self, leaf: int, cls: type, is_own: bool = False) -> None:
        values = (current().depth if is_own else 0, "", leaf, cls, is_own)
        for name, value in zip(Object.__slots__, values, strict=False):
            object.__setattr__(self, name, value)
        if is_own:
            self.__dict__.update({OPTIONAL + name: MISSING for name in sorted(current().plan.optional.get(cls, ()))})

    def __getattr__(self, name: str) -> Any:
        if OPTIONAL + name in self.__dict__:
            return if_set(self, name, lambda value: value, lambda: self._gyre_inherited(name))
        return self._gyre_inherited(name)

    def _gyre_inherited(self, name: str) -> Any:
        found = MISSING if name.startswith("__array") else attribute(self, name)
        if found is not MISSING:
            return found
        if any("__getattr__" in vars(cls) for cls in self._gyre_class.__mro__):
            refuse(f"the attribute .{name} is computed by __getattr__; pass its value as an argument")
        raise AttributeError(f"'{self._gyre_class.__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        on_class = getattr(self._gyre_class, name, None)
        if isinstance(on_class, property):
            call(read(read(self, name), "fset"), self, value)
        elif (
            self._gyre_is_own
            or name in vars(self)
            or OPTIONAL + name in vars(self)
            or attribute(self, name) is not value
        ):  # as after `self.array += 1`
            if any("__setattr__" in vars(cls) for cls in self._gyre_class.__mro__[:-1]):
                refuse("this class has a __setattr__ of its own, or is frozen; make a new object instead")
            if not self._gyre_is_own:
                _will_assign(self, name, value)
            will_change(self)
            self.__dict__[OPTIONAL + name if OPTIONAL + name in vars(self) else name] = value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, *args, **kwargs)

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<traced {self._gyre_class.__name__}>"


def if_set(owner: Object, name: str, then: Any, orelse: Any) -> Any:
    """Of an optional field."""
    value = vars(owner)[OPTIONAL + name]
    if isinstance(value, Traced) and hasattr(type(value), "options"):
        return value.apply(lambda option: orelse() if option is MISSING else then(option))
    return orelse() if value is MISSING else then(value)


def set_field(owner: Any, name: str, value: Any) -> None:
    """On the host."""
    if value is not MISSING:
        object.__setattr__(owner, name.removeprefix(OPTIONAL), value)


def _will_assign(owner: Object, name: str, value: Any) -> None:
    """An attribute that is set on an object from outside is a variable of the trace, and is written back at the end."""
    trace = current()
    if isinstance(original(owner), type | ModuleType | FunctionType):
        refuse(FOREIGN)
    if name not in (names := trace.plan.assigned.setdefault(owner._gyre_leaf, {})):
        names[name] = None
        raise Restart
    if trace.is_ordered:  # so that it outlasts a fault
        RULES[object.__setattr__](owner, name, value)


def original(value: Any) -> Any:
    """The class, module or function that a stand-in is for."""
    if type(value) is Object and not value._gyre_is_own:
        return current().inputs.leaves[value._gyre_leaf]
    return tuple(map(original, value)) if type(value) is tuple else value


def read(owner: Object, name: str, after: type | None = None) -> Any:
    """An attribute as it is stored."""
    return current().inputs.read([(owner._gyre_leaf, "attribute", (name, after))])[0]


def attribute(owner: Object, name: str, after: type | None = None) -> Any:
    found = read(owner, name, after)
    if type(found) is not Object or issubclass(owner._gyre_class, ModuleType):
        return found
    kind, is_class = found._gyre_class, issubclass(owner._gyre_class, type)
    if not is_class and after is None and name in getattr(original(owner), "__dict__", ()) and not owner._gyre_is_own:
        return found
    if kind is property and not is_class:
        return call(read(found, "fget"), owner)
    if kind is functools.cached_property and not is_class:
        return call(read(found, "func"), owner)
    if kind is staticmethod:
        return read(found, "__func__")
    if kind is classmethod:
        return bound(call, read(found, "__func__"), owner if is_class else current().inputs.root(owner._gyre_class))
    is_method = kind is FunctionType or hasattr(kind, "_gyre_binds")
    if not is_method and hasattr(kind, "__get__"):
        refuse(f"the attribute .{name} comes from a descriptor; pass its value as an argument")
    is_stored = issubclass(owner._gyre_class, FunctionType | functools.partial) or not hasattr(owner._gyre_class, name)
    is_slot = type(getattr(owner._gyre_class, name, None)).__name__ in ("member_descriptor", "getset_descriptor")
    return bound(call, found, owner) if is_method and not (is_class or is_stored or is_slot) else found


def _special(name: str, otherwise: Any) -> Any:
    def method(self: Object, *args: Any) -> Any:
        if getattr(self._gyre_class, name, None) not in (None, getattr(object, name, None)):
            return call(attribute(self, name), *args)
        if otherwise is None:
            raise TypeError(f"'{self._gyre_class.__name__}' object does not support {name}")
        return otherwise

    return method


for _name in [*COMPARISONS, *(prefix + name for name in BINARY for prefix in ("", "r", "i"))]:
    setattr(Object, f"__{_name}__", _special(f"__{_name}__", NotImplemented))
for _name in ["neg", "pos", "abs", "invert", "getitem", "setitem", "len", "iter", "float", "int", "index"]:
    setattr(Object, f"__{_name}__", _special(f"__{_name}__", None))


class Super:
    """What `super()` gives."""

    def __init__(self, cls: Any, owner: Object) -> None:
        self._gyre_view = (original(cls), owner)

    def __getattribute__(self, name: str) -> Any:
        cls, owner = object.__getattribute__(self, "_gyre_view")
        if name == "__class__":
            return Super
        found = attribute(owner, name, cls)
        return bound(lambda: None) if found is object.__init__ else found
