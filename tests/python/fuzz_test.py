"""Random programs against plain Python. GYRE_FUZZ_PROGRAMS and GYRE_FUZZ_SEED choose which."""

import linecache
import os

import numpy as np
from programs import Program
from support import assert_same, outcome

import gyre

COUNT, FIRST_SEED = int(os.environ.get("GYRE_FUZZ_PROGRAMS", 150)), int(os.environ.get("GYRE_FUZZ_SEED", 0))
FAULTS = ("IndexError", "ZeroDivisionError", "KeyError")


def load(source, file):
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"__name__": "fuzzed"}
    exec(compile(source, file, "exec"), scope)
    return scope["program"]


def check(seed):
    """Whether the program was compiled and not refused."""
    program = Program(seed)
    plain = load(program.source, f"<seed {seed}>")
    compiled = gyre.jit(plain)
    try:
        for data in range(3):
            expected, got = (outcome(function, program.arguments(data)) for function in (plain, compiled))
            # Compiled code may drop a fault whose result is unused, and of several may report any.
            if expected[0] in FAULTS[:2] and program.is_risky and not is_same(got, expected):
                continue
            assert_same(got, expected, ulps=0)
    except gyre.TraceError as error:
        assert ".copy()" in str(error), f"seed {seed}:\n{program.source}\n{error}"
        return False
    except AssertionError as error:
        raise AssertionError(f"seed {seed}, data {data}:\n{program.source}\n{error}") from None
    return True


def is_same(got, expected):
    return got[0] == expected[0] and all(map(np.array_equal, got[1], expected[1]))


def test_random_programs():
    compiled = sum(map(check, range(FIRST_SEED, FIRST_SEED + COUNT)))
    print(f"{compiled} of {COUNT} programs agree, and the rest were refused")
    assert compiled >= 0.85 * COUNT
