"""The undecorated function is the oracle."""

import copy
import dataclasses
import warnings

import numpy as np
import pytest

import gyre


def assert_same(got, expected, ulps=64):
    """The same structure, types and shapes, and the same values to within rounding."""
    assert type(got) is type(expected), f"{got!r} is not of the type of {expected!r}"
    if dataclasses.is_dataclass(expected):
        assert_same(vars(got), vars(expected), ulps)
    elif isinstance(expected, dict):
        assert list(got) == list(expected)
        assert_same(list(got.values()), list(expected.values()), ulps)
    elif isinstance(expected, tuple | list):
        assert len(got) == len(expected)
        for pair in zip(got, expected, strict=True):
            assert_same(*pair, ulps)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        got, expected = np.asarray(got), np.asarray(expected)
        if expected.dtype.kind not in "fc":
            return np.testing.assert_array_equal(got, expected, strict=True)
        room = ulps * float(np.finfo(expected.dtype).eps)
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=1))
        np.testing.assert_allclose(got, expected, rtol=room, atol=room * scale, strict=True)
    elif not callable(expected):
        assert got == expected


def outcome(function, arguments):
    """What the call returns or the class of what it raises, and what it leaves in its arguments."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*arguments), arguments
        except gyre.TraceError:
            raise
        except Exception as error:
            return type(error).__name__, arguments


def same(function, *calls, ulps=64):
    """Each call, a tuple of arguments or a function that makes one, does what it does in plain Python."""
    compiled = gyre.jit(function)
    for call in calls:
        make = call if callable(call) else lambda call=call: copy.deepcopy(call)
        expected = outcome(function, make())
        for _ in range(2):  # the second call may take a shortcut
            assert_same(outcome(compiled, make()), expected, ulps)
    return compiled


def refused(function, *arguments, match):
    with pytest.raises(gyre.TraceError, match=rf"(?s)\.py:\d+: .*{match}"):
        gyre.jit(function)(*arguments)
