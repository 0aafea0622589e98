"""What to trace for each function of Python, NumPy and SciPy. Importing a module registers its rules."""

import functools
import importlib

from .._trace.dispatch import RULES
from . import (  # noqa: F401
    builtins,
    containers,
    creation,
    elementwise,
    iterators,
    joining,
    linalg,
    lists,
    maths,
    methods,
    operators,
    picking,
    products,
    reductions,
    sequences,
    shapes,
    sorting,
    statistics,
    ufuncs,
)

# These wait until a function is met that has no rule, which keeps `import gyre` quick.
_RARER = "calculus counting decompositions fourier functional polynomials random scipy sets signals".split()
RULES.load_rest = functools.cache(lambda: [importlib.import_module(f".{name}", __name__) for name in _RARER])
