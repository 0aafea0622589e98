"""Which functions of libraries may run while tracing, because they would give the same whenever they ran."""

import enum
import sys
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from .._errors import refuse
from .._trace.dispatch import RULES

_LIBRARIES = frozenset(sys.stdlib_module_names) | {"numpy", "scipy"}
_PURE_MODULES = ("numpy", "math", "cmath", "operator", "_operator", "scipy.special", "scipy.linalg", "scipy.signal")
_PURE_MODULES += ("scipy.fft", "scipy.fftpack", "scipy.ndimage", "scipy.spatial.distance")  # type: ignore[assignment]
_IMPURE_MODULES = ("numpy.random", "numpy.testing", "numpy.ctypeslib", "numpy.ma")
_IMPURE_NAMES = frozenset(
    """load save savez savez_compressed loadtxt savetxt genfromtxt fromfile fromregex frombuffer memmap seterr geterr
    seterrcall setbufsize set_printoptions printoptions datetime64 info show_config nditer vectorize frompyfunc
    shares_memory may_share_memory setitem delitem iadd iconcat imul ior call methodcaller""".split()
)
_PURE_BUILTINS = frozenset([bin, bytes, chr, frozenset, hex, oct, ord, slice, issubclass])
_UNRULED = ("scipy", "itertools", "functools", "heapq", "_heapq", "statistics", "collections")  # harmless, on the whole
_VALUES = (str, bytes, int, float, complex, range, slice, frozenset, np.generic, np.dtype, np.ufunc, enum.Enum)


def module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__


def name_of(function: Any) -> str:
    if distribution := distribution_name(getattr(function, "__self__", None)):
        return f"scipy.stats.{distribution}.{function.__name__}"
    module, name = module_of(function), getattr(function, "__name__", type(function).__name__)
    return name if module == "builtins" else f"{module.partition('._')[0]}.{name}"


def is_library(value: Any) -> bool:
    """Whether a function, class or module belongs to Python, NumPy or SciPy, whose code is not converted."""
    name = module_of(value) if getattr(value, "__module__", "") is not None or not hasattr(value, "__code__") else ""
    if name.partition(".")[0] not in _LIBRARIES:
        return name.partition(".")[0] == "gyre"
    file = getattr(sys.modules.get(name), "__file__", None)  # a user's module may have the name of a standard one
    return name.startswith(("numpy", "scipy")) or not file or file.startswith(sys.base_prefix)


def is_pure(function: Any) -> bool:
    if RULES.find(function) or function in _PURE_BUILTINS or isinstance(function, np.ufunc):
        return True
    if isinstance(function, type) and issubclass(function, enum.Enum):
        return True
    if isinstance(getattr(function, "__self__", None), _VALUES):
        return True
    if not isinstance(getattr(function, "__self__", None), ModuleType | None):  # its object may change
        return False
    module = module_of(function) + "."
    is_in = [module.startswith(tuple(f"{name}." for name in names)) for names in (_PURE_MODULES, _IMPURE_MODULES)]
    return is_in[0] and not is_in[1] and getattr(function, "__name__", "") not in _IMPURE_NAMES


def distribution_name(value: Any) -> str:
    """If it is one of the distributions of scipy.stats, of whose methods some have rules."""
    name = type(value).__name__.removesuffix("_gen")
    return name if value is not None and getattr(sys.modules.get("scipy.stats"), name, None) is value else ""


def is_logging(function: Any) -> bool:
    levels = ("debug", "info", "warning", "error", "critical", "log")
    return getattr(function, "__name__", "") in levels and module_of(function) == "logging"


def refuse_unknown(function: Any, case: str = "") -> NoReturn:
    refuse(
        f"{name_of(function)} cannot be compiled{case}. Call it outside the jitted function, or write it with the "
        "functions that docs/python.md lists"
    )


def refuse_call(function: Any) -> NoReturn:
    if module_of(function).partition(".")[0] in _UNRULED or name_of(function).startswith(("numpy.ma.", "numpy.nditer")):
        refuse_unknown(function)
    refuse(
        f"{name_of(function)} cannot be compiled: it may give something else on each call, or change something "
        "outside. Call it outside the jitted function, and pass in what it gives"
    )
