"""Random programs against plain Python. GYRE_FUZZ_PROGRAMS and GYRE_FUZZ_SEED choose which."""

import contextlib
import itertools
import linecache
import os

import container_programs
import numpy as np
from programs import Program
from support import outcome, same

import gyre

COUNT, FIRST_SEED = int(os.environ.get("GYRE_FUZZ_PROGRAMS", 150)), int(os.environ.get("GYRE_FUZZ_SEED", 0))


def load(source, file):
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = {"__name__": "fuzzed", "np": np}
    exec(compile(source, file, "exec"), scope)
    return scope["program"]


def described(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    return type(value), list(map(described, value)) if isinstance(value, tuple | list) else value


def observed(function, arguments):
    """The result or the error, what is left in the arguments, and which arrays share memory."""
    result, _ = outcome(function, arguments)
    arrays = [value for value in (*result, *arguments) if isinstance(value, np.ndarray)]
    return described(result), described(arguments), [np.shares_memory(*p) for p in itertools.combinations(arrays, 2)]


def check(seed):
    """A refusal is a failure too."""
    program = Program(seed)
    plain = load(program.source, f"<seed {seed}>")
    compiled = gyre.jit(plain)
    for data in range(3):
        try:
            assert observed(compiled, program.arguments(data)) == observed(plain, program.arguments(data))
        except (AssertionError, gyre.TraceError) as error:
            error.add_note(f"seed {seed}, data {data}:\n{program.source}")
            raise


def test_random_programs():
    for seed in range(FIRST_SEED, FIRST_SEED + COUNT):
        check(seed)


def test_random_programs_of_containers():
    keys = np.random.default_rng(0).integers(0, 6, 40)
    for seed in range(FIRST_SEED, FIRST_SEED + COUNT // 3):
        source = container_programs.write(seed)
        try:
            with contextlib.suppress(gyre.TraceError):
                same(load(source, f"<containers {seed}>"), (keys,))
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{source}")
            raise
