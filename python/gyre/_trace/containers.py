"""Lists and dicts that tell the trace when they change, so that branches and loops can carry their contents."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .._errors import refuse
from .dispatch import RULES, Traced, on_host
from .state import MOST_UNROLLED_SCOPES, SHORT, Site, current

FOREIGN = (
    "a jitted function cannot change a list, dict, class or module from outside it; return a new one, or use an array"
)
_HABIT = 3  # once so many lists from one piece of code have grown alike, the rest start so, which spares restarts
_CANNOT_GROW = (
    "a list can grow in a compiled loop or branch only if it holds no function or set, and its dicts and objects "
    "do not change once they are in it. Keep each field in an array or a list of its own"
)


class Container:
    __slots__ = ()
    _gyre_depth: int
    _gyre_fixed: Any  # why it must not change, or a function that raises if it would


class Maker(NamedTuple):
    """The kind of a Composite."""

    cls: Any
    options: tuple[Any, ...]


class Composite(Traced):
    """A stand-in that crosses a junction as its parts, unless it comes from outside and has an identity to keep."""

    __slots__ = ("_gyre_depth", "_gyre_fixed", "_gyre_parts")
    _gyre_parts: tuple[Maker, tuple[Any, ...]] | None  # as they were at the end of its path
    python_type: type
    has_identity = True

    def __init__(self) -> None:
        self._gyre_depth, self._gyre_parts = current().depth, None
        self._gyre_fixed: Any = ""

    def take_apart(self) -> tuple[Maker, tuple[Any, ...]]:
        raise NotImplementedError

    @classmethod
    def put_together(cls, options: Any, parts: list[Any], fixed: Any, where: Site) -> Any:
        raise NotImplementedError


def contents(container: Any) -> Any:
    """A tuple or a plain dict."""
    if type(container) is List:
        return tuple(container)
    return dict(container if type(container) is Dict else vars(container))


def refill(container: Any, new_contents: Any) -> None:
    if type(container) is List:
        list.__setitem__(container, slice(None), new_contents)
    else:
        fields = container if type(container) is Dict else vars(container)
        dict.clear(fields)
        dict.update(fields, new_contents)


def check_free(container: Container | Composite) -> None:
    if callable(container._gyre_fixed):
        container._gyre_fixed()
    if container._gyre_fixed:
        refuse(container._gyre_fixed)


def will_change(container: Container) -> None:
    check_free(container)
    trace = current()
    if trace.attempt:
        trace.attempt.note_change()
    if container._gyre_depth < trace.depth and id(container) not in trace.scopes[-1].changed:
        trace.scopes[-1].changed[id(container)] = (container, contents(container))


def _is_traced_key(key: Any) -> bool:
    return any(isinstance(end, Traced) for end in ((key.start, key.stop, key.step) if type(key) is slice else (key,)))


def _watched(method: Callable[..., Any], resizes: bool = False) -> Callable[..., Any]:
    def change(self: Any, *args: Any, **kwargs: Any) -> Any:
        if type(self) is Dict and args and hasattr(type(args[0]), "options"):  # one of several keys
            return args[0].apply(lambda key: change(self, key, *args[1:], **kwargs))
        will_change(self)
        if resizes and (self or method in (list.append, list.insert, list.extend)):
            added = args[-1:] if method in (list.append, list.insert) else args[0] if method is list.extend else ()
            if args and method is not list.append and _is_traced_key(args[0]):  # only the run knows where
                RULES[List](self, added)
            self.will_resize(added)
        elif type(self) is Dict and method in (dict.__setitem__, dict.setdefault, dict.__delitem__, dict.pop):
            RULES[Dict](self, args[0])
        return on_host(method, self, *args, **kwargs)

    return change


def _copied(method: Callable[..., Any]) -> Callable[..., Any]:
    def copy(self: Any, *args: Any) -> Any:
        made = on_host(method, self, *args)
        return made if made is NotImplemented else new_list(made) if type(self) is List else new_dict(made)

    return copy


class List(list[Any], Container):
    __slots__ = ("_gyre_depth", "_gyre_fixed", "site")

    def __init__(self, items: Iterable[Any] = (), fixed: Any = "") -> None:
        super().__init__(items)
        self._gyre_depth, self._gyre_fixed = current().depth, fixed
        self.site: Any = ()

    def will_resize(self, added: Iterable[Any]) -> None:
        """Within a branch or a loop, that needs the loop unrolled or the list to live at run time."""
        trace = current()
        scopes = trace.scopes[self._gyre_depth + 1 :]
        loops = frozenset(scope.site for scope in scopes if scope.loop)
        trips = math.prod(scope.trips or math.inf for scope in scopes)
        if scopes and trips <= SHORT and trips * sum(scope.size for scope in scopes) <= MOST_UNROLLED_SCOPES:
            trace.specialise(loops)
        if scopes:
            RULES[List](self, added)
            trace.specialise(loops)
            RULES[List](self, added, is_last_resort=True)
            refuse(_CANNOT_GROW)

    def __setitem__(self, index: Any, value: Any) -> None:
        will_change(self)
        if isinstance(index, Traced):
            RULES[List](self, [value])
        elif isinstance(index, slice):
            if isinstance(value, Traced) or _is_traced_key(index):
                RULES[List](self, ())
            self.will_resize(value := list(value))
        on_host(list.__setitem__, self, index, value)

    def extend(self, items: Iterable[Any]) -> None:
        if isinstance(items, Traced):
            RULES[list.extend](self, items)
        else:
            _watched(list.extend, resizes=True)(self, list(items))

    def __iadd__(self, items: Iterable[Any]) -> Any:  # type: ignore[misc]
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        return _copied(list.__add__)(self, other) if isinstance(other, list) else NotImplemented

    def __mul__(self, count: Any) -> Any:
        if not isinstance(count, Traced):
            return _copied(list.__mul__)(self, count)
        if getattr(count, "dims", None) != ():
            return NotImplemented
        current().specialise(getattr(count, "origins", None))
        return RULES[list.__mul__](self, count)

    __rmul__ = __mul__
    append, insert, pop, remove, clear, __delitem__, __imul__ = (
        _watched(getattr(list, name), resizes=True)
        for name in ("append", "insert", "pop", "remove", "clear", "__delitem__", "__imul__")
    )
    reverse, copy = _watched(list.reverse), _copied(list.copy)

    def index(self, *args: Any) -> Any:
        return RULES[list.index](self, *args)

    def count(self, item: Any) -> Any:
        return RULES[list.count](self, item)

    def sort(self, **options: Any) -> None:  # type: ignore[override]
        RULES[list.sort](self, **options)


class Dict(dict[Any, Any], Container):
    __slots__ = ("_gyre_depth", "_gyre_fixed", "site")

    def __init__(self, items: Any = (), fixed: Any = "") -> None:
        self.site: Any = ()
        on_host(dict.update, self, items)
        self._gyre_depth, self._gyre_fixed = current().depth, fixed

    __setitem__, __delitem__, __ior__, update, pop, popitem, setdefault, clear = (  # type: ignore[misc,unused-ignore]
        _watched(getattr(dict, name))
        for name in ("__setitem__", "__delitem__", "__ior__", "update", "pop", "popitem", "setdefault", "clear")
    )
    copy, __or__ = _copied(dict.copy), _copied(dict.__or__)

    def get(self, key: Any, default: Any = None) -> Any:
        return RULES[dict.get](self, key, default)


def new_list(items: Iterable[Any], where: Site = ()) -> Any:
    """The list that the user's code makes here."""
    return list_at(current().new_site(where), items)


def maker_of(site: Site) -> Site:
    """The last two calls."""
    return site[1:][-5:]


def list_at(site: Site, items: Any = ()) -> Any:
    plan = current().plan
    if plan.pools and site[1:] in plan.pools:
        return RULES[Maker](plan.pools[site[1:]], items)
    forms = plan.habits.get(maker_of(site), [])
    if (
        len(forms) >= _HABIT
        and forms.count(forms[0]) == len(forms)
        and site not in plan.grown
        and site not in plan.guessed
    ):
        plan.grown[site], plan.guessed[site] = forms[0], True
    if site in plan.grown:
        return RULES[new_list](site, items)
    made = items if isinstance(items, Composite) else List(items)
    made.site = site
    return made


def new_dict(items: Any, where: Site = ()) -> Any:
    """The dict that the user's code makes here."""
    trace = current()
    site = trace.new_site(where)
    if site in trace.plan.tables:
        return RULES[new_dict](items)
    made = Dict(items)
    made.site = site
    return made


def rebuilt(original: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """A tuple of the same class, which may be a named one."""
    return tuple.__new__(type(original), items)
