"""Rewrites the table in docs/python.md of the functions that can be compiled, from the package's own rules."""

import bisect
import builtins
import cmath
import collections
import copy
import dataclasses
import functools
import heapq
import itertools
import math
import re
import warnings
from pathlib import Path

import numpy as np

from gyre._rules import special, ufuncs
from gyre._trace.dispatch import ATTRIBUTES, METHODS, RULES

_STANDARD = (bisect, collections, copy, dataclasses, functools, heapq, itertools, warnings)


def _with_rules(module: object) -> set[str]:
    known = {id(function) for function in RULES}
    return {name for name, value in vars(module).items() if id(value) in known and not name.startswith("_")}


def table() -> str:
    RULES.load_rest()
    ufunc_names = {ufunc.__name__ for ufunc in ufuncs.ALL}
    functions = {n for n in _with_rules(np) if not isinstance(getattr(np, n), np.ufunc | type)} | {"matmul", "vecdot"}
    by_name = {name.removeprefix("scipy.") for name in RULES if isinstance(name, str) and name.startswith("scipy.")}
    rows = {
        "Builtins": _with_rules(builtins) - {"setattr"},
        "`math`": _with_rules(math),
        "`cmath`": _with_rules(cmath),
        "Other standard modules": {f"{m.__name__}.{name}" for m in _STANDARD for name in _with_rules(m)},
        "Ufuncs, with `out`, `where`, `dtype`, `reduce`, `accumulate`, `reduceat`, `outer` and `at`": ufunc_names,
        "`numpy`": functions
        | {"mgrid", "ogrid", "r_", "c_", "ndindex", "ndenumerate", "vectorize", "as_strided", "sliding_window_view"},
        "`numpy.linalg`": _with_rules(np.linalg),
        "`numpy.fft`": _with_rules(np.fft),
        "Attributes and methods": {*ATTRIBUTES, *METHODS, "dtype"},
        "`scipy`": by_name | {f"special.{name}" for name in special.FORMULAS},
    }
    lines = [f"| {title} | `{'` `'.join(sorted(names))}` |" for title, names in rows.items()]
    return "\n".join(["| From | Functions |", "|---|---|", *lines, ""])


if __name__ == "__main__":
    page = Path(__file__).parents[1] / "docs/python.md"
    page.write_text(re.sub(r"\| From \| Functions \|\n(\|.*\n)*", lambda _: table(), page.read_text()))
