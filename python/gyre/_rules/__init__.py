"""What to trace for each function of Python, NumPy and SciPy. Importing a module registers its rules."""

from .._trace.dispatch import RULES
from . import (  # noqa: F401
    builtins,
    creation,
    elementwise,
    iterators,
    joining,
    linalg,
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
RULES.waiting = [
    [f"{__name__}.{module}" for module in modules.split()]
    for modules in (
        "maths hash_sets dicts deques lists calculus counting decompositions fourier functional polynomials sets"
        " signals",
        "scipy random distributions filters solvers",
    )
]
