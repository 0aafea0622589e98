"""What to trace for each function of Python and NumPy. Importing a module registers its rules."""

from . import builtins, creation, linalg, maths, methods, operators, reductions, searching, shapes, signals, ufuncs

__all__ = ["builtins", "creation", "linalg", "maths", "methods", "operators", "reductions", "searching", "shapes"]
__all__ += ["signals", "ufuncs"]
